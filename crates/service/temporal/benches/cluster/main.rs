//! Worker processes on real servers. `cargo xtask cluster` runs it.

mod audit;
mod chaos;
mod figures;
mod fleet;
mod shop;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    task: Task,
    /// Cargo passes it.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Run turns while workers and the database fail, and check them against a ledger.
    Chaos { turns: usize, seed: u64, sabotage: Option<shop::Sabotage> },
    /// Measure a step, a failover, and what this many waiting threads cost a worker.
    Figures { waiting: usize },
    /// One worker.
    Worker { ledger: PathBuf, sabotage: Option<shop::Sabotage> },
}

#[tokio::main]
async fn main() -> Result<()> {
    match Arguments::parse().task {
        Task::Chaos { turns, seed, sabotage } => chaos::run(turns, seed, sabotage).await,
        Task::Figures { waiting } => figures::run(waiting).await,
        Task::Worker { ledger, sabotage } => shop::work(ledger, sabotage).await,
    }
}
