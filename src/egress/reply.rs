//! Reading a reply as leniently as curl does, since one that we refuse gets its event sent again for days.
//!
//! Only the status line must be well formed. Any doubt about where the reply ends costs the connection, no more.
//! Lines are read one at a time and most are dropped, so a long or slow head takes no memory.
use super::failure::{Failure, refuses_certificate};
use crate::model::exchange::{KEPT_HEADERS, MOST_HEAD_BYTES, Reply};
use hyper::StatusCode;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader, Take};

const READ_BYTES: usize = 1024;
/// Heads, interim ones included, and framing. curl stops at 300 KiB of head.
const MOST_BYTES: u64 = 384 << 10;
/// Enough for the excerpt that is kept, and for a credential that straddles its end.
pub const MOST_BODY_BYTES: u64 = 16 << 10;
/// No line of a 2xx that matters is longer.
const LINE_BYTES: usize = 128;
/// Room for a `Location` with any URL that a destination may have. A line that this cuts is too long to be kept.
const REFUSAL_LINE_BYTES: usize = MOST_HEAD_BYTES + 52;
/// A header whose name has one of these is never kept.
const SECRET_NAMES: [&str; 2] = ["cookie", "authorization"];

/// How a body ends.
#[derive(Clone, Copy, PartialEq)]
enum Framing {
    Unstated,
    Length(u64),
    Chunked,
    Unclear,
}

pub struct Reader<R> {
    stream: BufReader<Take<R>>,
    /// The start of the last line read, without its ending.
    line: Vec<u8>,
    most_line_bytes: usize,
    framing: Framing,
    stays_open: bool,
    /// Under TLS 1.3, a receiver's refusal of our certificate comes in place of its reply.
    refuses_certificate: bool,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(stream: R) -> Self {
        let stream = BufReader::with_capacity(READ_BYTES, stream.take(MOST_BYTES));
        Self {
            stream,
            line: Vec::with_capacity(LINE_BYTES),
            most_line_bytes: LINE_BYTES,
            framing: Framing::Unstated,
            stays_open: false,
            refuses_certificate: false,
        }
    }

    /// Skips interim replies. A head that breaks off after its status line still has that status.
    pub async fn head(&mut self) -> Result<Reply, Failure> {
        loop {
            let status = self.status().await?;
            let mut reply =
                Reply { status, kept_headers: Default::default(), head: String::new(), body: Vec::new() };
            let is_refusal = status.as_u16() >= 300;
            if is_refusal {
                self.most_line_bytes = REFUSAL_LINE_BYTES;
            }
            self.framing = Framing::Unstated;
            while self.next_line().await && !self.line.is_empty() {
                self.note_header(&mut reply);
                if is_refusal {
                    keep_line(&String::from_utf8_lossy(&self.line), &mut reply.head);
                }
            }
            match status.as_u16() {
                101 => (self.framing, self.stays_open) = (Framing::Length(0), false),
                100..200 => continue,
                204 | 304 => {
                    self.stays_open &= matches!(self.framing, Framing::Unstated | Framing::Length(0));
                    self.framing = Framing::Length(0);
                }
                _ => {}
            }
            return Ok(reply);
        }
    }

    /// Reads the start of the body. Returns whether that was all of it, and another request may follow.
    pub async fn body(&mut self, body: &mut Vec<u8>) -> bool {
        let is_whole = match self.framing {
            Framing::Length(length) => self.bytes(length, body).await,
            Framing::Chunked => self.chunks(body).await,
            Framing::Unstated | Framing::Unclear => self.bytes(u64::MAX, body).await,
        };
        is_whole && self.stays_open && self.stream.buffer().is_empty()
    }

    async fn status(&mut self) -> Result<StatusCode, Failure> {
        let mut is_whole = self.next_line().await;
        while is_whole && self.line.is_empty() {
            is_whole = self.next_line().await;
        }
        match parse_status(&self.line) {
            Some(status) if is_whole => {
                self.stays_open = self.line.starts_with(b"HTTP/1.1");
                Ok(status)
            }
            _ if self.refuses_certificate => Err(Failure::CertificateRefused),
            _ if self.stream.get_ref().limit() == 0 => Err(Failure::NotHttp),
            _ if !is_whole && could_be_http(&self.line) => Err(Failure::Closed),
            _ => Err(Failure::NotHttp),
        }
    }

    /// A folded line starts with a space, so it matches no name here and is dropped like any unknown header.
    fn note_header(&mut self, reply: &mut Reply) {
        let Some((name, value)) = str::from_utf8(&self.line).ok().and_then(|line| line.split_once(':'))
        else {
            return;
        };
        let (name, value) = (name.trim_ascii_end(), value.trim_ascii());
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        let lists = |word| value.split(',').any(|item| item.trim_ascii().eq_ignore_ascii_case(word));
        if is("content-length") {
            let stated = value.parse().map_or(Framing::Unclear, Framing::Length);
            self.framing = match self.framing {
                Framing::Unstated => stated,
                earlier if earlier == stated || earlier == Framing::Chunked => earlier,
                _ => Framing::Unclear,
            };
        } else if is("transfer-encoding") && lists("chunked") {
            self.framing = Framing::Chunked;
        } else if is("connection") {
            self.stays_open = !lists("close") && (self.stays_open || lists("keep-alive"));
        } else if let Some(kept) = KEPT_HEADERS.into_iter().position(is) {
            reply.kept_headers[kept].get_or_insert_with(|| value.into());
        }
    }

    async fn chunks(&mut self, body: &mut Vec<u8>) -> bool {
        while self.next_line().await {
            let size = self.line.split(|b| *b == b';').next().and_then(|size| str::from_utf8(size).ok());
            match size.and_then(|size| u64::from_str_radix(size.trim_ascii(), 16).ok()) {
                Some(0) => return self.trailers().await,
                Some(size)
                    if self.bytes(size, body).await && self.next_line().await && self.line.is_empty() => {}
                _ => break,
            }
        }
        false
    }

    async fn trailers(&mut self) -> bool {
        while self.next_line().await {
            if self.line.is_empty() {
                return true;
            }
        }
        false
    }

    /// False if fewer than `count` bytes came, or `body` has no room for them.
    async fn bytes(&mut self, count: u64, body: &mut Vec<u8>) -> bool {
        let wanted = count.min(MOST_BODY_BYTES - body.len() as u64);
        count == 0 || (&mut self.stream).take(wanted).read_to_end(body).await.is_ok_and(|n| n as u64 == count)
    }

    /// False if the stream ended or broke before the line did.
    async fn next_line(&mut self) -> bool {
        self.line.clear();
        let mut note = |error| self.refuses_certificate = refuses_certificate(&error);
        while let Ok(ready @ [_, ..]) = self.stream.fill_buf().await.map_err(&mut note) {
            let end = ready.iter().position(|b| *b == b'\n');
            let length = end.unwrap_or(ready.len());
            self.line.extend_from_slice(&ready[..length.min(self.most_line_bytes - self.line.len())]);
            self.stream.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                while self.line.pop_if(|b| *b == b'\r').is_some() {}
                return true;
            }
        }
        false
    }
}

/// `Location` is left to whoever can take the query out of it.
fn keep_line(line: &str, head: &mut String) {
    let name = line.split_once(':').unwrap_or_default().0.trim_ascii_end().to_ascii_lowercase();
    let is_name = !name.is_empty() && name.bytes().all(|b| b.is_ascii_graphic());
    let is_secret = name == "location" || SECRET_NAMES.iter().any(|part| name.contains(part));
    if is_name && !is_secret && head.len() + line.len() < MOST_HEAD_BYTES {
        head.extend([line, "\n"]);
    }
}

fn could_be_http(line: &[u8]) -> bool {
    line.trim_ascii_start().iter().zip(b"HTTP/").all(|(b, expected)| b.eq_ignore_ascii_case(expected))
}

/// `HTTP/`, any version, and three digits. The reason phrase does not matter.
fn parse_status(line: &[u8]) -> Option<StatusCode> {
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let (version, (code, rest)) = (words.next()?, words.next()?.split_at_checked(3)?);
    let is_status =
        version.len() >= 5 && could_be_http(version) && !rest.first().is_some_and(u8::is_ascii_digit);
    StatusCode::from_bytes(code).ok().filter(|_| is_status)
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;
    use proptest::prelude::*;

    /// Gives the reply and whether its connection may be kept. The bytes come in two reads, split at `at`.
    fn read(bytes: &[u8], at: usize) -> Result<(Reply, bool), Failure> {
        let (first, second) = bytes.split_at(at.min(bytes.len()));
        let mut reader = Reader::new(first.chain(second));
        let mut reply = reader.head().now_or_never().unwrap()?;
        let is_reusable = reader.body(&mut reply.body).now_or_never().unwrap();
        Ok((reply, is_reusable))
    }

    #[test]
    fn a_connection_is_kept_only_if_the_end_of_the_reply_is_certain() {
        for (rest, is_reusable) in [
            ("1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", true),
            ("1.1 200\ncontent-length : 02\nX: a\n Content-Length: 9\n\nok", true),
            ("1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 2\r\n\r\nok", true),
            ("1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;a\r\no\r\n1\r\nk\r\n0\r\nX: 1\r\n\r\n", true),
            ("1.0 200 OK\r\nContent-Length: 2\r\n\r\nok", false),
            ("1.1 200 OK\r\nConnection: a, close\r\nContent-Length: 2\r\n\r\nok", false),
            ("1.1 200 OK\r\nContent-Length: 2\r\n\r\nokHTTP/1.1 200 OK\r\n\r\n", false),
            ("1.1 200 OK\r\nContent-Length: 0\r\nContent-Length: 2\r\n\r\nok", false),
            ("1.1 200 OK\r\nContent-Length: 3\r\n\r\nok", false),
            ("1.1 200 OK\r\n\r\nok", false),
        ] {
            for at in 0..30 {
                let (reply, kept) = read(format!("HTTP/{rest}").as_bytes(), at).unwrap();
                assert_eq!((&*reply.body, kept), (&b"ok"[..], is_reusable), "{rest}");
            }
        }
    }

    #[test]
    fn a_head_that_never_ends_is_given_up() {
        for piece in ["HTTP/1.1 100 Continue\r\n\r\n", "\r\n", "HTTP/1.1 200 "] {
            assert!(matches!(read(piece.repeat(1 << 18).as_bytes(), 0), Err(Failure::NotHttp)), "{piece}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn nothing_after_the_status_line_changes_the_status(
            rest in "(\r\n|\n|:| |é|content-length:|transfer-encoding:chunked\n|[0-9a-f]{1,20}|-1){0,30}",
            at in 0..100_usize,
        ) {
            prop_assert_eq!(read(format!("HTTP/1.1 200 OK\r\n{rest}").as_bytes(), at).unwrap().0.status, 200);
        }
    }
}
