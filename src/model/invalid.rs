//! Input that breaks a rule.
use std::fmt::Display;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    pub field: String,
    /// Names the broken rule, so that the console can say it in the reader's language.
    pub reason: &'static str,
    /// Says what to change. It never repeats a value that may be a credential.
    pub message: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, reason: &'static str, message: impl Into<String>) -> Self {
        Self { field: field.into(), reason, message: message.into() }
    }

    /// For what was shown in place of a credential, where it cannot mean "unchanged".
    pub fn mask(field: &str) -> Self {
        Self::new(field, "masked", format!("{field} holds a mask in place of its value; give the real one"))
    }

    /// The same fault, seen from the object that holds this one.
    pub fn within(self, parent: impl Display) -> Self {
        Self { field: format!("{parent}.{}", self.field), ..self }
    }
}

/// States a rule, with the parts of the [`Invalid`] for input that breaks it. `fix` is written out only then.
pub fn ensure(holds: bool, field: &str, reason: &'static str, fix: impl Display) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::new(field, reason, fix.to_string())) }
}

/// PostgreSQL cannot store NUL, so neither engine takes it.
pub fn check_no_nul(field: &str, text: &str) -> Result<(), Invalid> {
    ensure(!text.contains('\0'), field, "nul", format_args!("remove the NUL character from {field}"))
}

/// Checks for 1 to `max` characters, none of them NUL.
pub fn check_text(field: &str, text: &str, max: usize) -> Result<(), Invalid> {
    let reason = match text.chars().count() {
        0 => "empty",
        count if count > max => "too-long",
        _ => return check_no_nul(field, text),
    };
    Err(Invalid::new(field, reason, format!("give {field} 1 to {max} characters")))
}

/// Whether it has one or more characters, each an ASCII letter, a digit or one of `signs`.
pub fn is_word(text: &str, signs: &[u8]) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || signs.contains(&b))
}

/// Whether a header can carry it as it is, in at most `max` bytes.
pub fn is_printable(text: &str, max: usize) -> bool {
    text.len() <= max && text.bytes().all(|b| b == b' ' || b.is_ascii_graphic())
}
