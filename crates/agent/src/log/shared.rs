//! What a thread writes to its log. Without a store, all of it does nothing.

use std::borrow::Cow;
use std::sync::Arc;

use toolyard_core::ToolCallRuntime;
use toolyard_extension_api::{Diagnostic, TurnContext};

use super::{LogError, Record};
use crate::thread::Shared;
use crate::{TurnError, lock};

impl Shared {
    pub(crate) fn log(&self, record: &Record<'_>) {
        if let Some(journal) = &self.journal {
            journal.push(record);
        }
    }

    /// Hands all records so far to the store.
    pub(crate) async fn flush(&self) -> Result<(), LogError> {
        match &self.journal {
            Some(journal) => journal.flush().await,
            None => Ok(()),
        }
    }

    /// Tells the host, once, what resuming found wrong, and writes the turn's input.
    pub(crate) async fn log_turn_start(&self, turn: &TurnContext) -> Result<(), LogError> {
        let warnings = std::mem::take(&mut *lock(&self.log_warnings));
        warnings.into_iter().for_each(|warning| turn.emit(warning));
        self.flush().await
    }

    /// Syncs the log. A turn that has failed already keeps its own error.
    pub(crate) async fn log_turn_end<T>(
        &self,
        turn: &TurnContext,
        result: Result<T, TurnError>,
    ) -> Result<T, TurnError> {
        let Some(journal) = &self.journal else { return result };
        if turn.thread().is_memory_polluted() {
            journal.note_pollution();
        }
        match (journal.sync().await, &result) {
            (Err(error), Ok(_)) => return Err(error.into()),
            (Ok(()), _) | (_, Err(TurnError::Log(_))) => {}
            (Err(error), _) => turn.emit(Diagnostic::warning(error.to_string())),
        }
        result
    }

    /// Has each output written as its call ends.
    pub(crate) fn log_outputs(&self, calls: ToolCallRuntime, turn: &TurnContext) -> ToolCallRuntime {
        let Some(journal) = self.journal.clone() else { return calls };
        let thread = turn.thread().clone();
        calls.on_output(move |output| {
            if thread.is_memory_polluted() {
                journal.note_pollution();
            }
            journal.push(&Record::Output(Cow::Borrowed(output)));
            let journal = Arc::clone(&journal);
            // The record stays queued, so the turn's next flush meets any failure again.
            async move { _ = journal.flush().await }
        })
    }
}
