//! An HTTP request as someone has saved it: from a socket, a proxy's log, or a browser's view of HTTP/2.
use anyhow::{Context, Result, anyhow, ensure};
use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, HOST, HeaderName, HeaderValue, TRANSFER_ENCODING};

const MAX_HEADERS: usize = 200;

pub struct Capture {
    pub method: String,
    /// The path and query, or a whole URL.
    pub target: String,
    pub headers: HeaderMap,
    /// As they were spelled.
    pub names: Vec<String>,
    /// What the body may have been before an editor touched its line ends, the likeliest first.
    pub bodies: Vec<Vec<u8>>,
    /// Its `Content-Length`.
    pub length: Option<usize>,
}

impl Capture {
    /// No error repeats any of the file, which may be the secret's by mistake.
    pub fn parse(file: &[u8]) -> Result<Self> {
        let (mut method, mut target, mut head) = ("POST".to_owned(), "/".to_owned(), Vec::new());
        let mut rest = file.trim_ascii_start();
        // httparse knows neither HTTP/2's pseudo-headers nor the request line that tools write for it.
        loop {
            let line = take_line(&mut rest).context("no empty line follows its headers")?;
            match Vec::from_iter(String::from_utf8_lossy(line).split_whitespace())[..] {
                [] => break,
                [":method:", given] => method = given.into(),
                [":path:", given] => target = given.into(),
                [":authority:", host] => head.extend(format!("host: {host}\n").bytes()),
                [":scheme:", _] => {}
                [verb, given, ..] if head.is_empty() && !verb.contains(':') => {
                    (method, target) = (verb.into(), given.into())
                }
                _ => head.extend([line, b"\n"].concat()),
            }
        }
        head.push(b'\n');
        let mut room = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let parsed = httparse::parse_headers(&head, &mut room);
        let parsed =
            parsed.map_err(|error| anyhow!("{error}; write each header on one line, as Name: value"))?;
        let httparse::Status::Complete((_, lines @ [_, ..])) = parsed else {
            anyhow::bail!("it has no headers; save the whole request")
        };
        let mut headers = HeaderMap::new();
        for line in lines {
            headers.append(line.name.parse::<HeaderName>()?, HeaderValue::from_bytes(line.value)?);
        }
        let text = |name| headers.get(name).and_then(|it| it.to_str().ok()).map(str::to_ascii_lowercase);
        ensure!(
            text(CONTENT_ENCODING).is_none_or(|encoding| encoding == "identity"),
            "it has a Content-Encoding, and Outhook compresses no body"
        );
        let length = text(CONTENT_LENGTH).and_then(|length| length.parse().ok());
        let is_chunked = text(TRANSFER_ENCODING).is_some_and(|encoding| encoding.contains("chunked"));
        // Some tools join the chunks and keep the header.
        let bodies = match is_chunked.then(|| joined_chunks(rest)).flatten() {
            Some(body) => vec![body],
            None => bodies(rest, length),
        };
        let names = lines.iter().map(|line| line.name.into()).collect();
        Ok(Self { method, target, headers, names, bodies, length })
    }
}

/// The URLs at which a request may have been aimed.
pub fn urls(target: &str, headers: &HeaderMap) -> Vec<String> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    match host {
        _ if !target.starts_with('/') => vec![target.into()],
        Some(host) => vec![format!("https://{host}{target}"), format!("http://{host}{target}")],
        None => Vec::new(),
    }
}

fn take_line<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (line, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')? + 1);
    *rest = after;
    Some(line.trim_ascii_end())
}

fn joined_chunks(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    while rest.trim_ascii() != b"0" {
        let line = [take_line(&mut rest)?, b"\r\n"].concat();
        let httparse::Status::Complete((_, size)) = httparse::parse_chunk_size(&line).ok()? else {
            return None;
        };
        if size == 0 {
            break;
        }
        body.extend(rest.split_off(..usize::try_from(size).ok()?)?);
        take_line(&mut rest).filter(|end| end.is_empty())?;
    }
    Some(body)
}

fn bodies(saved: &[u8], length: Option<usize>) -> Vec<Vec<u8>> {
    let mut forms = vec![saved.to_vec()];
    if let Ok(text) = str::from_utf8(saved) {
        let unix = text.replace("\r\n", "\n");
        forms.extend([unix.replace('\n', "\r\n").into(), unix.into()]);
    }
    let ends = forms.iter().flat_map(|form| {
        let bare = form.trim_ascii_end();
        [length.and_then(|length| form.get(..length.max(bare.len()))).unwrap_or(bare), bare, form]
    });
    let mut bodies = Vec::from_iter(ends.map(Vec::from));
    if bodies.iter().any(|body| Some(body.len()) == length) {
        bodies.retain(|body| Some(body.len()) == length);
    } else {
        // Some editors take the last line end away.
        bodies.extend([&b"\n"[..], b"\r\n"].map(|end| [saved.trim_ascii_end(), end].concat()));
    }
    bodies.dedup();
    bodies
}
