//! Where the proxy is, and how to sign in to it.
use percent_encoding::percent_decode_str;
use url::{Host, Url};

#[derive(Clone, Copy)]
pub(super) enum Protocol {
    Http,
    Socks5,
}

/// It holds a password, so there is no `Debug`.
pub struct ProxyUrl {
    pub(super) protocol: Protocol,
    pub(super) host: Host,
    pub(super) port: u16,
    /// The user's name and the password, each of at most 255 bytes, as SOCKS demands.
    pub(super) credentials: Option<[Vec<u8>; 2]>,
}

impl std::str::FromStr for ProxyUrl {
    /// It repeats nothing of the text.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let malformed = "write it like http://user:password@proxy.internal:3128 or socks5://proxy.internal:1080, \
                         and percent-encode any / ? # or @ in the password";
        let url = Url::parse(text).map_err(|_| malformed)?;
        let (protocol, default_port) = match url.scheme() {
            "http" => (Protocol::Http, 80),
            "socks5" => (Protocol::Socks5, 1080),
            "socks5h" => return Err("write socks5://, and set OUTHOOK_PROXY_RESOLVES=true"),
            _ => return Err(malformed),
        };
        if !matches!(url.path(), "" | "/") || url.query().is_some() || url.fragment().is_some() {
            return Err(malformed);
        }
        // Under a scheme that it does not know, the parser leaves an IPv4 address as a name.
        let host = url.host_str().and_then(|host| Host::parse(host).ok()).ok_or(malformed)?;
        let credentials = [url.username(), url.password().unwrap_or_default()]
            .map(|part| percent_decode_str(part).collect::<Vec<_>>());
        if credentials.iter().any(|part| part.len() > u8::MAX.into()) {
            return Err("use a name and a password of at most 255 bytes each");
        }
        let credentials = Some(credentials).filter(|parts| parts.iter().any(|part| !part.is_empty()));
        Ok(Self { protocol, host, port: url.port().unwrap_or(default_port), credentials })
    }
}
