//! `outhook formats check`: makes a captured request again from the values in it, and compares the two.
use super::capture::Capture;
use super::reading::{Given, Reading, carries, header};
use crate::cli::terminal::{clean, print_json};
use crate::model::format::{Algorithm, Definition, Encoding, Format, KeySpelling, Placeholder};
use crate::model::secret::SigningSecret;
use crate::send::format::{body, headers};
use anstream::println;
use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use std::path::PathBuf;

/// How much is shown before a difference, and twice that after it.
const CONTEXT_BYTES: usize = 30;
/// What any client or proxy adds.
const USUAL_HEADERS: [&str; 8] = [
    "accept",
    "accept-encoding",
    "connection",
    "content-length",
    "content-type",
    "host",
    "transfer-encoding",
    "user-agent",
];

#[derive(clap::Args)]
pub struct Args {
    /// The format's definition, in JSON
    format_file: PathBuf,
    /// One raw HTTP request: its headers, an empty line and its body
    request_file: PathBuf,
    /// A file that holds the secret that signed it
    #[arg(long, value_name = "FILE")]
    secret_file: PathBuf,
    #[command(flatten)]
    given: Given,
}

pub fn run(args: Args, as_json: bool) -> Result<()> {
    let secret = SigningSecret::from(super::read_secret(&args.secret_file)?);
    let shown = |text: &String| String::from_utf8_lossy(&masked(text.as_bytes(), &secret)).into_owned();
    let report = examine(&args, &secret).map_err(|error| anyhow!(shown(&format!("{error:#}"))))?;
    let [differences, notes] =
        [&report.differences, &report.notes].map(|it| Vec::from_iter(it.iter().map(shown)));
    if as_json {
        print_json(
            &json!({"is_signed": report.is_signed, "differences": differences, "notes": notes}).to_string(),
        );
    } else {
        if differences.is_empty() {
            println!("This format gives the same body, headers and signature.");
        } else if report.is_signed {
            println!("The signature is right for the request's own body.");
        }
        differences
            .iter()
            .chain(&notes)
            .flat_map(|text| text.lines())
            .for_each(|line| println!("{}", clean(line)));
    }
    ensure!(differences.is_empty(), "this format would not have sent that request");
    Ok(())
}

fn examine(args: &Args, secret: &SigningSecret) -> Result<Report> {
    let format = &super::from_file(&args.format_file)?;
    let request = &Capture::parse(&super::read(&args.request_file)?)
        .with_context(|| format!("{} is not an HTTP request", args.request_file.display()))?;
    let reports = request.bodies.iter().flat_map(|body| {
        let readings = Reading::all(format, &args.given, &request.target, &request.headers, body);
        readings
            .into_iter()
            .map(move |reading| Comparison { format, request, body, reading, secret }.report())
    });
    reports.min_by_key(|it| (!it.is_signed, !it.has_remedy, it.differences.len())).context("it has no body")
}

#[derive(Default)]
struct Report {
    is_signed: bool,
    /// Some other settings give its signature, so it was read rightly.
    has_remedy: bool,
    differences: Vec<String>,
    /// What a receiver is unlikely to mind.
    notes: Vec<String>,
}

struct Comparison<'a> {
    format: &'a Format,
    request: &'a Capture,
    body: &'a [u8],
    reading: Reading,
    secret: &'a SigningSecret,
}

impl Comparison<'_> {
    fn report(&self) -> Report {
        let &Self { format, request, secret, .. } = self;
        let (values, mut report) = (self.reading.values(), Report::default());
        if request.method != "POST" {
            report.differences.push(format!("The method is {}, and Outhook sends POST.", request.method));
        }
        let data = self.reading.get(Placeholder::Data).unwrap_or("…");
        report.differences.extend(self.difference("The body", self.body, &body(format, &values, data)));
        self.compare_header("Content-Type", &format.definition.content_type, None, &mut report);

        let signature = self.reading.signature(&format.definition, secret, self.body);
        report.is_signed = signature.as_ref().is_some_and(|it| carries(format, &request.headers, it));
        let made = headers(format, &values, self.body, [secret].into_iter()).unwrap_or_default();
        // Those of also_standard are new to the receiver.
        for (name, value) in made.iter().filter(|(name, _)| format.definition.headers.contains_key(*name)) {
            self.compare_header(name, value, signature.as_deref(), &mut report);
        }
        if !report.is_signed {
            self.explain_signature(&mut report);
        }
        let is_other =
            |name: &&String| !format.owns_header(name) && !USUAL_HEADERS.contains(&&*name.to_lowercase());
        let others = Vec::from_iter(request.names.iter().filter(is_other).cloned()).join(", ");
        if !others.is_empty() {
            report.notes.push(format!("Note: the format does not send {others}."));
        }
        report
    }

    fn compare_header(&self, name: &str, made: &str, signature: Option<&str>, report: &mut Report) {
        let Some(sent) = header(&self.request.headers, name) else {
            return report.differences.push(format!("Header {name} is not in the request."));
        };
        let spelled = self.request.names.iter().find(|other| other.eq_ignore_ascii_case(name));
        // HTTP/2 has only lower case.
        if let Some(other) = spelled.filter(|other| *other != name && **other != name.to_lowercase()) {
            report.notes.push(format!("Note: the request spells {name} as {other}."));
        }
        let Some(difference) = self.difference(&format!("Header {name}"), sent.as_bytes(), made.as_bytes())
        else {
            return;
        };
        let separator = self.format.definition.separator.as_deref();
        let list = signature.and_then(|ours| {
            let (before, after) = made.split_once(ours)?;
            Some((sent.strip_prefix(before)?.strip_suffix(after)?, ours))
                .filter(|(list, _)| list.contains(ours))
        });
        let is_listed =
            |(list, ours): (&str, &str), by| format!("{by}{list}{by}").contains(&format!("{by}{ours}{by}"));
        match list {
            Some(list) if separator.is_some_and(|separator| is_listed(list, separator)) => {
                report.notes.push(format!("Note: {name} also has a signature that this secret did not make."))
            }
            Some((list, ours)) if list.len() > 2 * ours.len() => report
                .differences
                .push(format!("{difference}\nIt has several signatures: set separator to what joins them.")),
            _ => report.differences.push(difference),
        }
    }

    fn explain_signature(&self, report: &mut Report) {
        let (lacking, remedy) = (self.reading.lacking(&self.format.signed).join(", "), self.remedy());
        report.has_remedy = remedy.is_some();
        let cause = match (remedy, self.format.check_secret(self.secret, false), self.request.length) {
            (Some(remedy), ..) => format!("it would with {remedy}"),
            (_, Err(fault), _) => fault.message,
            _ if !lacking.is_empty() => {
                format!(
                    "found no {lacking} in the request; mend its header, or give it with --value NAME=TEXT"
                )
            }
            (.., Some(length)) if length != self.body.len() => format!(
                "Content-Length is {length}, but the saved body has {} bytes; save it as it was sent",
                self.body.len()
            ),
            _ => {
                let url =
                    self.reading.get(Placeholder::Url).filter(|_| self.format.signed.has(Placeholder::Url));
                let url = url.map(|url| format!(" with the url {url}")).unwrap_or_default();
                format!(
                    "check the secret, and that the sender signs {}{url}",
                    json!(self.format.definition.signed)
                )
            }
        };
        report.differences.push(format!("The signature does not match: {cause}."));
    }

    /// Other settings that give the request's digest.
    fn remedy(&self) -> Option<String> {
        let ours = &self.format.definition;
        let algorithms = [ours.algorithm, Algorithm::HmacSha256, Algorithm::HmacSha1, Algorithm::HmacSha512];
        let keys = [KeySpelling::Text, KeySpelling::Base64, KeySpelling::Hex];
        let pairs = algorithms.into_iter().flat_map(|algorithm| keys.map(|key| (algorithm, key)));
        let mut others = pairs.flat_map(|(algorithm, key)| {
            let signature = "${digest}";
            [Encoding::Hex, Encoding::Base64].map(|encoding| Definition {
                algorithm,
                key,
                encoding,
                signature: signature.into(),
                ..ours.clone()
            })
        });
        let fitting = json!(others.find(|other| {
            let digest = self.reading.signature(other, self.secret, self.body);
            digest.is_some_and(|digest| carries(self.format, &self.request.headers, &digest))
        })?);
        let changed =
            ["algorithm", "key", "encoding"].into_iter().filter(|field| fitting[field] != json!(ours)[field]);
        let changed =
            Vec::from_iter(changed.map(|field| format!("\"{field}\": {}", fitting[field]))).join(", ");
        Some(if changed.is_empty() { "other text around ${digest} in signature".into() } else { changed })
    }

    fn difference(&self, what: &str, sent: &[u8], made: &[u8]) -> Option<String> {
        let same = sent.iter().zip(made).take_while(|(a, b)| a == b).count();
        // Masked before it is cut, or half a secret would show.
        let excerpt = |bytes: &[u8]| {
            let start = character_start(bytes, same.saturating_sub(CONTEXT_BYTES));
            let end = character_start(bytes, bytes.len().min(same + 2 * CONTEXT_BYTES));
            let text = clean(String::from_utf8_lossy(&masked(bytes, self.secret)[start..end]));
            [if start > 0 { "…" } else { "" }, &text, if end < bytes.len() { "…" } else { "" }].concat()
        };
        (sent != made).then(|| {
            let (sent, made) = (excerpt(sent), excerpt(made));
            format!("{what} differs from byte {}:\n  request: {sent}\n  format:  {made}", same + 1)
        })
    }
}

/// Moves a cut back, so that it splits no character of UTF-8.
fn character_start(bytes: &[u8], at: usize) -> usize {
    let is_start = |at: &usize| !matches!(bytes.get(*at), Some(0x80..0xc0));
    (at.saturating_sub(3)..=at).rfind(is_start).unwrap_or(at)
}

/// Some senders put the secret itself in a header or the body. Each of its bytes becomes a star.
fn masked(bytes: &[u8], secret: &SigningSecret) -> Vec<u8> {
    let (whole, mut masked) = (secret.expose(), bytes.to_vec());
    let quoted = json!(whole).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    let encoded: String = url::form_urlencoded::byte_serialize(whole.as_bytes()).collect();
    let spellings =
        [whole, whole.trim_start_matches("whsec_"), escaped, &escaped.replace('/', r"\/"), &encoded];
    for spelling in spellings.into_iter().filter(|it| !it.is_empty()).map(str::as_bytes) {
        let places = bytes.windows(spelling.len()).enumerate().filter(|(_, place)| *place == spelling);
        places.for_each(|(at, _)| masked[at..at + spelling.len()].fill(b'*'));
    }
    masked
}
