//! `outhook status`
use super::client::{Api, Route};
use super::reply::{cell, print_items};
use super::suspension::how_long;
use crate::cli::terminal::print_table;
use anstream::println;

pub async fn run(api: Api) -> anyhow::Result<()> {
    api.get(&Route::top("status"), ()).await?.show(|status| {
        let oldest = status["oldest_due_seconds"].as_f64().map_or("-".into(), |age| format!("{age:.1} s"));
        let suspended = match status["suspended_teams"].as_u64() {
            _ if !status["suspension"].is_null() => format!("all teams, {}", how_long(&status["suspension"])),
            Some(1) => "1 team".into(),
            Some(teams @ 2..) => format!("{teams} teams"),
            _ => "no".into(),
        };
        let lines = [
            ("Answered by", cell(&status["node"])),
            ("Pending deliveries", cell(&status["pending"])),
            ("Oldest due delivery", oldest),
            ("Suspended", suspended),
            ("Last spend check", cell(&status["last_spend_check"])),
        ];
        let proxy = status["proxy"].as_object().map(|proxy| {
            ("Proxy", proxy.get("error").map_or("up".into(), |error| format!("down: {}", cell(error))))
        });
        print_table(lines.into_iter().chain(proxy).map(|(label, value)| vec![label.into(), value]));
        println!();
        print_items(
            &status["leaders"],
            &["partition", "node", "term"],
            "Nobody leads, so nothing is being sent.",
        );
    });
    Ok(())
}
