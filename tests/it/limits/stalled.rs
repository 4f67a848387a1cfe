use super::{MIB, Raw, beside_normal_traffic, in_time};
use crate::harness::*;
use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};

/// One test for all kinds and one engine, because each takes as long as the server's timeout.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn slow_and_idle_clients_are_dropped() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    beside_normal_traffic(Engine::Sqlite, async |team| {
        tokio::join!(
            thousands_that_say_nothing(team),
            idle_after_a_request(team),
            a_head_that_trickles(team),
            a_body_that_trickles(team),
            large_bodies_that_stop_short(team),
            a_client_that_never_reads(team),
        );
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn stalled_console_forms_leave_room_for_the_api() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let mut forms = Vec::new();
    for _ in 0..100 {
        forms.push(Raw::post(&team, "/console/sign-in", "content-length: 262144").await);
    }
    // Once one is refused, the others hold all the room that forms have.
    let mut replies: FuturesUnordered<_> = forms.into_iter().map(Raw::closed_with).collect();
    replies.next().await;
    let padded = format!(r#"{{"name": "Large"}}{}"#, " ".repeat(100_000));
    app.api.send("POST", "/v1/teams", padded).await.expect(201);
}

async fn thousands_that_say_nothing(team: &Team) {
    let mut connections = Vec::new();
    for _ in 0..3_000 {
        connections.push(Raw::connect(team).await);
    }
    for connection in connections {
        assert!(matches!(connection.closed_with().await, None | Some(408)));
    }
}

async fn idle_after_a_request(team: &Team) {
    let mut connection = Raw::connect(team).await;
    connection.send(b"GET /healthz HTTP/1.1\r\nhost: outhook\r\n\r\n").await;
    assert_eq!(connection.closed_with().await, Some(200));
}

async fn a_head_that_trickles(team: &Team) {
    let mut connection = Raw::connect(team).await;
    connection.send(b"GET /healthz HTTP/1.1\r\nslow: ").await;
    trickle(&mut connection).await;
    assert!(matches!(connection.closed_with().await, None | Some(408)));
}

async fn a_body_that_trickles(team: &Team) {
    // Not an event, since the large bodies beside it may have taken all the room that events have.
    let mut connection = Raw::post(team, &team.path("/webhooks"), "content-length: 100000").await;
    trickle(&mut connection).await;
    assert_eq!(connection.closed_with().await, Some(408));
}

async fn trickle(connection: &mut Raw) {
    let byte_by_byte = async {
        while connection.send(b" ").await {
            tokio::time::sleep(SECOND / 2).await;
        }
    };
    in_time("the server to drop a trickle", byte_by_byte).await;
}

/// Together they are larger than the memory cap.
async fn large_bodies_that_stop_short(team: &Team) {
    let most_of_it = vec![b' '; 7 * MIB];
    let upload = async |_| {
        let framing = format!("content-length: {}", 8 * MIB);
        let mut connection = Raw::post(team, "/v1/events/batch", &framing).await;
        connection.send(&most_of_it).await;
        let status = connection.closed_with().await;
        assert!(matches!(status, Some(408 | 429 | 503)), "{status:?}");
    };
    join_all((0..64).map(upload)).await;
}

async fn a_client_that_never_reads(team: &Team) {
    let mut connection = Raw::connect(team).await;
    let ask_again_and_again =
        async { while connection.send(b"GET /openapi.json HTTP/1.1\r\nhost: outhook\r\n\r\n").await {} };
    in_time("the server to drop a client that never reads", ask_again_and_again).await;
}
