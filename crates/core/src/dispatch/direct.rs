use std::sync::Arc;

use serde_json::Value;
use toolyard_base::lock;
use toolyard_extension_api::{CallOutcome, CancellationToken, HistoryEntry, Json, ToolName};

use super::ending::Ending;
use super::ids::UsedIds;
use super::intake::Request;
use super::launch::{Origin, launch};
use super::turn_calls::{FatalError, TurnCalls};
use crate::router::ToolRouter;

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
    pub exact_value: Option<Json>,
    /// [`Self::exact_value`] as a tree, to look into. It may sort keys and round numbers.
    pub value: Option<Value>,
}

impl CallReport {
    /// The text that a model would read. For a search, the specs that it found.
    pub fn text(&self) -> String {
        self.entry.output_text()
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
        let call_id = UsedIds::of(self.step()).claim("");
        let cancel = cancel.child_token();
        let (launched, running) = launch(self, &cancel, Origin::direct(Arc::clone(&call_id), None), request);
        let call = launched.call;
        let turn = TurnCalls::of(self.step().turn());
        let on_drop = cancel.drop_guard();
        let ending = turn.spawn(async { running.await.map(|finished| finished.ending) });
        let ending = ending.await.ok().flatten().unwrap_or_else(Ending::lost);
        on_drop.disarm();
        if let Some(fatal) = lock(&turn.fatal).take() {
            return Err(fatal);
        }
        let (outcome, exact_value) = (ending.outcome, ending.has_value.then(|| ending.output.exact_value()));
        let value = exact_value.as_ref().map(Json::to_value);
        let entry = ending.into_entry(self, &call).await;
        Ok(CallReport { call_id, tool: call.tool().clone(), outcome, entry, exact_value, value })
    }
}
