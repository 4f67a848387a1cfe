//! Revising usage, reporting it for many teams or from a file, and reading it back.
use super::{billed_team, column, start_in_january};
use crate::harness::*;

on_both_engines!(
    a_changed_record_needs_a_higher_revision,
    one_report_serves_many_teams,
    usage_is_listed_newest_first,
    a_file_is_reported_once_however_often_it_is_sent,
);

async fn a_changed_record_needs_a_higher_revision(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let team = billed_team(&app, "acme").await;
    let record = |id, amount| json!({"id": id, "category": "compute", "amount_minor": amount});
    team.report(json!([record("day-2", 1000)])).await.expect(202);
    let report = json!([record("day-3", 2000), record("day-2", 12_000), record("day-2", 1000)]);
    let reply = team.report(report).await.expect(409);
    assert_contains(&text(&reply["error"]["message"]), "day-2");
    assert_eq!([&reply["accepted"], &reply["duplicates"], &reply["refused"][0]["index"]], [1, 1, 1]);
    assert_eq!(team.spend().await["spend_minor"], 1000);

    let revised = |revision, amount, currency| json!({"id": "day-2", "category": "compute", "amount_minor": amount, "revision": revision, "currency": currency});
    let reply = team.report(json!([revised(2, 12_000, "USD"), revised(1, 5, "USD")])).await.expect(202);
    assert_eq!(reply, json!({"accepted": 1, "duplicates": 1}));
    team.report(json!([revised(3, 1, "EUR")])).await.expect(409);
    assert_eq!(team.spend().await["spend_minor"], 12_000);

    app.advance(31 * DAY);
    team.report(json!([revised(3, 50_000, "USD")])).await.expect(202);
    assert_eq!(team.spend().await["spend_minor"], 0);
}

async fn one_report_serves_many_teams(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let teams = [billed_team(&app, "a").await, billed_team(&app, "b").await, billed_team(&app, "c").await];
    let names = [teams[0].id.as_str(), "ext:b", "ext:c", "ext:a"];
    let record = |n: usize, team| json!({"team_id": team, "id": n.to_string(), "category": "traffic", "amount_minor": 28});
    let mut records: Vec<_> = (0..1000).map(|n| record(n, names[n % 4])).collect();
    let report = async |records: &[Value]| app.api.post("/v1/usage", json!({"records": records})).await;

    let unknown = report(&[record(0, "ext:a"), record(0, "ext:nobody")]).await.expect(404);
    assert_eq!(unknown["error"]["field"], "records[1].team_id");
    assert_eq!(report(&records).await.expect(202), json!({"accepted": 1000, "duplicates": 0}));
    records[998]["amount_minor"] = json!(29);
    assert_eq!(report(&records).await.expect(409)["refused"][0]["team_id"], "ext:c");
    assert_eq!(teams[0].alerts(&app).await.len(), 3);
    assert_eq!(teams[2].alerts(&app).await, [[10_000, 50, 5000]]);
}

async fn usage_is_listed_newest_first(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let (team, at) = (billed_team(&app, "acme").await, |day| format!("{year}-01-0{day}T00:00:00Z"));
    let records = [("a", "compute", 3), ("b", "traffic", 2), ("c 한", "compute", 2), ("d", "compute", 1)]
        .map(|(id, category, day)| json!({"id": id, "category": category, "amount_minor": 0.5, "occurred_at": at(day)}));
    team.report(json!(records)).await.expect(202);
    let list = async |query: &str| app.api.list(&team.path(&format!("/billing/usage?{query}"))).await;
    let first = app.api.get(&team.path("/billing/usage?limit=2")).await.expect(200);
    assert_eq!(column(first["items"].as_array().unwrap(), "id"), ["a", "c 한"]);
    let rest = list(&format!("cursor={}", text(&first["next_cursor"]))).await;
    assert_eq!(column(&rest, "id"), ["b", "d"]);
    let listed = json!({"id": "c 한", "category": "compute", "amount_minor": "0.5", "currency": "USD",
        "occurred_at": at(2), "revision": 0});
    assert_eq!(list(&format!("since={}&until={}&category=compute", at(2), at(3))).await, [listed]);
}

async fn a_file_is_reported_once_however_often_it_is_sent(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let (team, file) = (billed_team(&app, "acme").await, app.path("usage"));
    let key = app.api.post("/v1/keys", json!({"name": "billing", "scope": "publish"})).await.expect(201);
    let report = async |content: &str| {
        std::fs::write(&file, content).unwrap();
        let mut command = app.command(&["usage", "report", file.to_str().unwrap()]);
        Process::run(command.env("OUTHOOK_URL", app.api.url("")).env("OUTHOOK_TOKEN", text(&key["token"])))
            .await
    };
    let mut csv = "\u{feff}Export\r\nID;Team;Amount minor;Category;Occurred at;Note\r\n".to_owned();
    csv +=
        &format!("x;nobody;1;compute;;\r\ny;acme;1,5;compute;;\r\nz;acme;1;compute;{}-01-01;\r\n", year + 1);
    csv += "0;acme;2.5;traffic;;\r\n0;acme;9;traffic;;\r\n";
    csv.extend((1..1200).map(|n| format!("{n:0200};ext:acme;2.5;Traffic;{year}-01-01;\r\n")));
    for said in ["1200 accepted, 0 already there, 4 bad", "0 accepted, 1200 already there, 4 bad"] {
        let output = report(&csv).await;
        assert_contains(&output.stdout, said);
        let errors = output.failure();
        for cause in [
            "columns Note",
            "row 3: no such team",
            "row 4: amount_minor",
            "row 5: set occ",
            "row 7: revision 0",
        ] {
            assert_contains(&errors, cause);
        }
    }
    assert_eq!(team.spend().await["spend_minor"], 1000);

    let json = r#"{"id": 7, "rows": [{"team_id": "acme", "id": 0, "category": "traffic", "amount_minor": -7.5, "revision": 1}]}"#;
    assert_contains(&report(json).await.success(), "1 accepted");
    assert_eq!(team.spend().await["spend_minor"], 990);

    let grouped =
        report("team;id;category;amount_minor;revision\nacme;a;compute;12.000;\nacme;b;compute;10;1.0").await;
    assert_contains(&grouped.failure(), "row 2: amount_minor: the point in 12.000 may mark thousands");
    let dated = report("team,id,category,amount_minor,Usage date\nacme,c,compute,500,2020-01-01").await;
    assert_contains(&dated.failure(), "give the column Usage date that name");
    assert_eq!(team.spend().await["spend_minor"], 1000);
}
