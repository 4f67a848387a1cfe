//! `deploy/alerts.yaml`, as Prometheus evaluates it.
use crate::harness::*;
use std::collections::BTreeMap;
use std::process::Command;

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/alerts.yaml");

/// A metric and its samples, one a minute, in promtool's notation.
type Series = (&'static str, &'static str);

const HEALTHY: [Series; 13] = [
    ("up", "1+0x400"),
    ("outhook_leaders", "1+0x400"),
    ("outhook_database_writable", "1+0x400"),
    ("outhook_recording", "1+0x400"),
    ("outhook_oldest_due_seconds", "0+0x400"),
    ("outhook_attempts_succeeded_total", "0+9x400"),
    ("outhook_attempts_failed_total", "0+1x400"),
    ("outhook_held", "0+0x400"),
    ("outhook_suspended", "0+0x400"),
    ("outhook_expired_while_suspended_total", "0+0x400"),
    ("outhook_operator_failing_destinations", "0+0x400"),
    ("outhook_operator_oldest_pending_seconds", "0+0x400"),
    ("outhook_last_spend_check_timestamp_seconds", "0+60x400"),
];

/// What is amiss, and the minute at which that alert alone begins to fire.
const CASES: [(&str, u32, &[Series]); 15] = [
    ("Down", 3, &[("up", "1 0+0x9")]),
    ("Down", 3, &[("up", "1 stale")]),
    ("HasNoLeader", 2, &[("outhook_leaders", "1 0+0x9")]),
    ("CannotWrite", 2, &[("outhook_database_writable", "1 0+0x9")]),
    ("CannotRecord", 3, &[("outhook_recording", "1 0+0x9")]),
    ("ProxyDown", 2, &[("outhook_proxy_up", "1 0+0x9")]),
    ("DeliveriesLate", 6, &[("outhook_oldest_due_seconds", "0+61x9")]),
    ("NothingSucceeds", 11, &[("outhook_attempts_succeeded_total", "5+0x20")]),
    ("Held", 1, &[("outhook_held", "0 1")]),
    ("Held", 1, &[("outhook_held", "0 1"), ("outhook_held_data_age_seconds", "_ 7200")]),
    ("StillSuspended", 361, &[("outhook_suspended", "0 1+0x400")]),
    ("ExpiringWhileSuspended", 2, &[("outhook_expired_while_suspended_total", "0 0 1")]),
    ("OperatorReceiverDown", 6, &[("outhook_operator_failing_destinations", "0 1+0x9")]),
    ("OperatorReceiverDown", 6, &[("outhook_operator_oldest_pending_seconds", "0+61x9")]),
    ("SpendChecksLate", 21, &[("outhook_last_spend_check_timestamp_seconds", "0+0x30")]),
];

#[tokio::test]
async fn each_alert_rule_fires_in_time_and_alone() {
    let rules: Value = serde_saphyr::from_str(&std::fs::read_to_string(RULES).unwrap()).unwrap();
    for rule in rules["groups"][0]["rules"].as_array().unwrap() {
        assert!(CASES.iter().any(|(name, ..)| rule["alert"] == format!("Outhook{name}")), "{rule}");
    }
    let tests = CASES.map(|(name, minute, amiss)| {
        let series = BTreeMap::from_iter(HEALTHY.iter().chain(amiss).copied()).into_iter().map(
            |(metric, values)| json!({"series": format!(r#"{metric}{{job="outhook",instance="a"}}"#), "values": values}),
        );
        // One healthy process must not hide another, unless the case is that all are gone.
        let other = json!({"series": r#"up{job="outhook",instance="b"}"#, "values": "1+0x400"});
        let series = series.chain((amiss != [("up", "1 stale")]).then_some(other));
        let firing = |minute, samples| {
            let expr = r#"group by (alertname) (ALERTS{alertstate="firing"})"#;
            json!({"expr": expr, "eval_time": format!("{minute}m"), "exp_samples": samples})
        };
        let alert = json!([{"labels": format!(r#"{{alertname="Outhook{name}"}}"#), "value": 1}]);
        json!({"interval": "1m", "input_series": Vec::from_iter(series),
            "promql_expr_test": [firing(minute - 1, json!([])), firing(minute, alert)]})
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({"rule_files": [RULES], "tests": tests}).to_string()).unwrap();
    Process::run(Command::new("promtool").args(["test", "rules"]).arg(file.path())).await.success();
}
