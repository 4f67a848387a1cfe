//! The processes that run scripts: what they hold, and whom their troubles reach.
use super::{first_attempt, scripted, start};
use crate::harness::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_script_sees_what_another_left_behind() {
    let (app, team) = start(Engine::Sqlite).await;
    let look_and_litter = "webhook.payload = [
            typeof left, typeof ({}).left, typeof handler.left, String(JSON.parse).includes('native'),
            ...['std', 'os', 'require', 'process', 'fetch', 'setTimeout'].filter(name => name in globalThis),
        ];
        globalThis.left = Object.prototype.left = handler.left = 1; JSON.parse = () => 1";
    let other = app.team("other").await;
    scripted(&team, "/hook", look_and_litter).await;
    scripted(&other, "/hook", look_and_litter).await;
    for team in [&team, &team, &other] {
        let body = &first_attempt(team, "{}").await["request"]["body"];
        assert_eq!(body, r#"["undefined","undefined","undefined",true]"#);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_flood_of_endless_scripts_holds_up_no_other_team() {
    let (app, team) = start(Engine::Sqlite).await;
    scripted(&team, "/hook", "webhook.payload.seen = true").await;
    let flooder = app.team("flooder").await;
    for _ in 0..10 {
        scripted(&flooder, "/never", "for (;;);").await;
    }
    flooder.publish_many(100).await;
    let sql = app.sql().await;
    let endless = async || sql.count("outhook.attempts WHERE error_code = 'transformation_cpu'").await;
    until("the flood to begin", async || endless().await > 0).await;

    team.publish_many(200).await;
    team.settled().await;
    // In the order of arrival, the quick scripts would have ended after all 1,000 endless ones.
    let ran = endless().await;
    assert!(ran < 500, "{ran} endless scripts ran meanwhile");
    assert!(team.deliveries("").await.iter().all(|it| it["status"] == "delivered" && it["attempts"] == 1));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn jobs_that_share_a_turn_keep_their_own_results_and_faults() {
    let (app, team) = start(Engine::Sqlite).await;
    let mut paths = Vec::new();
    for number in 0..10 {
        let endless = if number == 5 { "for (;;);" } else { "" };
        let statements = format!("{endless} webhook.payload = [{number}, typeof left]; globalThis.left = 1");
        paths.push(scripted(&team, "/hook", &statements).await.path);
    }
    team.publish_many(6).await;
    let sql = app.sql().await;
    until("an attempt at each", async || sql.count("outhook.attempts").await == 60).await;
    assert_eq!(sql.count("outhook.attempts WHERE error_code = 'transformation_cpu'").await, 6);
    assert_eq!(sql.count("outhook.attempts WHERE error_code IS NULL").await, 54);
    for delivery in team.deliveries("status=delivered").await {
        let number = paths.iter().position(|path| path.ends_with(&text(&delivery["webhook_id"]))).unwrap();
        assert_eq!(
            team.attempts(&delivery).await[0]["request"]["body"],
            format!(r#"[{number},"undefined"]"#)
        );
    }
}

#[cfg(target_os = "linux")]
mod on_linux {
    use super::*;
    use rustix::process::{Pid, Signal, kill_process};
    use std::fs;

    /// The server's own live children.
    fn children(app: &App) -> Vec<i32> {
        let parent = format!("\nPPid:\t{}\n", app.server.id());
        let ids =
            fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        ids.filter(|id| status(*id).contains(&parent) && !status(*id).contains("zombie")).collect()
    }

    fn status(id: i32) -> String {
        fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default()
    }

    fn signal(id: i32, signal: Signal) {
        kill_process(Pid::from_raw(id).unwrap(), signal).unwrap();
    }

    /// A child whose job was slow is not kept, and on a busy machine a first job can be.
    async fn idle_child(app: &App, team: &Team) -> i32 {
        eventually("an idle child", async || {
            assert_eq!(first_attempt(team, "{}").await["error"], Value::Null);
            <[i32; 1]>::try_from(children(app)).ok().map(|[id]| id)
        })
        .await
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn a_child_holds_nothing_and_ends_with_the_server() {
        let (mut app, team) = start(Engine::Sqlite).await;
        app.server.terminate().await;
        let mut with_a_descriptor =
            app.command_under(&["/bin/sh", "-c", r#"exec "$@" 5<ca.pem"#, "sh"], &["serve"]);
        app.server = Server::listening(Process::spawn(&mut with_a_descriptor)).await;
        app.api.move_to(app.server.api.address());
        scripted(&team, "/hook", "").await;
        let child = idle_child(&app, &team).await;

        assert_eq!(fs::read(format!("/proc/{child}/environ")).unwrap(), b"");
        let descriptors =
            fs::read_dir(format!("/proc/{child}/fd")).unwrap().map(|it| it.unwrap().file_name());
        assert_eq!(sorted(descriptors), ["0", "1", "2"]);
        assert_contains(&status(child), "Seccomp:\t2");
        app.server.kill();
        until("the child to end", async || status(child).is_empty() || status(child).contains("zombie"))
            .await;
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn a_killed_child_fails_at_most_the_attempt_that_it_was_running() {
        let (app, team) = start(Engine::Sqlite).await;
        scripted(&team, "/hook", "").await;
        signal(idle_child(&app, &team).await, Signal::KILL);
        until("its end", async || children(&app).is_empty()).await;

        let child = idle_child(&app, &team).await;
        signal(child, Signal::STOP);
        until("it to stop", async || status(child).contains("stopped")).await;
        let event = team.publish("order.paid", json!({})).await;
        until("its job", async || {
            rustix::io::ioctl_fionread(fs::File::open(format!("/proc/{child}/fd/0")).unwrap()).unwrap() > 0
        })
        .await;
        signal(child, Signal::KILL);
        assert_eq!(
            team.delivery_with(&event, "attempts", 1).await["last_error_code"],
            "transformation_crashed"
        );
        app.advance(2 * MINUTE);
        assert_eq!(team.delivery_with(&event, "status", "delivered").await["attempts"], 2);
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn eighty_teams_keep_a_child_each() {
        let (app, _) = start(Engine::Sqlite).await;
        let mut teams = Vec::new();
        for number in 0..80 {
            teams.push(app.team(&format!("team-{number}")).await);
            scripted(&teams[number], "/hook", "").await;
        }
        // A child whose job was slow is not kept.
        for team in teams.iter().cycle().take(400) {
            if children(&app).len() >= 80 {
                return;
            }
            team.publish("order.paid", json!({})).await;
            team.settled().await;
        }
        panic!("{} children are kept", children(&app).len());
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn teams_never_share_a_child() {
        let (app, team) = start(Engine::Sqlite).await;
        scripted(&team, "/hook", "").await;
        let child = idle_child(&app, &team).await;
        signal(child, Signal::STOP);
        let other = app.team("other").await;
        scripted(&other, "/hook", "").await;
        assert_eq!(first_attempt(&other, "{}").await["error"], Value::Null);
        signal(child, Signal::CONT);
    }
}
