//! `outhook formats check`, on requests that are signed here and not by Outhook.
use crate::harness::*;
use aws_lc_rs::hmac;
use std::process::Command;

const SECRET: &str = "whsec_0012e5/Open Sesame";
const BODY: &str = r#"{"id":"evt_1","created":1700000000,"data":{"object":{"name": "예산 ${id}"}}}"#;

fn shop() -> Value {
    json!({
        "body": r#"{"id":${dedupe_key},"created":${created_unix},"data":{"object":${data}}}"#,
        "signed": "${timestamp}.${body}", "signature": "v1=${digest}", "separator": ",",
        "headers": {"Shop-Signature": "t=${timestamp},${signatures}", "Shop-Event": "${type}"},
    })
}

fn with(mut format: Value, field: &str, value: Value) -> Value {
    format[field] = value;
    format
}

fn digest(signed: &str) -> String {
    hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), signed.as_bytes()))
}

/// With `signed` before the body in what is signed.
fn request_over(signed: &str, body: &str) -> String {
    format!(
        "POST /hooks?a=1 HTTP/1.1\r\nHost: shop.example\r\nContent-Type: application/json\r\nShop-Event: order.paid\r\n\
         Shop-Signature: t=1700000007,v1={}\r\nContent-Length: {}\r\n\r\n{body}",
        digest(&[signed, body].concat()),
        body.len(),
    )
}

fn request(body: &str) -> String {
    request_over("1700000007.", body)
}

fn utf16(text: &str) -> Vec<u8> {
    ["\u{feff}", text].concat().encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Its exit code, and all that it prints.
async fn check_files(files: [&[u8]; 3], flags: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in ["format", "request", "secret"].into_iter().zip(files) {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_outhook"));
    command.args(["formats", "check", "format", "request", "--secret-file", "secret"]).args(flags);
    let output = Process::run(command.env_clear().current_dir(&folder)).await;
    let said = output.stdout + &output.stderr;
    assert!(!said.contains("0012e5") && !said.contains("Sesame"), "{said}");
    (output.code.unwrap(), said)
}

async fn check(format: &Value, request: impl AsRef<[u8]>, flags: &[&str]) -> (i32, String) {
    check_files([format.to_string().as_bytes(), request.as_ref(), format!("{SECRET}\r\n").as_bytes()], flags)
        .await
}

#[tokio::test]
async fn a_request_matches_however_it_was_saved() {
    let (sent, pretty) = (request(BODY), request(&BODY.replace("\": \"", "\":\n \"")));
    let (head, unix) = (sent.split_once("Content-Length").unwrap().0, sent.replace("\r\n", "\n"));
    let chunked = format!(
        "{head}Transfer-Encoding: chunked\r\n\r\n1a;x=y\r\n{}\r\n{:x}\r\n{}\r\n0\r\n\r\n",
        &BODY[..26],
        BODY.len() - 26,
        &BODY[26..]
    );
    let lower = format!("{}\r\n{BODY}", head.split_once("example\r\n").unwrap().1.to_lowercase());
    let other = format!("v1={}", digest("by another secret"));
    let saved = [
        sent.clone(),
        unix.clone(),
        format!("\u{feff}{sent}\r\n"),
        format!("\n{unix}\n\n"),
        format!("{head}\r\n{BODY}\n"),
        pretty.replace("\r\n", "\n").replace('\n', "\r\n"),
        chunked.replace("\r\n", "\n").trim_end().into(),
        chunked,
        format!("{head}Transfer-Encoding: chunked\r\n\r\n{BODY}"),
        format!("POST /hooks HTTP/2\r\n{lower}"),
        format!(":method: POST\n:authority: shop.example\n:scheme: https\n:path: /hooks\n{lower}"),
        sent.replace(",v1=", &format!(",{other},v1=")),
        sent.replace("\r\nContent-Length", &format!(",{other}\r\nContent-Length")),
    ];
    for file in saved.into_iter().map(String::into_bytes).chain([utf16(&sent)]) {
        let (code, said) = check(&shop(), &file, &[]).await;
        assert!(code == 0 && said.starts_with("This format gives the same"), "{said}{}", file.escape_ascii());
    }
    let (code, said) =
        check_files([&utf16(&format!("{:#}", shop())), sent.as_bytes(), &utf16(SECRET)], &["--json"]).await;
    assert_eq!(
        (code, said.parse().unwrap()),
        (0, json!({"is_signed": true, "differences": [], "notes": []}))
    );
}

#[tokio::test]
async fn signed_values_are_found_in_the_body_the_headers_and_the_url() {
    let headers = json!({"Shop-Signature": "t=${timestamp},${signatures}", "Shop-Event": "${type}.${team_external_id}"});
    let format = with(shop(), "headers", headers);
    let format =
        with(format, "signed", json!("${url}|${dedupe_key}|${team_external_id}|${type}|${team_id}|${body}"));
    let sent = request_over("http://shop.example/hooks?a=1|evt_1|é.7|order.paid|42|", BODY);
    let sent = sent.replace("order.paid", "order.paid.%C3%A9.7");
    assert_contains(&check(&format, &sent, &[]).await.1, "found no team_id in the request");
    let (code, said) = check(&format, &sent, &["--value", "team_id=42"]).await;
    assert_eq!(code, 0, "{said}");
}

#[tokio::test]
async fn it_says_which_header_or_which_bytes_differ() {
    let (sent, two) = (request(BODY), format!(",v1={},v1=", digest("")));
    let cases: [(Value, String, &[&str]); 12] = [
        (
            shop(),
            request(&BODY.replace(",\"created", ", \"created")),
            &[
                "The signature is right",
                "The body differs from byte 15:",
                r#"request: {"id":"evt_1", "created""#,
            ],
        ),
        (shop(), request(&BODY.replace("\"evt_1\"", "41")), &["from byte 7:", r#"format:  {"id":"41","#]),
        (shop(), request(&format!("{BODY}\n")).trim_end().into(), &["The signature is right", r"}}}\u000a"]),
        (
            shop(),
            sent.replace("Shop-Event", "Shop-Type"),
            &["Header Shop-Event is not in", "does not send Shop-Type"],
        ),
        (
            shop(),
            sent.replace("/json", "/json; charset=utf-8"),
            &["Header Content-Type differs from byte 17"],
        ),
        (shop(), sent.replace("POST", "PUT"), &["The method is PUT"]),
        (shop(), sent.replace("\": \"", "\":\""), &["but the saved body has"]),
        (shop(), request_over("1700000007:", BODY), &["Header Shop-Signature differs", "check the secret"]),
        (
            with(shop(), "algorithm", json!("hmac-sha1")),
            sent.clone(),
            &[r#"it would with "algorithm": "hmac-sha256"."#],
        ),
        (with(shop(), "key", json!("hex")), sent.clone(), &[r#"it would with "key": "text"."#]),
        (with(shop(), "signature", json!("v0=${digest}")), sent.clone(), &["other text around ${digest}"]),
        (with(shop(), "separator", Value::Null), sent.replace(",v1=", &two), &["set separator"]),
    ];
    for (format, file, words) in cases {
        let (code, said) = check(&format, &file, &[]).await;
        assert_eq!(code, 1, "{said}");
        words.iter().for_each(|words| assert_contains(&said, words));
    }
}

#[tokio::test]
async fn an_excerpt_splits_no_character() {
    for shift in ["", "x", "xx"] {
        let korean = format!("{shift}{}{shift}", "예".repeat(30));
        let body = format!(r#"{{"id":"{korean}", "created":1,"data":"{korean}"}}"#);
        let (_, said) = check(&shop(), &request(&body), &[]).await;
        assert_contains(&said, "예…");
        assert!(!said.contains(char::REPLACEMENT_CHARACTER), "{said}");
    }
}

#[tokio::test]
async fn bad_files_are_named_and_the_secret_is_never_shown() {
    let (format, sent) = (shop().to_string(), request(BODY));
    // A long way in, so that an excerpt ends within the secret.
    let leaking = request(&format!(r#"{{"padding":"{}","token":"{SECRET}"}}"#, "x".repeat(24)));
    let cases = [
        ([&*format, &leaking, SECRET], r#""token":"****"#),
        ([&format, &sent.replace("application/json", SECRET), SECRET], "request: ****"),
        ([SECRET, &sent, SECRET], "format is not valid JSON"),
        ([&json!({"key": SECRET}).to_string(), &sent, SECRET], "format is not a format: key: "),
        ([&with(shop(), "signed", json!("${id}")).to_string(), &sent, SECRET], "put ${body} in signed"),
        ([&format, SECRET, SECRET], "request is not an HTTP request"),
        ([&format, &format!("{BODY}\n\n"), SECRET], "request is not an HTTP request"),
        ([&format, &sent, "\n"], "secret is empty"),
    ];
    for (files, words) in cases {
        let (code, said) = check_files(files.map(str::as_bytes), &[]).await;
        assert_eq!(code, 1, "{said}");
        assert_contains(&said, words);
    }
}
