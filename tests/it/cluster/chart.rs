//! The Helm chart, and the binary in the environment that it renders.
use crate::harness::*;
use std::process::Command;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/helm");
const VALUES: &str = "image.repository=registry.test/outhook,publicUrl=https://app.test/hooks,\
                      settings.PARTITIONS=2,settings.SVIX_API=true,settings.BRAND=Acme: \"A\"";

async fn helm(arguments: &[&str]) -> Output {
    Process::run(Command::new("helm").args(arguments).args([CHART, "--set", VALUES])).await
}

async fn rendered(kind: &str, arguments: &[&str]) -> Option<Value> {
    let output = helm(&[&["template"], arguments].concat()).await.success();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&output).unwrap();
    objects.into_iter().find(|object| object["kind"] == kind)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Helm, which Debian lacks: run scripts/test-chart"]
async fn the_chart_starts_a_server_that_answers_its_probes_and_its_monitor() {
    helm(&["lint", "--strict"]).await.success();
    assert_eq!(rendered("Secret", &[]).await.or(rendered("ServiceMonitor", &[]).await), None);
    let pod = rendered("Deployment", &[]).await.unwrap()["spec"]["template"].take();
    let budget = rendered("PodDisruptionBudget", &[]).await.unwrap();
    assert_eq!(budget["spec"]["selector"]["matchLabels"], pod["metadata"]["labels"]);
    assert_eq!(rendered("Service", &[]).await.unwrap()["spec"]["selector"], pod["metadata"]["labels"]);

    let (site, container) = (Site::new(Engine::Postgres).await, &pod["spec"]["containers"][0]);
    let secret = json!({"database-url": site.database.url, "secret-key": SECRET_KEY, "operator-token": OPERATOR_TOKEN});
    let mut command = site.command(&[&text(&container["args"][0])]);
    command.env_clear();
    for variable in container["env"].as_array().unwrap() {
        let key = variable["valueFrom"]["secretKeyRef"]["key"].as_str();
        let value = text(key.map_or(&variable["value"], |key| &secret[key]));
        command.env(text(&variable["name"]), value.replace("0.0.0.0", &own_loopback_address().to_string()));
    }
    let server = Server::listening(Process::spawn(&mut command)).await;
    assert_eq!(container["ports"][0]["containerPort"], server.api.address().port());
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        let (path, kubelet) = (text(&container[probe]["httpGet"]["path"]), server.api.anonymous());
        until(probe, async || kubelet.get(&path).await.status == 200).await;
    }
    let monitor = rendered("ServiceMonitor", &["--set", "serviceMonitor.enabled=true"]).await.unwrap();
    let metrics = server.api.get(&text(&monitor["spec"]["endpoints"][0]["path"])).await;
    assert_contains(&metrics.body, "outhook_leaders");
    assert_eq!(server.api.get("/api/v1/app").await.status, 200);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Helm, which Debian lacks: run scripts/test-chart"]
async fn the_chart_renders_each_value_as_it_was_written_or_refuses_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let render = async |values: &str, set: &str| {
        std::fs::write(&file, values).unwrap();
        let required = format!("image.repository=outhook,publicUrl=https://app.test,{set}");
        let arguments = ["template", CHART, "--set", &required, "--values"];
        Process::run(Command::new("helm").args(arguments).arg(file.path())).await
    };
    let mut wrong = Vec::new();
    for (values, set, rendered) in [
        ("image: {tag: '1.10'}", "", r#""outhook:1.10""#),
        ("", "image.tag=4817263", r#""outhook:4817263""#),
        ("serviceAccountName: outhook", "", r#"serviceAccountName: "outhook""#),
        ("settings: {RETRY_STEPS: [1s, 5s]}", "", r#"STEPS, value: "1s,5s""#),
        ("settings: {MAX_DESTINATIONS: 1000000}", "", r#"DESTINATIONS, value: "1000000""#),
        ("settings: {SVIX_API: false}", "", r#"API, value: "false""#),
        ("secrets: {OPERATOR_TOKEN: null}\nreplicas: 0", "", "replicas: 0"),
    ] {
        wrong.extend((!render(values, set).await.stdout.contains(rendered)).then_some(values));
    }
    for (values, named) in [
        ("image: {tag: 4817263}", "tag"),
        ("image: {tag: 1.10}", "tag"),
        ("image: {tag: 1.0}", "tag"),
        ("image: {pullSecrets: [registry]}", "pullSecrets"),
        ("replicas: 1.5", "replicas"),
        ("replicaCount: 3", "replicaCount"),
        ("settings: {BRAND: 007}", "BRAND"),
        ("settings: {HEADER_PREFIX: NO}", "HEADER_PREFIX"),
        ("settings: {LEASE: 1.10}", "LEASE"),
        ("settings: {CONNECT_TO: {a: b}}", "CONNECT_TO"),
        ("settings: {OUTHOOK_LOG: debug}", "OUTHOOK_LOG"),
        ("secrets: {PROXY_URL: 'http://proxy.test'}", "PROXY_URL"),
        ("extraEnv: [{name: A, value: 1}]", "extraEnv"),
        ("volumes: {name: a}", "volumes"),
        ("volumeMounts: [a]", "volumeMounts"),
        ("tolerations: [{key: a, value: true}]", "tolerations"),
        ("resources: {limit: {memory: 1Gi}}", "limit"),
        ("podAnnotations: {port: 8040}", "podAnnotations"),
        ("nodeSelector: {spot: true}", "nodeSelector"),
        ("serviceMonitor: {enabled: 'false'}", "enabled"),
        ("serviceMonitor: {labels: {release: 1.10}}", "labels"),
    ] {
        let output = render(values, "").await;
        wrong.extend((output.code == Some(0) || !output.stderr.contains(named)).then_some(values));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
