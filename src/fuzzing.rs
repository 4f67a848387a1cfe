//! What the targets in `fuzz/` run: each parser of outside input, with what must hold whatever that input is.
use crate::api::svix::query::Query;
use crate::egress::reply::{MOST_BODY_BYTES, Reader};
use crate::model::attempt::MOST_RESPONSE_BYTES;
use crate::model::event::Labels;
use crate::model::filter::{Filter, Meter, judge};
use crate::model::history::{AttemptKey, EventCursor};
use crate::model::id::DeliveryId;
use crate::model::money::{Amount, Currency};
use crate::model::time::Time;
use crate::store::Parameters;
use futures_util::FutureExt;
use std::fmt::Display;
use std::str::FromStr;
use tokio::io::AsyncReadExt;

pub fn retry_after(input: &[u8]) {
    let hold = crate::model::retry::retry_after(&String::from_utf8_lossy(input), Time::from_millis(1 << 40));
    assert!(hold.is_none_or(|hold| (1..=3600).contains(&hold.as_secs())));
}

pub fn cursors(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    reads_what_it_writes::<DeliveryId>(&text);
    reads_what_it_writes::<EventCursor>(&text);
    reads_what_it_writes::<AttemptKey>(&text);
    reads_what_it_writes::<Time>(&text);
    if let Ok((_, pages)) = Query::parse(input).history::<AttemptKey>() {
        assert!((1..=250).contains(&pages.scan.window.limit));
    }
}

/// A filter, and on the next line an event's data. Of a filter and its opposite, just one matches.
pub fn filter(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (filter, data) = text.split_once('\n').unwrap_or((&text, "{}"));
    assert!(filter.parse::<Filter>().iter().all(|read| read.as_str().parse().as_ref() == Ok(read)));
    let compile = |text: &str| text.parse::<Filter>().ok()?.compile().ok();
    let Some(both) = compile(filter).zip(compile(&format!(r#"{{"$not":{filter}}}"#))) else { return };
    let mut meter = Meter { steps_left: 0, refill: &mut || Ok(usize::MAX) };
    let verdicts =
        judge("ping", data.as_bytes(), &Labels::default(), [&both.0, &both.1], &mut meter).unwrap();
    assert!(verdicts.is_none_or(|verdicts| verdicts[0] != verdicts[1]));
}

pub fn money(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    reads_what_it_writes::<Amount>(&text);
    for currency in ["USD", "KRW", "KWD", "EUR", "JPY"].map(|code| Currency::from_str(code).unwrap()) {
        if let Some(minor) = currency.parse(&text) {
            assert_eq!(currency.parse(&currency.format(minor)), Some(minor));
        }
    }
}

/// Whatever follows a password, no error repeats it.
pub fn database_url(input: &[u8]) {
    const PASSWORD: &str = "correct-horse";
    let text = String::from_utf8_lossy(input);
    let read = Parameters::from_url(&format!("postgres://outhook:{PASSWORD}{text}"));
    let said = format!("{:?}", read.and_then(Parameters::finish));
    assert!(text.contains(PASSWORD) || !said.contains(PASSWORD), "{said}");
}

pub fn spend_webhooks(input: &[u8]) {
    let rows = crate::import::file::SPEND_WEBHOOKS.read(input).map(|table| table.rows).unwrap_or_default();
    assert!(rows.is_sorted_by(|a, b| a.number < b.number));
}

/// What is read is also exported, and read again.
pub fn openapi(input: &[u8]) {
    use crate::import::openapi::{export::read_back, read_webhooks};
    let webhooks = read_webhooks(input).inspect_err(|cause| assert!(!cause.is_empty()));
    for read in webhooks.into_iter().flat_map(|all| all.listed).flat_map(|one| one.event_type) {
        assert!(read_back(&read).is_none_or(|again| again.description == read.description));
    }
}

/// A reply reads the same however it is split, and what is kept of it is bounded, even if it echoes itself.
pub fn reply(input: &[u8]) {
    let read = |at| {
        let (first, second) = input.split_at(at);
        let mut reader = Reader::new(first.chain(second));
        let mut reply = reader.head().now_or_never().unwrap().ok()?;
        reader.body(&mut reply.body).now_or_never().unwrap();
        Some((reply.status, reply.header("retry-after").map(String::from), reply.body))
    };
    let whole = read(0);
    assert_eq!(whole, read(input.len() / 2));
    let Some((.., body)) = whole else { return };
    assert!(body.len() as u64 <= MOST_BODY_BYTES);
    let text = String::from_utf8_lossy(&body);
    let credentials = Vec::from_iter(text.split_whitespace().take(20).map(Into::into));
    let kept = crate::send::excerpt::redact(&text, &credentials);
    assert!(kept.is_none_or(|kept| kept.len() <= 3 * MOST_RESPONSE_BYTES));
}

fn reads_what_it_writes<T: FromStr + Display>(text: &str) {
    let rewritten = |text: &str| text.parse::<T>().ok().map(|value| value.to_string());
    if let Some(written) = rewritten(text) {
        assert_eq!(rewritten(&written), Some(written));
    }
}

#[test]
fn every_seed_and_finding_passes_every_target() {
    let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz/seeds")).unwrap();
    for file in folders.flat_map(|folder| std::fs::read_dir(folder.unwrap().path()).unwrap()) {
        let input = std::fs::read(file.unwrap().path()).unwrap();
        for target in [retry_after, cursors, filter, money, database_url, spend_webhooks, openapi, reply] {
            target(&input);
        }
    }
}
