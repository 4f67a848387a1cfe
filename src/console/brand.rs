//! The platform's logo and colour, in place of Outhook's.
use crate::model::color::Color;
use maud::html;

const OWN_NAME: &str = "Outhook";
const OWN_COLOR: Color = Color([0x4f, 0x46, 0xe5]);
const OWN_MARK: &str = "M9 12.5v5a5 5 0 0 0 10 0v-8m-4 4 4-4 4 4";
/// `--surface` and `--sunken` of `theme.css`, and how much of the first is in the wash.
const LIGHT: (Color, Color, u16) = (Color::WHITE, Color([0xf3, 0xf4, 0xf7]), 90);
const DARK: (Color, Color, u16) = (Color([0x17, 0x18, 0x1e]), Color([0x1f, 0x21, 0x29]), 82);

pub struct Brand {
    pub name: String,
    pub color: Option<Color>,
    /// Its media type and its bytes.
    pub logo: Option<(&'static str, Vec<u8>)>,
}

impl Brand {
    fn color(&self) -> Color {
        self.color.unwrap_or(OWN_COLOR)
    }

    /// CSS variables. Buttons have the very colour; text has the nearest shade of it that is readable.
    pub(super) fn palette(&self) -> String {
        let (fill, ink) = (self.color(), self.color().ink());
        let [(light_text, light_wash), (dark_text, dark_wash)] =
            [LIGHT, DARK].map(|(surface, sunken, percent)| {
                let wash = fill.mix(surface, percent);
                (fill.readable_on([sunken, wash]), wash)
            });
        format!(
            ":root {{ --accent: light-dark({light_text}, {dark_text}); --accent-fill: {fill}; --accent-ink: {ink}; \
             --accent-wash: light-dark({light_wash}, {dark_wash}); }}\n"
        )
    }

    /// With no logo of its own, a platform gets its initial.
    pub(super) fn logo(&self) -> (&'static str, Vec<u8>) {
        let (fill, ink) = (self.color().to_string(), self.color().ink().to_string());
        let drawn = html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" {
                rect width="32" height="32" rx="8" fill=(fill) {}
                @if self.name == OWN_NAME {
                    path d=(OWN_MARK) fill="none" stroke=(ink) stroke-width="2.6" stroke-linecap="round"
                        stroke-linejoin="round" {}
                } @else {
                    text x="16" y="22.5" fill=(ink) font-family="system-ui, sans-serif" font-size="18"
                        font-weight="700" text-anchor="middle" { (self.name.chars().take(1).collect::<String>()) }
                }
            }
        };
        self.logo.clone().unwrap_or(("image/svg+xml", drawn.into_string().into()))
    }
}
