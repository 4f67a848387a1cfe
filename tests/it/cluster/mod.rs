//! Several processes on one database, and the database's own troubles.
mod chart;
mod connections;
mod database_settings;
mod distance;
mod failover;
mod faults;
mod leadership;
mod like_psql;
mod migrations;
mod plans;
mod recording;
mod silence;

use crate::harness::*;

async fn node(server: &Server) -> String {
    text(&server.status().await["node"])
}

/// The node that leads each partition, as one server sees it.
async fn leaders(server: &Server) -> Vec<String> {
    let status = server.status().await;
    status["leaders"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|leader| leader["node"].as_str().map(Into::into))
        .collect()
}

async fn until_it_leads(server: &Server) {
    let alone = [node(server).await];
    until("leadership", async || leaders(server).await == alone).await;
}
