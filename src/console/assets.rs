//! The stylesheet, script and icon, compiled in.
use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::routing::get;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

const STYLE: &str = concat!(
    include_str!("assets/theme.css"),
    include_str!("assets/frame.css"),
    include_str!("assets/forms.css"),
    include_str!("assets/content.css"),
    include_str!("assets/data.css"),
);

const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

static VERSION: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ASSETS.hash(&mut hasher);
    hasher.finish()
});

/// The URL changes with the content, so a browser may keep what it has fetched.
pub fn url(name: &str) -> String {
    format!("/console/assets/{name}?v={:x}", *VERSION)
}

pub fn routes() -> Router {
    ASSETS.into_iter().fold(Router::new(), |router, (name, media_type, content)| {
        let headers = [
            (CONTENT_TYPE, media_type),
            (CACHE_CONTROL, "max-age=86400"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        router.route(&format!("/console/assets/{name}"), get((headers, content)))
    })
}
