//! One table of cases, through HTTP and through SQL.
use super::sqlite::stock_sqlite;
use crate::harness::*;

on_both_engines!(http_keeps_the_rules, sql_keeps_the_rules);

/// One argument of an otherwise plain publish, and whether it is taken.
struct Case(&'static str, String, bool);

fn cases() -> Vec<Case> {
    let nested = |depth, inner| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    let string_of = |bytes: usize| format!("\"{}\"", "é".repeat(bytes / 2 - 1));
    let message = |rest: &str| format!(r#"{{"title":"T","text":"x"{rest}}}"#);
    let mut cases = Vec::new();
    let mut add = |argument, taken: &[&str], refused: &[&str]| {
        cases.extend(taken.iter().map(|value| Case(argument, value.to_string(), true)));
        cases.extend(refused.iter().map(|value| Case(argument, value.to_string(), false)));
    };
    add(
        "event_type",
        &["a", "vm-2.disk_full.V1", "outhook", "outhooks.a", "Outhook.a", &"a".repeat(255)],
        &["", ".a", "a.", "a..b", "a b", "vm.*", "é", "a\n", "a%", "outhook.team.paused", &"a".repeat(256)],
    );
    add(
        "data",
        &[
            r#"{"z":1,"a":9007199254740993,"f":2.50,"e":1e3,"s":"x\u0000y"}"#,
            "{ \"a\" : 1,\n\t\"a\" : -0 }",
            r#"["\ud83d\ude00", "\ud800", "it's", "\\", "\\u0000"]"#,
            "null",
            "1e999999",
            r#""text""#,
            &string_of(1 << 20),
            &nested(128, "1"),
            &nested(128, r#""\"[[[{\\""#),
            &nested(1, &["{}"; 500].join(",")),
        ],
        &[
            "",
            "{",
            "{a:1}",
            "[1,]",
            "'text'",
            "NaN",
            "01",
            "1 2",
            "\"a\nb\"",
            &(string_of((1 << 20) - 2).replacen('é', "éabc", 1)),
            &nested(128, "{}"),
            &nested(100_000, ""),
            // A search for the end of a string that began again at each quote would take hours.
            &format!("{}\"{}", "[".repeat(129), r#"\""#.repeat(500_000)),
        ],
    );
    add("dedupe_key", &["k", "K", " k ", &"키".repeat(255)], &["", &"k".repeat(256)]);
    add("ordering_key", &["k", " k ", &"키".repeat(255)], &["", &"k".repeat(256)]);
    let list = |text: &str, count| json!(vec![text; count]).to_string();
    let no_list =
        ["[]", r#"[""]"#, r#"["a",null]"#, r#"[["a"]]"#, r#""a""#, r#"{"a":"b"}"#, "['a']", r#"["a\u0000"]"#];
    for labels in ["channels", "tags"] {
        add(labels, &[r#"["AZaz09_.:+-"]"#, r#"[ "\u0061", "b" ]"#, &list(&"a".repeat(128), 10)], &no_list);
        add(labels, &[], &[&list("a", 11), &list(&"a".repeat(129), 1)]);
    }
    add("channels", &[], &[r#"["a b"]"#, r#"["é"]"#, r#"["a,b"]"#, r#"["a\",\"b"]"#]);
    add("tags", &[r#"["a, \"b\"", "\\u0000", "NULL"]"#, &list(&"😀".repeat(128), 1)], &[]);
    add(
        "occurred_at",
        &["2020-02-03T04:05:06Z", "2020-02-03T04:05:06.789+09:00", "1969-12-31T23:59:59Z"],
        &["", "later", "2020-13-01T00:00:00Z", "2020-02-30T00:00:00Z", "infinity"],
    );
    add(
        "message",
        &[
            &message(""),
            &message(r#","url":"https://example.com/a","fields":[{"name":"n","value":""}]"#),
            &message(r#","url":null"#),
            r#"{"title":"\\u0000","text":""}"#,
        ],
        &[
            "[]",
            "{",
            r#"{"title":"T"}"#,
            r#"{"title":1,"text":"x"}"#,
            r#"{"title":"a\u0000b","text":"x"}"#,
            &message(r#","colour":"red""#),
            &message(r#","url":"javascript:alert(1)""#),
            &message(r#","url":"https://""#),
            &message(r#","fields":{}"#),
            &message(r#","fields":["n"]"#),
            &message(r#","fields":[{"name":"n"}]"#),
            &message(r#","fields":[{"name":"n","value":2}]"#),
            &message(r#","fields":[{"name":"n","value":"v","short":true}]"#),
            &format!(r#"{{"title":"T","text":{}}}"#, string_of(256 << 10)),
        ],
    );
    // The limit is on the shortest spelling. Python's has spaces and escapes, and jsonb's has spaces.
    let field = r#"{"name": "\ud55c\n\u0001", "value": "\"\\/\ud83c\udf89"}"#;
    let many = format!(r#", "url": "https://a.test", "fields": [{}]"#, [field; 5000].join(", "));
    for (written, counted) in [(&*many, &*many), (r#", "url": null, "fields": [ ]"#, "")] {
        let room = (256 << 10) - serde_json::from_str::<Value>(&message(counted)).unwrap().to_string().len();
        let filled = |bytes| message(written).replacen('T', &"T".repeat(1 + bytes), 1);
        add("message", &[&filled(room)], &[&filled(room + 1)]);
    }
    add(
        "team",
        &[],
        &["", "acme", "ext:", "ext:outhook", "0000000000000000000000", "0000000000000000000001"],
    );
    cases
}

impl Case {
    fn arguments(&self) -> Vec<(&str, &str)> {
        let plain = [("team", "ext:acme"), ("event_type", "plain"), ("data", "{}")];
        plain.into_iter().filter(|(name, _)| *name != self.0).chain([(self.0, &*self.1)]).collect()
    }

    /// As one event of a batch, where the team is in the body too.
    fn http_body(&self) -> String {
        let members = self.arguments().into_iter().map(|(name, value)| match name {
            "data" | "message" | "channels" | "tags" => format!(r#""{name}":{value}"#),
            "team" => format!(r#""team_id":{}"#, json!(value)),
            "event_type" => format!(r#""type":{}"#, json!(value)),
            _ => format!(r#""{name}":{}"#, json!(value)),
        });
        format!(r#"{{"events":[{{{}}}]}}"#, members.collect::<Vec<_>>().join(","))
    }

    fn sqlite_statement(&self) -> (String, Vec<&str>) {
        let (names, values): (Vec<_>, Vec<_>) = self.arguments().into_iter().unzip();
        let marks = vec!["?"; names.len()].join(",");
        (format!("INSERT INTO outhook_publish ({}) VALUES ({marks})", names.join(",")), values)
    }

    fn matches(&self, event: &Value, delivered: &str) -> bool {
        match self.0 {
            "data" => delivered.ends_with(&format!(r#""data":{}}}"#, self.1)),
            "event_type" => event["type"] == self.1,
            "occurred_at" => event[self.0].is_string() && time(&event[self.0]) == self.1.parse().unwrap(),
            "message" => event[self.0]["title"] == serde_json::from_str::<Value>(&self.1).unwrap()["title"],
            "channels" | "tags" => event[self.0] == serde_json::from_str::<Value>(&self.1).unwrap(),
            _ => event[self.0] == self.1,
        }
    }
}

async fn http_keeps_the_rules(engine: Engine) {
    let (app, team) = acme(engine).await;
    let mut errors = Vec::new();
    for case in cases() {
        let reply = app.api.send("POST", "/v1/events/batch", case.http_body()).await;
        assert!(reply.status < 500, "{reply:?}");
        errors.push((reply.status != 202).then_some(reply.body));
    }
    expect_outcomes(&app, &team, &errors).await;
}

async fn sql_keeps_the_rules(engine: Engine) {
    let ((app, team), cases) = (acme(engine).await, cases());
    let mut errors = Vec::new();
    if engine == Engine::Sqlite {
        errors = stock_sqlite(&app, &cases.iter().map(Case::sqlite_statement).collect::<Vec<_>>()).await;
    } else {
        let sql = app.sql().await;
        for case in &cases {
            errors.push(sql.try_publish(&case.arguments()).await.err().map(|error| format!("{error:#}")));
        }
    }
    expect_outcomes(&app, &team, &errors).await;

    // PostgreSQL itself reads a timestamptz, a jsonb or an array, and its error names the type instead of the argument.
    // SQLite's own parser finds some mistakes in JSON.
    let names_its_cause = |case: &Case, error: &str| {
        error.contains(case.0)
            || error == "malformed JSON"
            || engine == Engine::Postgres
                && matches!(case.0, "occurred_at" | "message" | "channels" | "tags")
                && !error.contains("outhook:")
    };
    for (case, error) in cases.iter().zip(errors) {
        assert!(
            error.as_ref().is_none_or(|error| names_its_cause(case, error)),
            "{} {:.80}: {error:?}",
            case.0,
            case.1
        );
    }
}

async fn acme(engine: Engine) -> (App, Team) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    (app, team)
}

async fn expect_outcomes(app: &App, team: &Team, errors: &[Option<String>]) {
    let cases = cases();
    let wrong = cases.iter().zip(errors).filter(|(case, error)| case.2 != error.is_none());
    let wrong: Vec<_> = wrong.map(|(case, error)| format!("{} {:.80}: {error:?}", case.0, case.1)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");

    team.settled().await;
    let mut arrived = Vec::new();
    for request in app.receiver.requests("/hook") {
        let stored = app.api.get(&team.path(&format!("/events/{}", request.header("webhook-id")))).await;
        arrived.push((without_data(&stored.body), request.body));
    }
    let taken: Vec<_> = cases.iter().filter(|case| case.2).collect();
    for case in &taken {
        assert!(arrived.iter().any(|(event, body)| case.matches(event, body)), "{} {:.80}", case.0, case.1);
    }
    assert_eq!((arrived.len(), app.sql().await.count("outhook.published").await), (taken.len(), taken.len()));
}

/// Some of the data above is JSON that `Value` cannot hold.
fn without_data(event: &str) -> Value {
    let members: std::collections::BTreeMap<String, &serde_json::value::RawValue> =
        serde_json::from_str(event).unwrap();
    let members = members.into_iter().filter(|(name, _)| name != "data");
    members.map(|(name, raw)| (name, serde_json::from_str::<Value>(raw.get()).unwrap())).collect()
}
