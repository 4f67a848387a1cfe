//! Who sends a partition's deliveries.
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Leader {
    pub partition: u32,
    pub node: String,
    pub term: i64,
}
