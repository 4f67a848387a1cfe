//! JSON on the command line, as editors and shells leave it.
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn json_may_have_a_byte_order_mark_and_a_mistake_in_it_is_explained() {
    let site = Site::new(Engine::Sqlite).await.with("TOKEN", OPERATOR_TOKEN).with("TRANSFORMATIONS", "true");
    let mut app = site.start().await;
    let url = app.api.url("");
    app.set("URL", &url);
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"format": "svix"})).await;
    let file = app.path("input").display().to_string();
    let pipe = async |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        let input = std::fs::File::open(&file).unwrap();
        Process::spawn(app.command(&["publish", "ext:acme", "a", "-"]).stdin(input)).wait().await
    };
    for data in [r#"{"a": "é🎉"}"#.into(), format!("\"{}\"", "a".repeat((1 << 20) - 2))] {
        let marked = format!("\u{feff}{data}\r\n");
        for bytes in [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes()] {
            pipe(&bytes).await.success();
            team.settled().await;
            assert!(app.receiver.requests("/hook").pop().unwrap().body == data);
        }
    }
    for (bytes, fault) in [
        (&b"\n"[..], "it is empty"),
        (b"\"\xe9\"", "save it as UTF-8"),
        (b"{\"a\": [1", "before a quote or a bracket is closed"),
        (b"{\n'a': 1}", "a name is not in double quotes (line 2, column 1)"),
        (b"paid", "text is not in double quotes"),
        (b"[1 2]", "a comma or a closing bracket is missing"),
        (b"{}\n{}", "more follows the first value"),
        (br#""C:\Users""#, "a backslash"),
        (b"\"a\nb\"", "a line break"),
        (&[b'1'; 3 << 20], "within 1 MiB"),
    ] {
        let error = pipe(bytes).await.failure();
        assert!(error.contains("standard input") && error.contains(fault), "{error}");
    }

    for (command, input) in [
        (&["publish", "ext:acme", "a"][..], "DATA"),
        (&["event-types", "put", "a", "Text", "--example"], "--example"),
        (&["event-types", "put", "a", "Text", "--schema"], "--schema"),
        (&["webhooks", "preview", "ext:acme", &hook.id, "--type", "a", "--data"], "--data"),
    ] {
        app.run(&[command, &["\u{feff}{}"]].concat()).await.success();
        let error = app.run(&[command, &["{a:1}"]].concat()).await.failure();
        assert!(error.contains(input) && error.contains("a name is not in double quotes"), "{error}");
    }
    std::fs::write(&file, "\u{feff}{a:1}").unwrap();
    for command in [["usage", "report"], ["import", "event-types"], ["import", "spend-webhooks"]] {
        let error = app.run(&[&command[..], &[&file]].concat()).await.failure();
        assert!(error.contains(&file) && error.contains("a name is not in double quotes"), "{error}");
    }
    std::fs::write(&file, r#"{"webhooks": {"cut": {"post": {"summary": "Party \ud83c"}}}}"#).unwrap();
    app.run(&["import", "event-types", &file]).await.success();
    assert_eq!(app.api.get("/v1/event-types/cut").await.expect(200)["description"], "Party \u{fffd}");
}
