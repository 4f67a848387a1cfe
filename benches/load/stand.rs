//! What a scenario works with, and the table it reports to.
use crate::Options;
use crate::database::{Database, Engine};
use crate::node::Node;
use crate::receiver::{DISCORD_HOST, Faults, Receiver};
use anyhow::{Result, ensure};
use std::fmt::Display;
use std::time::Duration;
use tokio::process::Command;

pub const OPERATOR_TOKEN: &str = "the-operator-token-of-the-benchmark";
const SECRET_KEY: &str = "dGhlIHNlY3JldCBrZXkgb2YgdGhlIGJlbmNobWFyay4=";

pub struct Stand<'a> {
    pub options: &'a Options,
    pub engine: Engine,
    pub receiver: &'static Receiver,
}

impl Stand<'_> {
    pub async fn database(&self) -> Result<Database> {
        Database::create(self.engine, self.options.postgres.as_ref(), self.options.distance).await
    }

    /// Outhook with its defaults, but for trusting and reaching the receiver.
    pub fn outhook(&self, database: &Database) -> Command {
        let mut command = Command::new(&self.options.binary);
        command
            .env("OUTHOOK_DATABASE_URL", database.url())
            .env("OUTHOOK_LISTEN", "127.0.0.1:0")
            .env("OUTHOOK_OPERATOR_TOKEN", OPERATOR_TOKEN)
            .env("OUTHOOK_SECRET_KEY", SECRET_KEY)
            .env("OUTHOOK_CA_FILE", self.receiver.ca_file())
            .env("OUTHOOK_CONNECT_TO", format!("{DISCORD_HOST}={}", self.receiver.second_address))
            .env("OUTHOOK_ALLOW_NETWORKS", "127.0.0.0/8");
        command
    }

    pub async fn serve(&self, database: &Database) -> Result<Node> {
        Node::start(self.outhook(database).arg("serve"), self.receiver).await
    }

    pub async fn relay(&self) -> Result<Node> {
        let mut command = Command::new(std::env::current_exe()?);
        Node::start(command.arg("--relay").arg(self.receiver.ca_file()), self.receiver).await
    }

    pub fn scaled(&self, count: usize) -> usize {
        (count as f64 * self.options.scale).ceil() as usize
    }

    pub fn scaled_seconds(&self, seconds: u64) -> Duration {
        Duration::from_secs(seconds).mul_f64(self.options.scale)
    }

    /// Each figure's median over the runs.
    pub async fn medians<const N: usize>(
        &self,
        mut run: impl AsyncFnMut() -> Result<[f64; N]>,
    ) -> Result<[f64; N]> {
        let mut runs = Vec::new();
        for _ in 0..self.options.runs {
            runs.push(run().await?);
        }
        Ok(std::array::from_fn(|figure| quantile(runs.iter().map(|run| run[figure]), 0.5)))
    }

    /// Prints a row, with the faults seen since the last one. A lost or forged delivery ends the scenario.
    pub fn report(&self, measure: impl Display, result: impl Display) -> Result<()> {
        let Faults { missing, duplicates, bad_signatures } = self.receiver.take_faults();
        println!("| {measure} | {} | {result} | {missing} | {duplicates} | {bad_signatures} |", self.engine);
        ensure!(missing + bad_signatures == 0, "deliveries were missing or badly signed");
        Ok(())
    }
}

pub fn print_header() {
    println!("| Measure | Engine | Result | Missing | Duplicates | Bad signatures |");
    println!("|---|---|---|---|---|---|");
}

/// NaN when there are no values.
pub fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied().unwrap_or(f64::NAN)
}
