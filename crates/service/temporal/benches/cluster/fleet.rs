//! The servers, the ledger and the worker processes.

use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use tempfile::NamedTempFile;
use toolyard_temporal::{DurableTurn, Temporal, TurnRequest};
use toolyard_testkit::services::{Postgres, Running, TemporalServer};

use crate::shop::{Effect, QUEUE, Sabotage};

pub(crate) struct Fleet {
    pub(crate) database: Postgres,
    pub(crate) temporal: Temporal,
    server: TemporalServer,
    ledger: NamedTempFile,
    sabotage: Option<Sabotage>,
}

impl Fleet {
    pub(crate) async fn start(sabotage: Option<Sabotage>) -> Result<Self> {
        let (database, server) = (Postgres::start()?, TemporalServer::start(&[])?);
        let temporal = Temporal::connect(server.address(), "default").await?;
        Ok(Self { database, temporal, server, ledger: NamedTempFile::new()?, sabotage })
    }

    pub(crate) fn worker(&self) -> Result<Running> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("worker").arg(self.ledger.path());
        command.args(
            self.sabotage.and_then(|it| it.to_possible_value()).map(|value| value.get_name().to_owned()),
        );
        command.env("DATABASE_URL", self.database.url()).env("TEMPORAL_ADDRESS", self.server.address());
        Ok(Running(command.spawn()?))
    }

    pub(crate) async fn turn(&self, thread: &str, effects: &[Effect]) -> Result<DurableTurn> {
        Ok(self.temporal.start(QUEUE, TurnRequest::new(thread, serde_json::to_string(effects)?)).await?)
    }

    /// A line for each effect: its key, and its call's idempotency key.
    pub(crate) fn ledger(&self) -> Result<String> {
        Ok(std::fs::read_to_string(self.ledger.path())?)
    }
}
