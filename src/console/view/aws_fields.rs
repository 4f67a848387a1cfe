//! The fields of the kinds that deliver into a customer's AWS, and the trust policy that its role needs.
use super::form::{Form, Values};
use super::parts::{code, indented};
use crate::console::visit::TeamVisit;
use crate::model::auth::Auth;
use crate::model::destination::{Field, Kind};
use maud::{Markup, html};
use serde_json::json;

/// Unset for an access key. It is apart from a webhook's `auth.type`, which the same form holds.
pub const AUTH_TYPE: &str = "auth.aws_type";
pub const ROLE: &str = "aws_role";

/// `kind` is None while it is still to be chosen.
pub fn fields(visit: &TeamVisit, form: &Form, kind: Option<Kind>) -> Markup {
    // A stored role stays on show after the operator has taken Outhook's identity away.
    let offers_role = visit.service.assumes_roles() || form.values.text(AUTH_TYPE) == ROLE;
    let types = form.or_unset("auth-aws", [(ROLE.into(), visit.text("auth-aws_role"))]);
    html! {
        div.fields.takes-aws_auth {
            div.columns {
                @if kind.is_none_or(|kind| kind.takes(Field::Target)) {
                    div.takes-target { (form.input("target", "field-aws-target")) }
                }
                (form.input("region", "field-region"))
            }
            @if offers_role {
                (form.radios(AUTH_TYPE, "field-aws-auth", types))
                div.fields.for-aws_role { (trust_policy(visit)) (form.input("auth.role_arn", "field-role-arn")) }
            }
            div.columns.for-aws {
                (form.input("auth.access_key_id", "field-access-key-id"))
                (form.password("auth.secret_access_key", "field-secret-access-key"))
                (form.password("auth.session_token", "field-session-token"))
            }
        }
    }
}

fn trust_policy(visit: &TeamVisit) -> Markup {
    let Some(principal) = visit.service.aws_principal() else {
        return html! { p.hint { (visit.text("label-trust-policy.unknown")) } };
    };
    let statement = json!({
        "Effect": "Allow",
        "Principal": {"AWS": principal},
        "Action": "sts:AssumeRole",
        "Condition": {"StringEquals": {"sts:ExternalId": visit.team.id}},
    });
    let policy = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    code(visit.language, "trust-policy", &visit.text("label-trust-policy"), &indented(&policy))
}

pub fn read_auth(values: &Values) -> Auth {
    match values.text(AUTH_TYPE) {
        ROLE => Auth::AwsRole { role_arn: values.text("auth.role_arn").into() },
        _ => Auth::Aws {
            access_key_id: values.text("auth.access_key_id").into(),
            secret_access_key: values.text("auth.secret_access_key").into(),
            session_token: values.filled("auth.session_token").map(Into::into),
        },
    }
}
