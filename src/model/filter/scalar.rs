//! JSON's single values. Numbers are compared by their digits, so none is rounded.
use std::borrow::Cow;
use std::cmp::Ordering;

#[derive(Debug, PartialEq)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    Number(Number<'a>),
    Text(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    /// From valid JSON. None for an array or an object.
    pub fn read(json: &'a str) -> Option<Self> {
        Some(match json.as_bytes().first()? {
            b'[' | b'{' => return None,
            b'n' => Self::Null,
            first @ (b't' | b'f') => Self::Bool(*first == b't'),
            b'"' => Self::Text(text(json)?),
            _ => Self::Number(Number::read(json)),
        })
    }

    pub fn into_owned(self) -> Scalar<'static> {
        match self {
            Self::Null => Scalar::Null,
            Self::Bool(value) => Scalar::Bool(value),
            Self::Number(Number { sign, magnitude, digits }) => {
                Scalar::Number(Number { sign, magnitude, digits: digits.into_owned().into() })
            }
            Self::Text(text) => Scalar::Text(text.into_owned().into()),
        }
    }

    /// Only two numbers or two texts have an order.
    pub fn order(&self, other: &Scalar) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(one), Scalar::Number(other)) => Some(one.order(other)),
            (Self::Text(one), Scalar::Text(other)) => Some(one.as_ref().cmp(other.as_ref())),
            _ => None,
        }
    }
}

/// What a JSON string says.
pub fn text(json: &str) -> Option<Cow<'_, str>> {
    if json.contains('\\') {
        return serde_json::from_str::<String>(json).ok().map(Into::into);
    }
    json.get(1..json.len() - 1).map(Into::into)
}

/// `sign × 0.digits × 10^magnitude`
#[derive(Debug)]
pub struct Number<'a> {
    sign: i8,
    magnitude: i128,
    /// From the first that is not 0 to the last, with the point if it falls between them.
    digits: Cow<'a, str>,
}

impl<'a> Number<'a> {
    fn read(json: &'a str) -> Self {
        let (sign, unsigned) = json.strip_prefix('-').map_or((1, json), |rest| (-1, rest));
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let Some(first) = mantissa.find(|digit| !matches!(digit, '0' | '.')) else {
            return Self { sign: 0, magnitude: 0, digits: "".into() };
        };
        let farthest = if exponent.starts_with('-') { i128::MIN } else { i128::MAX };
        let point = mantissa.find('.').unwrap_or(mantissa.len());
        let shift = point as i128 - first as i128 + i128::from(first > point);
        let magnitude = exponent.parse().unwrap_or(farthest).saturating_add(shift);
        Self { sign, magnitude, digits: mantissa[first..].trim_end_matches(['0', '.']).into() }
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.digits.bytes().filter(u8::is_ascii_digit)
    }

    fn order(&self, other: &Number) -> Ordering {
        let size = self.magnitude.cmp(&other.magnitude).then_with(|| self.digits().cmp(other.digits()));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { size.reverse() } else { size })
    }
}

impl PartialEq for Number<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.order(other).is_eq()
    }
}
