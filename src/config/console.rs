//! How the console looks, and who may frame it.
use crate::model::color::Color;
use crate::model::console::Language;
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use std::path::PathBuf;
use url::Url;

const MAX_LOGO_BYTES: u64 = 1 << 20;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Console")]
pub struct Console {
    /// Origins that may frame the console, such as https://app.example.com
    #[arg(long, env = "OUTHOOK_FRAME_ANCESTORS", value_name = "ORIGIN,…", value_delimiter = ',', value_parser = origin)]
    pub frame_ancestors: Vec<String>,
    /// The platform's logo, as SVG, PNG, JPEG or WebP
    #[arg(long, env = "OUTHOOK_BRAND_LOGO_FILE", value_name = "FILE")]
    pub brand_logo_file: Option<PathBuf>,
    /// The colour of buttons and links, such as #0b7a5b
    #[arg(long, env = "OUTHOOK_BRAND_COLOR", value_name = "HEX")]
    pub brand_color: Option<Color>,
    /// The languages on offer; the first is the default
    #[arg(long, env = "OUTHOOK_LANGUAGES", value_name = "CODE,…", default_value = "en,ko", value_delimiter = ',', value_parser = language)]
    pub languages: Vec<Language>,
}

impl Console {
    /// Its media type and its bytes.
    pub fn logo(&self) -> Result<Option<(&'static str, Vec<u8>)>> {
        let Some(file) = &self.brand_logo_file else { return Ok(None) };
        let cannot = || format!("OUTHOOK_BRAND_LOGO_FILE: cannot read {}", file.display());
        let size = file.metadata().with_context(cannot)?.len();
        ensure!(size <= MAX_LOGO_BYTES, "OUTHOOK_BRAND_LOGO_FILE is over 1 MiB; use a smaller picture");
        let bytes = std::fs::read(file).with_context(cannot)?;
        // By content, since a mounted secret or config file often has no extension.
        let media_type = match &bytes[..] {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, ..] => "image/jpeg",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            text if String::from_utf8_lossy(text).contains("<svg") => "image/svg+xml",
            _ => bail!("OUTHOOK_BRAND_LOGO_FILE is not a picture; use SVG, PNG, JPEG or WebP"),
        };
        Ok(Some((media_type, bytes)))
    }
}

/// It is written into a Content Security Policy, where `;` or a space would begin something else.
fn origin(text: &str) -> Result<String, &'static str> {
    let is_bare = |url: &Url| url.as_str().strip_suffix('/') == Some(&*url.origin().ascii_serialization());
    let is_plain = |url: &Url| {
        let host = url.host_str().unwrap_or_default();
        host.trim_start_matches("*.").bytes().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b))
    };
    let url = super::parse::web_url(text).ok().filter(is_bare).filter(is_plain);
    url.map(|url| url.origin().ascii_serialization())
        .ok_or("write origins with no path and commas between, such as https://app.example.com,https://*.example.org")
}

fn language(text: &str) -> Result<Language, &'static str> {
    text.trim().parse().map_err(|_| "write en, ko, or both with a comma between")
}
