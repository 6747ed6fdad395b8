//! A worker whose model makes the calls that its prompt lists, and answers with their outputs.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};
use toolyard_postgres::PostgresStore;
use toolyard_temporal::Temporal;
use toolyard_testkit::{
    Agent, JsonSchema, ModelClient, ModelError, ModelInfo, ModelStream, Prompt, ProviderInfo, Reply,
    ScriptedModel, async_trait, json, schemars, tool_fn_with,
};

pub(crate) const QUEUE: &str = "cluster";
pub(crate) const DONE: &str = "done";

/// A fault that the audit has to find.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Sabotage {
    /// Every tool says that it is safe to repeat.
    Repeat,
    /// No tool asks.
    Unasked,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Pay,
    /// Needs approval.
    Refund,
    /// Needs approval, and is safe to repeat, since the bank tells repeats by their idempotency key.
    Transfer,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Effect {
    pub(crate) kind: Kind,
    pub(crate) key: String,
    /// How long its call goes on after the effect.
    pub(crate) millis: u64,
}

/// It keeps nothing, so that a worker's memory is Toolyard's.
pub(crate) struct Clerk(ScriptedModel);

impl Clerk {
    pub(crate) fn new() -> Self {
        Self(ScriptedModel::default())
    }
}

#[async_trait]
impl ModelClient for Clerk {
    fn model(&self) -> &ModelInfo {
        self.0.model()
    }

    fn provider(&self) -> &ProviderInfo {
        self.0.provider()
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        let reply = Reply::from_fn(|request| {
            let effects: Vec<Effect> = serde_json::from_str(&request.user_text()).unwrap_or_default();
            let outputs = request.outputs();
            match effects.get(outputs.len()) {
                Some(effect) => Reply::call(json!(effect.kind).as_str().unwrap_or_default(), json!(effect))
                    .id(&effect.key),
                None => Reply::text(json!(outputs).to_string()),
            }
        });
        Ok(ScriptedModel::new([reply]).stream(prompt).await?.boxed())
    }
}

pub(crate) async fn work(ledger: PathBuf, sabotage: Option<Sabotage>) -> Result<()> {
    let mut stop = signal(SignalKind::terminate())?;
    let ledger = std::sync::Arc::new(OpenOptions::new().append(true).open(ledger)?);
    let mut agent = Agent::builder(Clerk::new())
        .thread_store(PostgresStore::options(std::env::var("DATABASE_URL")?).build()?);
    for (name, kind) in [("pay", Kind::Pay), ("refund", Kind::Refund), ("transfer", Kind::Transfer)] {
        let mut tool =
            tool_fn_with(ledger.clone(), name, "Moves money.", |ledger, effect: Effect, call| async move {
                (&*ledger).write_all(format!("{} {}\n", effect.key, call.idempotency_key()).as_bytes())?;
                tokio::time::sleep(Duration::from_millis(effect.millis)).await;
                Ok(DONE)
            });
        if kind != Kind::Pay && sabotage != Some(Sabotage::Unasked) {
            tool = tool.requires_approval();
        }
        if kind == Kind::Transfer || sabotage == Some(Sabotage::Repeat) {
            tool = tool.safe_to_repeat();
        }
        agent = agent.tool(tool);
    }
    let worker = Temporal::from_env().await?.worker(agent.build()?, QUEUE);
    Ok(worker.run_until(async { _ = stop.recv().await }).await?)
}
