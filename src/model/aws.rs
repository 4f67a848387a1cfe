//! The names that AWS gives to things, and the limits that both saving and sending ask for.
use super::invalid::{Invalid, ensure, is_word};

/// For the names and values of an object's own metadata together.
pub const MAX_S3_METADATA: usize = 2048;
const MAX_REGION: usize = 64;
const MAX_TARGET: usize = 1600;
const MAX_ARN: usize = 2048;

fn is_made_of(text: &str, max: usize, signs: &[u8]) -> bool {
    text.len() <= max && is_word(text, signs)
}

/// Services that imitate AWS have names of their own, such as `auto`.
pub fn check_region(region: &str) -> Result<(), Invalid> {
    ensure(is_made_of(region, MAX_REGION, b"-_"), "region", "region-malformed", "write region like eu-west-1")
}

pub fn check_target(target: &str) -> Result<(), Invalid> {
    let fix = "give target: the name or ARN of the bus or stream";
    ensure(is_made_of(target, MAX_TARGET, b"-_./:"), "target", "target-malformed", fix)
}

pub fn check_role_arn(arn: &str) -> Result<(), Invalid> {
    let parts = Vec::from_iter(arn.splitn(6, ':'));
    let names_role = matches!(parts[..], ["arn", _, "iam", "", account, role]
        if !account.is_empty() && role.strip_prefix("role/").is_some_and(|name| !name.is_empty()));
    let is_sound = names_role && arn.len() <= MAX_ARN && arn.bytes().all(|b| b.is_ascii_graphic());
    let fix = "write the role's ARN like arn:aws:iam::123456789012:role/events";
    ensure(is_sound, "role_arn", "role-arn-malformed", fix)
}
