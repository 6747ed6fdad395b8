//! Defects on purpose, around the agent, to show that the soak finds them.

use std::borrow::Cow;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use toolyard::{ModelClient, ModelError, ModelInfo, ModelStream, Prompt, ProviderInfo, async_trait};

use super::model::turn_of;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Sabotage {
    /// Leave a call's output out of a request.
    Pairing,
    /// Block a turn's task, so that not even a cancel ends it.
    Hang,
    /// Leave a task, a process and a descriptor behind.
    Leaks,
    /// Have the tools claim nothing.
    Claims,
    /// Have the tools ask for no approval.
    Approvals,
    /// Log every call as safe to repeat.
    Repeats,
}

#[derive(Clone)]
pub(super) struct Saboteur {
    sabotage: Option<Sabotage>,
    struck: Arc<AtomicBool>,
}

impl Saboteur {
    pub(super) fn new(sabotage: Option<Sabotage>) -> Self {
        Self { sabotage, struck: Arc::default() }
    }

    pub(super) fn spares(&self, sabotage: Sabotage) -> bool {
        self.sabotage != Some(sabotage)
    }

    /// What reaches the log of these records.
    pub(super) fn written<'a>(&self, records: &'a str) -> Cow<'a, str> {
        if self.spares(Sabotage::Repeats) {
            return records.into();
        }
        let unmarked = records.replace(r#","safe_to_repeat":true"#, "");
        unmarked.replace(r#"{"type":"started","#, r#"{"type":"started","safe_to_repeat":true,"#).into()
    }

    pub(super) fn wrap(&self, model: Arc<dyn ModelClient>) -> Arc<dyn ModelClient> {
        match self.sabotage {
            Some(sabotage @ (Sabotage::Pairing | Sabotage::Hang | Sabotage::Leaks)) => {
                Arc::new(Tampering { model, sabotage, struck: Arc::clone(&self.struck) })
            }
            _ => model,
        }
    }
}

/// Strikes once in a run, at the first request that holds an output.
struct Tampering {
    model: Arc<dyn ModelClient>,
    sabotage: Sabotage,
    struck: Arc<AtomicBool>,
}

#[async_trait]
impl ModelClient for Tampering {
    fn model(&self) -> &ModelInfo {
        self.model.model()
    }

    fn provider(&self) -> &ProviderInfo {
        self.model.provider()
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        let output = prompt.input.items().position(|item| item.output_kind().is_some());
        let Some(output) = output.filter(|_| !self.struck.swap(true, Ordering::Relaxed)) else {
            return self.model.stream(prompt).await;
        };
        eprintln!("Breaking turn {} on purpose.", turn_of(&prompt.input).unwrap_or_default());
        let mut prompt = prompt.clone();
        match self.sabotage {
            Sabotage::Pairing => {
                let kept = prompt.input.iter().enumerate().filter(|(place, _)| *place != output);
                prompt.input = kept.map(|(_, entry)| entry.clone()).collect();
            }
            Sabotage::Hang => tokio::task::block_in_place(|| {
                loop {
                    std::thread::park();
                }
            }),
            Sabotage::Leaks => {
                tokio::spawn(std::future::pending::<()>());
                std::mem::forget((Command::new("true").spawn(), tempfile::tempfile()));
            }
            Sabotage::Claims | Sabotage::Approvals | Sabotage::Repeats => {}
        }
        self.model.stream(&prompt).await
    }
}
