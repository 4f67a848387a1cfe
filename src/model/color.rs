//! An sRGB colour, and its contrast with another as WCAG measures it.
use std::fmt;
use std::str::FromStr;

/// What WCAG's level AA asks of text.
const READABLE: f64 = 4.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Color(pub [u8; 3]);

impl Color {
    pub const BLACK: Self = Self([0; 3]);
    pub const WHITE: Self = Self([255; 3]);

    /// `percent` of the way to `other`.
    pub fn mix(self, other: Self, percent: u16) -> Self {
        let channel = |n: usize| u16::from(self.0[n]) * (100 - percent) + u16::from(other.0[n]) * percent;
        Self([0, 1, 2].map(|n| (channel(n) / 100) as u8))
    }

    /// Black or white, whichever stands out more on this colour. One of them is always readable.
    pub fn ink(self) -> Self {
        if self.contrast(Self::WHITE) >= self.contrast(Self::BLACK) { Self::WHITE } else { Self::BLACK }
    }

    /// The nearest shade that is readable as text on two backgrounds, both light or both dark.
    pub fn readable_on(self, backgrounds: [Self; 2]) -> Self {
        let ink = backgrounds[0].ink();
        let is_readable = |shade: &Self| backgrounds.iter().all(|under| shade.contrast(*under) >= READABLE);
        (0..100).map(|percent| self.mix(ink, percent)).find(is_readable).unwrap_or(ink)
    }

    fn contrast(self, other: Self) -> f64 {
        let (a, b) = (self.luminance() + 0.05, other.luminance() + 0.05);
        a.max(b) / a.min(b)
    }

    fn luminance(self) -> f64 {
        let [red, green, blue] = self.0.map(|channel| match f64::from(channel) / 255.0 {
            dim if dim <= 0.04045 => dim / 12.92,
            bright => ((bright + 0.055) / 1.055).powf(2.4),
        });
        0.2126 * red + 0.7152 * green + 0.0722 * blue
    }
}

impl FromStr for Color {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.trim().trim_start_matches('#');
        let digits: String = if digits.len() == 3 {
            digits.chars().flat_map(|digit| [digit; 2]).collect()
        } else {
            digits.into()
        };
        let channels = hex::decode(digits).ok().and_then(|bytes| bytes.try_into().ok());
        channels.map(Self).ok_or("write a colour in hex, such as #0b7a5b")
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", hex::encode(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn agrees_with_wcag_on_the_lightest_grey_that_is_readable_on_white() {
        let grey = |text: &str| text.parse::<Color>().unwrap().contrast(Color::WHITE);
        assert!(grey("#767676") >= READABLE && grey("777") < READABLE);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_colour_yields_readable_text(channels: [u8; 3], is_dark: bool) {
            let (color, page) = (Color(channels), if is_dark { Color::BLACK } else { Color::WHITE });
            let backgrounds = [page, color.mix(page, 82)];
            prop_assert!(color.contrast(color.ink()) >= READABLE);
            prop_assert!(backgrounds.iter().all(|under| color.readable_on(backgrounds).contrast(*under) >= READABLE));
        }
    }
}
