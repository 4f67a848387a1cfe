//! The Helm chart before a real API server, and the binary in the environment that it renders.
use crate::harness::*;
use std::process::Command;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/helm");
const VALUES: &str = "image.repository=registry.test/outhook,publicUrl=https://app.test/hooks,\
                      settings.PARTITIONS=2,settings.SVIX_API=true,settings.BRAND=Acme: \"A\"";
const WEB_IDENTITY: &str = "volumeMounts: [{name: aws, mountPath: /aws}]
volumes: [{name: aws, projected: {sources: [{serviceAccountToken: {audience: sts.amazonaws.com, path: token}}]}}]";

async fn helm(arguments: &[&str]) -> Output {
    Process::run(Command::new("helm").args(arguments).args([CHART, "--set", VALUES])).await
}

async fn rendered(kind: &str, arguments: &[&str]) -> Option<Value> {
    let output = helm(&[&["template"], arguments].concat()).await.success();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&output).unwrap();
    objects.into_iter().find(|object| object["kind"] == kind)
}

/// What the API server holds against the objects in a namespace that enforces `restricted`.
async fn objections(objects: &[Value]) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
    let apply = ["apply", "--server-side", "--dry-run=server", "--warnings-as-errors", "--filename"];
    let output = Process::run(kubectl().args(apply).arg(file.path())).await;
    (output.code != Some(0)).then_some(output.stderr)
}

fn kubectl() -> Command {
    // Never the cluster of whoever runs the tests.
    let config = std::env::var_os("OUTHOOK_TEST_KUBECONFIG").expect("run scripts/test-chart");
    let mut command = Command::new("kubectl");
    command.arg("--kubeconfig").arg(config);
    command
}

/// The chart's objects, and last a Pod from the Deployment's template, since a profile is enforced on Pods only.
fn with_a_pod(rendered: &str) -> Vec<Value> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(rendered).unwrap();
    let deployment = objects.iter().find(|object| object["kind"] == "Deployment").unwrap();
    let mut pod = deployment["spec"]["template"].clone();
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = (json!("v1"), json!("Pod"), json!("outhook"));
    objects.push(pod);
    objects
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Helm and Kubernetes, which Debian lacks: run scripts/test-chart"]
async fn the_chart_passes_the_restricted_profile_under_any_name_and_a_looser_pod_does_not() {
    for release in ["outhook", "1st", "hooks.eu", &"9".repeat(53)] {
        let objects = with_a_pod(&helm(&["template", release]).await.success());
        assert_eq!(objections(&objects).await, None, "{release}");
    }
    let mut pod = with_a_pod(&helm(&["template"]).await.success()).pop().unwrap();
    pod["spec"]["containers"][0]["securityContext"]["allowPrivilegeEscalation"] = json!(true);
    assert_contains(&objections(&[pod]).await.unwrap(), r#"is forbidden: violates PodSecurity "restricted"#);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Helm and Kubernetes, which Debian lacks: run scripts/test-chart"]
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
#[ignore = "needs Helm and Kubernetes, which Debian lacks: run scripts/test-chart"]
async fn the_chart_renders_each_value_as_it_was_written_or_refuses_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let render = async |values: &str, set: &str| {
        std::fs::write(&file, values).unwrap();
        let required = format!("image.repository=outhook,publicUrl=https://app.test,{set}");
        let arguments = ["template", CHART, "--set", &required, "--values"];
        Process::run(Command::new("helm").args(arguments).arg(file.path())).await
    };
    Process::run(kubectl().args(["create", "serviceaccount", "outhook"])).await.success();
    let mut wrong = Vec::new();
    for (values, set, rendered) in [
        ("image: {tag: '1.10'}", "", r#""outhook:1.10""#),
        ("", "image.tag=4817263", r#""outhook:4817263""#),
        ("serviceAccountName: outhook", "", r#"serviceAccountName: "outhook""#),
        ("settings: {RETRY_STEPS: [1s, 5s]}", "", r#"STEPS","value":"1s,5s""#),
        ("settings: {MAX_DESTINATIONS: 1000000}", "", r#"DESTINATIONS","value":"1000000""#),
        ("settings: {SVIX_API: false}", "", r#"API","value":"false""#),
        ("secrets: {OPERATOR_TOKEN: null}\nreplicas: 0", "", "replicas: 0"),
        ("settings: {LISTEN: '[::]:8040'}", "", r#"LISTEN","value":"[::]:8040""#),
        (
            "extraEnv: [{name: Z, value: a}, {name: OUTHOOK_DATABASE_URL, value: $(Z)}]",
            "",
            r#""a"},{"name":"OUTHOOK_DATA"#,
        ),
        ("extraEnv: null\nvolumes: null\nresources: null", "", "resources: null"),
        ("image: {pullSecrets: [{name: registry}]}", "", r#"Secrets: [{"name":"registry"}]"#),
        ("tolerations: [{key: spot, value: 'true'}]\nnodeSelector: {spot: 'true'}", "", r#"{"spot":"true"}"#),
        (WEB_IDENTITY, "", r#""mountPath":"/aws""#),
    ] {
        let output = render(values, set).await.success();
        wrong.extend((!output.contains(rendered)).then(|| values.to_owned()));
        wrong.extend(
            objections(&with_a_pod(&output)).await.map(|objections| format!("{values}: {objections}")),
        );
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
        wrong.extend((output.code == Some(0) || !output.stderr.contains(named)).then(|| values.to_owned()));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
