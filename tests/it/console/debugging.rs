//! What the console gives a customer to debug a receiver with.
use super::browser::Browser;
use super::guest::{Guest, assert_lacks, staff_link};
use super::{hook_page, link, page};
use crate::harness::*;
use std::process::Command;

const COMMAND: &str = "return document.querySelector('[id^=curl-]').textContent";
/// Gives the command to an interactive shell as a terminal would, key by key.
const PASTE: &str = "import os, pty, sys
os.dup2(os.open(sys.argv[1], os.O_RDONLY), 0)
pty.spawn(sys.argv[2:])";

/// Publishes through Svix's API, which lets the body be any text. Gives the page of the failed delivery.
async fn fail(team: &Team, body: &str) -> String {
    let raw = json!({"rawPayload": body, "headers": {"content-type": "text/plain"}});
    let message = json!({"eventType": "order.paid", "payload": {}, "transformationsParams": raw});
    let event = team.api.post("/api/v1/app/acme/msg", message).await.expect(202);
    let event = text(&event["id"]).trim_start_matches("msg_").to_owned();
    page(team, &format!("deliveries/{}", text(&team.delivery_with(&event, "attempts", 1).await["id"])))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_attempts_command_sends_the_same_bytes_from_real_shells() {
    let site = Site::new(Engine::Sqlite).await.with("SVIX_API", "true").with("RETRY_BASE", "5h");
    let app = site.start().await;
    let team = app.team("acme").await;
    let url = |path: &str| app.receiver.url(path).replace("receiver.test", "127.0.0.1");
    let fields =
        json!({"format": "svix", "url": url("/in/it's!$(id)[1]"), "headers": {"X-`id`$Key'": "hush-1"}});
    let hook = team.webhook_with("", fields).await;
    app.receiver.answer("/", Answer::reply(400, &[("x-request-id", "req-1")], "no"));
    std::fs::write(app.path("curl.pem"), certificates::authority_pem()).unwrap();
    std::fs::write(app.path(".curlrc"), "cacert = curl.pem").unwrap();
    let run = async |program: &[&str], command: &str| {
        std::fs::write(app.path("FILE"), format!("{command}\nexit\n")).unwrap();
        let mut shell = Command::new("env");
        shell.args(["-i", "PATH=/usr/bin:/bin", "HOME=.", "RECEIVER_HEADER_X__ID__KEY_=hush-1"]);
        shell.arg(format!("RECEIVER_URL={}", url("/given"))).args(program).current_dir(app.path(""));
        let before = app.receiver.count("/");
        let said = Process::run(&mut shell).await.success();
        assert_eq!(app.receiver.count("/"), before + 1, "{program:?}: {said}");
        app.receiver.requests("/").pop().unwrap()
    };
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;

    let nasty = "@/none 'a' \"b\" $(touch x) `touch x` $HOME !! %s \\c \\0101\\'\r\n\n\t\0\x03\x04\x1b[201~\x7f\u{202e}주문 완료\n";
    let (scripts, typed) =
        ([["bash", "FILE"], ["dash", "FILE"]], ["python3", "-c", PASTE, "FILE", "bash", "--norc"]);
    for body in [nasty.repeat(8), format!("{nasty}{}", "an order ".repeat(116_000))] {
        browser.open(&fail(&team, &body).await).await;
        let first = app.receiver.requests("/").pop().unwrap();
        browser.click("Request and reply").await;
        browser.assert_shows(&format!("svix-signature: {}", first.header("svix-signature"))).await;
        browser.assert_shows("x-request-id: req-1").await;
        let command = text(&browser.run(COMMAND).await);
        assert!(first.body == body && !command.contains("hush"));
        let shells = scripts.iter().map(|it| &it[..]).chain((body.len() < 1000).then_some(&typed[..]));
        for shell in shells {
            let mut again = run(shell, &command).await;
            again.headers.remove("expect");
            assert!(again.body == body, "{shell:?} sent {:.999}", again.body);
            assert_eq!(
                (&again.method, &again.path, &again.headers),
                (&first.method, &first.path, &first.headers)
            );
        }
    }
    assert!(!app.path("x").exists());

    app.api.patch(&hook.path, json!({"url": url("/in?key=hush-2")})).await.expect(200);
    let delivery = fail(&team, "{}").await;
    let signature = app.receiver.requests("/").pop().unwrap().header("svix-signature").to_owned();
    browser.open(&delivery).await;
    let command = text(&browser.run(COMMAND).await);
    assert_lacks(&command, "hush");
    assert_eq!(run(&scripts[1], &command).await.path, "/given");
    for (role, has_headers) in [("support", true), ("viewer", false)] {
        let shown =
            Guest::with_link(&app, &staff_link(&app, role, json!({})).await).await.read(&delivery).await;
        assert_eq!([shown.contains("req-1"), shown.contains("curl --")], [has_headers; 2], "{role}");
        assert_lacks(&shown, &signature);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_says_what_came_back_in_both_languages() {
    let app = Site::new(Engine::Sqlite).await.with("BRAND", "한빛 Pay").start().await;
    let korean = Answer::reply(
        400,
        &[("content-type", "text/plain; Charset=\"EUC-KR\"")],
        b"\xbc\xad\xb8\xed \xbf\xc0\xb7\xf9",
    );
    let gzip =
        Answer::reply(400, &[("content-encoding", "gzip")], b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb\xcb\x07\0");
    let misnamed = Answer::reply(400, &[("content-type", "text/plain;charset=ISO-8859-1")], "잘못된 요청");
    let cases = [
        (korean, false, ["서명 오류"; 2]),
        (misnamed, false, ["잘못된 요청"; 2]),
        (gzip, false, ["compressed with gzip, so", "gzip 방식으로 압축"]),
        (
            Answer::reply(401, &[], r#"{"error":"invalid_client"}"#),
            true,
            ["(invalid_client). Check the client ID", "(invalid_client) 오류로 응답했습니다. 클라이언트 ID"],
        ),
        (Answer::status(500), true, ["token URL answered 500", "토큰 URL이 500"]),
        (Answer::Hang, true, ["token URL did not answer in time", "토큰 URL이 제한 시간"]),
    ];
    for (index, (language, button)) in [("en", "Send a test"), ("ko", "테스트 전송")].into_iter().enumerate()
    {
        let (team, browser) = (app.team(language).await, Browser::start(&app, language).await);
        browser.enter(&link(&team, "owner").await).await;
        for (answer, is_of_token, words) in &cases {
            let token_url = app.receiver.url("/token");
            let auth =
                json!({"type": "oauth2", "token_url": token_url, "client_id": "a", "client_secret": "hush"});
            let timeout = matches!(answer, Answer::Hang).then_some("1s");
            let hook = team
                .webhook_with("/in", json!({"auth": is_of_token.then_some(auth), "timeout": timeout}))
                .await;
            app.receiver.answer("/", answer.clone());
            browser.open(&hook_page(&team, &hook)).await;
            browser.go(button).await;
            browser.assert_shows(words[index]).await;
        }
    }
    assert!(app.receiver.first("/in").await.header("user-agent").starts_with("%ED%95%9C%EB%B9%9B Pay/"));
}
