//! Compaction that the host asks for.

use std::sync::Arc;

use toolyard_extension_api::{CancellationToken, Compacted, TokenUsage};

use super::{CompactionReason, Compactions};
use crate::run::outcome_of;
use crate::{Thread, TurnError};

impl Thread {
    /// Compacts the conversation now. `None` if there was nothing to compact, or the compactor declined.
    ///
    /// It waits for the running turn, so a tool must not await it on its own thread. Observers hear of it as a turn
    /// of its own. Dropping the future cancels it, and leaves the history as it was.
    pub async fn compact(&self) -> Result<Option<Compacted>, TurnError> {
        let (thread, cancel) = (Arc::clone(&self.0), CancellationToken::new());
        let _on_drop = cancel.clone().drop_guard();
        // Spawned, so that observers hear of the turn's end even if the caller stops waiting.
        let task = tokio::spawn(async move {
            let turn = thread.context.turn();
            let floor = cancel.run_until_cancelled(thread.floor.lock()).await;
            let result = async {
                floor.as_ref().ok_or(TurnError::Cancelled)?;
                thread.log_turn_start(&turn).await?;
                let mut compactions = Compactions::new(&thread, &turn, &cancel, None);
                compactions.compact(CompactionReason::Requested, &mut TokenUsage::default()).await
            }
            .await;
            let result = thread.log_turn_end(&turn, result).await;
            thread.planner.finish_turn(&turn, outcome_of(&result)).await;
            result
        });
        task.await.unwrap_or_else(|error| Err(TurnError::Internal(error.to_string())))
    }
}
