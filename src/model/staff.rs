//! The platform's own people. They see every team and are members of none, and Outhook keeps no account for them.
use super::id::TokenId;
use super::time::Time;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};
use utoipa::ToSchema;

/// `viewer` reads everything but payloads, replies and scripts. `support` also reads those, and may test, retry,
/// recover, replay and cancel within one team. `operator` may do everything that the console offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[derive(EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum StaffRole {
    Viewer,
    Support,
    Operator,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Staff {
    pub email: String,
    pub role: StaffRole,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct StaffSession {
    pub id: TokenId,
    pub email: String,
    pub role: StaffRole,
    /// When its link was made
    pub created_at: Time,
    pub expires_at: Time,
}
