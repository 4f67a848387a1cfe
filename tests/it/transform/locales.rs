//! A script's text: locale methods, which agree with Node.js or throw, and emoji that it cuts in half.
use super::{first_attempt, preview, script, scripted, start};
use crate::harness::*;
use std::process::Command;

const DATE: &str = "const date = new Date('2026-03-05T04:07:09Z')";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_locale_method_follows_its_arguments_or_throws() {
    let (_app, team) = start(Engine::Sqlite).await;
    let hook = scripted(&team, "/hook", "").await;
    let evaluate = async |expression: &str| {
        let script = script(&format!("{DATE}; webhook.payload = [{expression}]"));
        preview(&team, &hook, json!({"transformation": script})).await.expect(200)
    };
    let mut wrong = Vec::new();
    for expression in [
        "date.toLocaleDateString('en-US'), date.toLocaleTimeString(['en'], {timeZone: 'UTC'})",
        "date.toLocaleString('en-US'), new Date(0).toLocaleString('en-US'), new Date(NaN).toLocaleString('en')",
        "['b', 'A', 'a', 'B', 'aB', 'Ab', 'a b', 'a10', 'a2', '', '각', '가나', '가a'].sort((a, b) => a.localeCompare(b))",
        "'z Émile è e é ê Eva Zoë Søren Sp So Straße Strasse Łódź Ma я Б ω'.split(' ').sort((a, b) => a.localeCompare(b))",
        "Array.from({length: 95}, (_, i) => String.fromCharCode(32 + i)).sort((a, b) => a.localeCompare(b, 'en'))",
        "'Iß'.toLocaleUpperCase('de-DE'), 'I'.toLocaleLowerCase(), (7).toLocaleString(), [1, 2n].toLocaleString()",
    ] {
        let program = format!("{DATE}; console.log(JSON.stringify([{expression}]))");
        let mut node = Command::new("node");
        let expected =
            Process::run(node.args(["-e", &program]).env("TZ", "UTC").env("LC_ALL", "en_US")).await;
        // Some releases of ICU put a narrow space before AM.
        let expected = expected.success().trim().replace('\u{202f}', " ");
        wrong.extend((evaluate(expression).await["request"]["body"] != expected).then_some(expression));
    }
    for expression in [
        "date.toLocaleDateString('en-GB')",
        "date.toLocaleDateString('en-US', {month: 'long'})",
        "date.toLocaleTimeString(undefined, {timeZone: 'Asia/Seoul'})",
        "date.toLocaleString(['de', 'en'])",
        "(1234.5).toLocaleString('de-DE')",
        "(1234.5).toLocaleString(undefined, {style: 'currency', currency: 'EUR'})",
        "1234n.toLocaleString('de')",
        "[date].toLocaleString('en-GB')",
        "new Float64Array(1).toLocaleString('de')",
        "'I'.toLocaleLowerCase('tr-TR')",
        "'i'.toLocaleUpperCase(['az'])",
        "'ch'.localeCompare('d', 'cs')",
        "'a2'.localeCompare('a10', undefined, {numeric: true})",
    ] {
        let error = evaluate(expression).await["error"].to_string();
        wrong.extend(
            (!error.contains("at line 2") || !error.contains("no locale data")).then_some(expression),
        );
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn half_an_emoji_from_a_script_is_a_replacement_character() {
    let (app, team) = start(Engine::Sqlite).await;
    let statements = "const cut = '힣🎉'.slice(0, 2);
        if (webhook.payload === 1) webhook.rawPayload = cut;
        if (webhook.payload === 2) webhook.payload = {[cut]: cut};
        if (webhook.payload === 3) throw new Error(cut);
        webhook.url += '/' + cut";
    scripted(&team, "/hook", statements).await;
    assert_eq!(first_attempt(&team, "1").await["error"], Value::Null);
    assert_eq!(app.receiver.first("/hook/%ED%9E%A3%EF%BF%BD").await.body, "힣\u{fffd}");
    assert_eq!(first_attempt(&team, "2").await["request"]["body"], r#"{"힣\ufffd":"힣\ufffd"}"#);
    assert_contains(&text(&first_attempt(&team, "3").await["error"]), "Error: 힣\u{fffd}");
}
