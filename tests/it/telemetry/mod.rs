//! Traces and metrics, as a collector built on OpenTelemetry's own packages reads them.
use crate::harness::*;
use std::process::Command;

on_both_engines!(a_publish_and_its_attempts_join_the_applications_trace);

pub struct Collector {
    pub process: Process,
    pub url: String,
}

impl Collector {
    pub async fn start() -> Self {
        let mut process = Process::spawn(Command::new("python3").arg("tests/it/telemetry/collector.py"));
        Self { url: process.line_after("Listening on ").await, process }
    }

    pub fn items(&self, field: &str, value: &str) -> Vec<Value> {
        let output = self.process.stdout();
        let items = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        items.filter(|item| item[field] == value).collect()
    }

    async fn traceparent_of_an_application(&self) -> String {
        Process::run(Command::new("python3").args(["tests/it/telemetry/application.py", &self.url]))
            .await
            .success()
    }
}

pub async fn serve(site: &Site, variables: &[(&str, &str)]) -> Server {
    let promptly = [("OTEL_BSP_SCHEDULE_DELAY", "50"), ("OTEL_METRIC_EXPORT_INTERVAL", "200")];
    Server::listening(Process::spawn(site.command(&["serve"]).envs(promptly).envs(variables.to_vec()))).await
}

async fn a_publish_and_its_attempts_join_the_applications_trace(engine: Engine) {
    let (site, collector) = (Site::new(engine).await.with("LOG_FORMAT", "json"), Collector::start().await);
    let variables =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url), ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=7")];
    let server = serve(&site, &variables).await;
    for way in ["http", "sql"] {
        let (team, path) = (Team::create(&server.api, &site.receiver, way).await, format!("/{way}"));
        let hook = team.webhook(&path).await;
        site.receiver.answer_in_turn(&path, [500, 200].map(Answer::status));
        let traceparent = collector.traceparent_of_an_application().await;
        if way == "http" {
            team.through(&server.api.with_header("traceparent", &traceparent)).publish("a", json!({})).await;
        } else {
            let arguments =
                [("team", "ext:sql"), ("event_type", "a"), ("data", "{}"), ("traceparent", &traceparent)];
            site.sql().await.try_publish(&arguments).await.unwrap();
        }
        let request = site.receiver.first(&path).await;
        let (event, trace) = (request.header("webhook-id"), &traceparent[3..35]);
        assert!(!format!("{request:?}").contains(trace));
        let delivery = team.delivery_with(event, "attempts", 1).await;
        server.api.post(&team.path(&format!("/deliveries/{}/retry", text(&delivery["id"]))), json!({})).await;

        until("four spans", async || collector.items("trace", trace).len() >= 4).await;
        let [application, publish, failed, delivered] = &collector.items("trace", trace)[..] else {
            panic!()
        };
        assert_eq!([&application["span"], &publish["span"]], ["checkout", "outhook publish"]);
        assert_eq!((&publish["parent"], &publish["service.name"]), (&application["id"], &json!("outhook")));
        let line = server.logs().lines().find(|line| line.contains(trace)).unwrap().parse::<Value>().unwrap();
        let names = [
            ("team", &*team.id),
            ("event", event),
            ("delivery", &text(&delivery["id"])),
            ("destination", &hook.id),
        ];
        for (attempt, status) in [(failed, 500), (delivered, 200)] {
            assert_eq!((&attempt["parent"], &attempt["key"]), (&publish["id"], &json!("7")));
            assert_eq!(
                (&attempt["http.response.status_code"], attempt["error"] == ""),
                (&json!(status), status == 200)
            );
            for (name, id) in names {
                assert_eq!([&attempt[format!("outhook.{name}.id")], &line[name]], [id; 2]);
            }
        }
    }
    for (name, value) in [("events_published", 2), ("attempt_duration_seconds", 4), ("leaders", 1)] {
        let latest = || collector.items("metric", &format!("outhook_{name}")).pop()?["value"].as_f64();
        until(name, async || latest() == Some(value.into())).await;
    }
    assert_contains(&server.api.get("/metrics").await.body, "outhook_events_published_total 2");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_trace_is_made_or_dropped_as_the_traceparent_says() {
    let (site, collector) = (Site::new(Engine::Sqlite).await, Collector::start().await);
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url), ("OTEL_BSP_SCHEDULE_DELAY", "600000")];
    let mut server = serve(&site, &variables).await;
    let team = Team::create(&server.api, &site.receiver, "acme").await;
    team.webhook("/hook").await;
    let under = |traceparent| team.through(&server.api.with_header("traceparent", traceparent));
    let unsampled =
        under("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00").publish("a", json!({})).await;
    let malformed = under("nonsense").publish("a", json!({})).await;
    team.settled().await;
    server.terminate().await.success();

    until("the last export", async || collector.items("outhook.event.id", &malformed).len() == 2).await;
    let spans = collector.items("outhook.event.id", &malformed);
    assert_eq!((&spans[0]["parent"], &spans[0]["trace"]), (&json!(""), &spans[1]["trace"]));
    assert_eq!(collector.items("outhook.event.id", &unsampled), [Value::Null; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_collector_that_hangs_or_cannot_be_spoken_to_stops_nothing() {
    let site = Site::new(Engine::Sqlite).await;
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    for protocol in ["http/protobuf", "grpc"] {
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &*url),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "600000"),
            ("OTEL_BSP_MAX_QUEUE_SIZE", "8"),
        ];
        let mut server = serve(&site, &variables).await;
        let team = Team::create(&server.api, &site.receiver, &protocol[..4]).await;
        team.webhook("/hook").await;
        team.publish_many(100).await;
        team.settled().await;
        assert_eq!(server.logs().contains("to http/protobuf"), protocol == "grpc");
        server.terminate().await.success();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn variables_mean_what_the_specification_says() {
    let site = Site::new(Engine::Sqlite).await;
    let mut wrong = Vec::new();
    for (variables, expected) in [
        (
            "RESOURCE_ATTRIBUTES=team=Payments%2C%20EU,a%3Db=%C3%A9+1",
            json!({"team": "Payments, EU", "a=b": "é+1"}),
        ),
        ("RESOURCE_ATTRIBUTES=peer.service.name=shop", json!({"service.name": "outhook"})),
        ("RESOURCE_ATTRIBUTES=service.name=a%20b SERVICE_NAME=", json!({"service.name": "a b"})),
        ("RESOURCE_ATTRIBUTES=service.name=a SERVICE_NAME=b%20", json!({"service.name": "b%20"})),
        ("EXPORTER_OTLP_COMPRESSION=gzip", json!({"encoding": "gzip"})),
        (
            "EXPORTER_OTLP_COMPRESSION=zstd EXPORTER_OTLP_HEADERS=x-key=a%20b",
            json!({"encoding": null, "key": "a b"}),
        ),
        ("EXPORTER_OTLP_TIMEOUT=0 METRICS_EXPORTER=OTLP EXPORTER_OTLP_PROTOCOL=HTTP/protobuf", json!({})),
    ] {
        let collector = Collector::start().await;
        let named: Vec<_> = variables.split(' ').map(|variable| format!("OTEL_{variable}")).collect();
        let mut given: Vec<_> = named.iter().map(|variable| variable.split_once('=').unwrap()).collect();
        given.push(("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url));
        let server = serve(&site, &given).await;
        Team::create(&server.api, &site.receiver, &hex::encode(variables))
            .await
            .publish("a", json!({}))
            .await;
        for (field, name) in [("span", "outhook publish"), ("metric", "outhook_leaders")] {
            until(&format!("{variables}, after {wrong:?}"), async || {
                !collector.items(field, name).is_empty()
            })
            .await;
            let item = collector.items(field, name).remove(0);
            if expected.as_object().unwrap().iter().any(|(key, value)| item[key] != *value) {
                wrong.push((variables, field));
            }
        }
        assert_eq!(server.logs().contains("COMPRESSION to gzip or none"), variables.contains("zstd"));
    }
    assert_eq!(wrong, []);
}
