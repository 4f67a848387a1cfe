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
