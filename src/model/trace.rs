//! The W3C `traceparent` that an event was published under.
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TraceParent {
    pub trace: [u8; 16],
    pub span: [u8; 8],
    pub is_sampled: bool,
}

impl TraceParent {
    /// The standard has a malformed one ignored, and no event is refused for the sake of its trace.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('-');
        let ([version], trace, span, [flags]) =
            (bytes(parts.next()?)?, bytes(parts.next()?)?, bytes(parts.next()?)?, bytes(parts.next()?)?);
        let is_valid = version != 0xff && trace != [0; 16] && span != [0; 8];
        is_valid.then_some(Self { trace, span, is_sampled: flags & 1 == 1 })
    }
}

fn bytes<const N: usize>(digits: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(digits, &mut bytes).ok().map(|()| bytes)
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "00-{}-{}-{:02x}",
            hex::encode(self.trace),
            hex::encode(self.span),
            u8::from(self.is_sampled)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_the_standard_allows() {
        let valid = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
        assert_eq!(TraceParent::parse(valid).unwrap().to_string(), valid);
        assert_eq!(TraceParent::parse(&format!("01{}-later", &valid[2..])), TraceParent::parse(valid));
        for malformed in [
            "",
            &valid[..54],
            &valid.replacen("00", "ff", 1),
            &valid.replace("b7ad6b7169203331", &"0".repeat(16)),
        ] {
            assert_eq!(TraceParent::parse(malformed), None, "{malformed}");
        }
    }
}
