use std::sync::Arc;

use serde_json::Value;
use toolyard_extension_api::{CallOutcome, CancellationToken, HistoryEntry, ResponseItem, ToolName};

use super::call::{Ending, FatalError, Origin, TurnCalls, begin};
use super::gate::Gate;
use super::ids::CallIds;
use super::intake::Request;
use super::lock;
use crate::ToolRouter;

/// The result of a call that a host made itself.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CallReport {
    /// The id that its events carry.
    pub call_id: Arc<str>,
    /// The tool.
    pub tool: ToolName,
    /// How it ended.
    pub outcome: CallOutcome,
    /// What a model would get.
    pub entry: HistoryEntry,
    /// What a script would get. `None` if it would get an error.
    pub value: Option<Value>,
}

impl CallReport {
    /// The text that a model would read. For a search, the specs that it found.
    pub fn text(&self) -> String {
        match &self.entry.item {
            ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output) => {
                output.output.text()
            }
            ResponseItem::ToolSearchOutput(output) => {
                self.entry.note.clone().unwrap_or_else(|| Value::from(output.tools.as_slice()).to_string())
            }
            _ => String::new(),
        }
    }
}

impl ToolRouter {
    /// Runs one call through the whole pipeline, with no model. Dropping the future cancels it.
    ///
    /// `input` is the text that a model would send: JSON for a function or a search, raw text for a freeform tool.
    pub async fn call(
        &self,
        tool: impl Into<ToolName>,
        input: &str,
        cancel: CancellationToken,
    ) -> Result<CallReport, FatalError> {
        let request = Request::of_text(self, tool.into(), input);
        let call_id = CallIds::of(self.step()).claim("");
        let cancel = cancel.child_token();
        let (call, running) =
            begin(self, &Gate::new(1), &cancel, Origin::direct(Arc::clone(&call_id)), request);
        let turn = TurnCalls::of(self.step().turn());
        let on_drop = cancel.drop_guard();
        let ending = turn.spawn(running).await.unwrap_or_else(|_| Ending::lost());
        on_drop.disarm();
        if let Some(fatal) = lock(&turn.fatal).take() {
            return Err(fatal);
        }
        let (outcome, value) = (ending.outcome, ending.has_value.then(|| ending.output.value()));
        let entry = ending.into_entry(self, &call).await;
        Ok(CallReport { call_id, tool: call.tool().clone(), outcome, entry, value })
    }
}
