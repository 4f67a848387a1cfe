//! What a script may change.
use super::protocol::{Returned, Unsent};
use crate::model::destination::Kind;
use crate::model::headers::check_headers;
use crate::model::target::Target;
use crate::model::transformation::{Method, Transformed};
use url::Url;

pub fn check(
    Returned { method, url, headers, body }: Returned,
    target: &Target,
    most_bytes: usize,
    header_prefix: &str,
) -> Result<Transformed, Unsent> {
    let header_bytes: usize = headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    if header_bytes + body.as_ref().map_or(0, String::len) > most_bytes {
        return Err(Unsent::too_large(most_bytes));
    }
    let headers = headers.into_iter().map(|(name, value)| (name, value.into())).collect();
    // A script may send a body that is not JSON, and so say what it is.
    check_headers(&headers, header_prefix, Some("content-type"))
        .map_err(|fault| Unsent::Forbidden(fault.message))?;
    let method = method.map_or(Ok(Method::Post), |method| method.parse());
    Ok(Transformed {
        method: method.map_err(|_| Unsent::Forbidden("set method to POST, PUT or PATCH".into()))?,
        url: url.filter(|url| *url != target.for_script()).map(|url| moved(target, &url)).transpose()?,
        headers,
        body,
    })
}

/// The origin is what the address guard has seen, and what the destination's credentials are for.
fn moved(from: &Target, to: &str) -> Result<Url, Unsent> {
    let to = Target::parse(Kind::Webhook, to, true).map_err(|fault| Unsent::Forbidden(fault.message))?;
    // A chat URL is masked, and its rejections are counted, only as the destination's own.
    if from.chat_kind().or(to.chat_kind()).is_some() {
        return Err(Unsent::Forbidden(
            "leave url as it is: a chat service's URL cannot be changed or set".into(),
        ));
    }
    let url = to.expose().filter(|_| to.origin() == from.origin()).cloned();
    url.ok_or_else(|| {
        Unsent::Forbidden("keep the scheme, host and port of url; only its path and query may change".into())
    })
}
