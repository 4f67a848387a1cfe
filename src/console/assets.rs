//! The stylesheet, the scripts and the logo.
use super::Brand;
use crate::model::destination::{Field, Kind};
use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::routing::get;
use bytes::Bytes;
use std::hash::{DefaultHasher, Hash, Hasher};
use strum::VariantArray;

const STYLE: &str = concat!(
    include_str!("assets/theme.css"),
    include_str!("assets/frame.css"),
    include_str!("assets/forms.css"),
    include_str!("assets/content.css"),
    include_str!("assets/data.css"),
);
const SCRIPT: &str = include_str!("assets/console.js");
const FRAME_SCRIPT: &str = include_str!("assets/frame.js");

/// The name, media type and content of each.
pub struct Assets([(&'static str, &'static str, Bytes); 4]);

impl Assets {
    pub fn new(brand: &Brand) -> Self {
        let (logo_type, logo) = brand.logo();
        Self([
            ("console.css", "text/css; charset=utf-8", (brand.palette() + STYLE + &rules_for_kinds()).into()),
            ("console.js", "text/javascript; charset=utf-8", SCRIPT.into()),
            ("frame.js", "text/javascript; charset=utf-8", FRAME_SCRIPT.into()),
            ("logo", logo_type, logo.into()),
        ])
    }

    /// Changes with the content. It goes into their URLs, so a browser may keep what it has fetched.
    pub fn version(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.0.hash(&mut hasher);
        hasher.finish()
    }

    pub fn routes(self) -> Router {
        self.0.into_iter().fold(Router::new(), |router, (name, media_type, content)| {
            let headers = [
                (CONTENT_TYPE, media_type),
                (CACHE_CONTROL, "max-age=86400"),
                (X_CONTENT_TYPE_OPTIONS, "nosniff"),
                // An SVG that is opened by itself could otherwise run scripts on the console's origin.
                (CONTENT_SECURITY_POLICY, "script-src 'none'"),
            ];
            router.route(&format!("/console/assets/{name}"), get((headers, content)))
        })
    }
}

/// Hides the parts of a form that do not apply to the kind of destination that is chosen.
fn rules_for_kinds() -> String {
    let mut hidden = Vec::new();
    for kind in Kind::VARIANTS {
        let name: &str = kind.into();
        let radio = format!(r#"[name="kind"][value="{name}"]"#);
        hidden.push(format!("form:has({radio}:not(:checked)) .for-{name}"));
        let refused = Field::VARIANTS.iter().filter(|field| !kind.takes(**field)).map(<&str>::from);
        hidden.extend(refused.map(|field| format!("form:has({radio}:checked) .takes-{field}")));
    }
    hidden.join(",\n") + " {\n  display: none;\n}\n"
}
