//! The layers around real tools, through the whole pipeline, in paused time.
#![allow(clippy::unwrap_used)]

mod cache;
mod rate_limit;
mod retry;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Map, Value};
use toolyard_testkit::{ToolError, ToolOutput, TypedTool, tool_fn};

const SECOND: Duration = Duration::from_secs(1);

/// Counts the runs of its tools' handlers.
#[derive(Clone, Default)]
struct Runs(Arc<AtomicUsize>);

impl Runs {
    /// `answer` gets the number of the run, from 1.
    fn tool(&self, name: &str, answer: fn(usize) -> Result<ToolOutput, ToolError>) -> TypedTool<ToolOutput> {
        let runs = self.clone();
        tool_fn(name, "Count.", move |_: Map<String, Value>, _| std::future::ready(answer(runs.next())))
    }

    fn next(&self) -> usize {
        self.0.fetch_add(1, Ordering::SeqCst) + 1
    }

    fn count(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

fn number(run: usize) -> Result<ToolOutput, ToolError> {
    Ok(ToolOutput::text(run.to_string()))
}
