//! What version 2 kept in the clear is gone before the first request is served.
use super::assert_nowhere;
use crate::fixtures;
use crate::harness::*;

on_both_engines!(the_upgrade_seals_scripts_and_conceals_queries);

async fn the_upgrade_seals_scripts_and_conceals_queries(engine: Engine) {
    let site = fixtures::restored(engine, 2).await;
    let sql = site.sql().await;
    if engine == Engine::Sqlite {
        // Or the next statements would leave copies in free space, which no upgrade reaches.
        sql.execute("PRAGMA secure_delete = ON").await;
    }
    let [to, with_key] = ["fixture.receiver.test/", "fixture.receiver.test/?token=url-key&at="];
    sql.execute(&format!(
        "UPDATE outhook.audit SET changes = replace(changes, '{to}', '{with_key}');
        UPDATE outhook.events SET data = replace(data, '{to}', '{with_key}'), message = replace(message, '{to}', '{with_key}');
        UPDATE outhook.destinations SET disabled_transformation = '// off-key' WHERE transformation IS NULL AND kind = 'webhook';
        UPDATE outhook.transformed_requests SET body = {}",
        if engine == Engine::Sqlite { "CAST('body-key' AS BLOB)" } else { "'body-key'" }
    ))
    .await;
    let before = site.sql().await.all_rows().await;
    for table in ["audit", "events"] {
        assert!(before.lines().any(|row| row.contains(&format!("{table}: ")) && row.contains("url-key")));
    }
    let scripted = sql
        .rows("SELECT team_id, id FROM outhook.destinations WHERE transformation IS NOT NULL")
        .await
        .concat();

    let app = site.start().await;
    let keys = ["url-key", "off-key", "body-key", "function handler"];
    assert_nowhere(&app.sql().await.all_rows().await, &keys);
    if engine == Engine::Sqlite {
        // Closing these files here would drop the locks of this process's own connection.
        let files = ["outhook.db", "outhook.db-wal"].map(|name| app.path(name));
        let read = std::process::Command::new("cat").args(files).output().unwrap();
        assert!(read.status.success());
        let bytes = String::from_utf8_lossy(&read.stdout);
        assert_eq!(keys.into_iter().find(|key| bytes.contains(key)), None);
    }
    let hook = app.api.get(&format!("/v1/teams/{}/webhooks/{}", scripted[0], scripted[1])).await;
    assert_contains(&text(&hook.expect(200)["transformation"]), "function handler");
    let alert = app.api.list("/v1/teams/ext:outhook/events?type=outhook.delivery.failed").await.remove(0);
    assert_eq!(alert["data"]["webhook_url"], "https://fixture.receiver.test/?…");
}
