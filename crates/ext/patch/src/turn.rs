//! A turn's patches, and when their diff is sent.
//!
//! Each diff holds all the earlier ones, so to send one after every patch would cost the square of their number.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};
use toolyard_extension_api::{Observer, ToolError, TurnContext, TurnDiff, TurnOutcome, async_trait};

use crate::diff::Ledger;
use crate::staging::Transition;

/// Each patch pays for this many bytes of diff, and for twice its own size.
const ALLOWANCE: usize = 4 << 10;
/// What it costs to look at a file, even one whose changes cancel out.
const FILE_COST: usize = 64;

#[derive(Default)]
struct State {
    ledger: Ledger,
    /// The cost of the last diff that patches have not yet paid for.
    debt: usize,
    is_unsent: bool,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

/// The thread's last turn that stopped before its answer, by id. It may go on, and then has none of its data.
#[derive(Default)]
struct Unfinished(Option<(String, Shared)>);

/// Held for the whole of a patch, so that those from parallel shell calls see each other's results, and diffs are sent
/// in the order of their patches.
pub(crate) struct TurnPatches(OwnedMutexGuard<State>);

impl TurnPatches {
    pub(crate) async fn lock(turn: &TurnContext) -> Self {
        let shared = turn.data().get_or_init(|| {
            turn.thread().data().update(|Unfinished(earlier)| {
                earlier.take_if(|(id, _)| id != turn.id());
                earlier.as_ref().map(|(_, shared)| shared.clone()).unwrap_or_default()
            })
        });
        Self(Arc::clone(&shared.0).lock_owned().await)
    }

    pub(crate) fn record(
        &mut self,
        prefix: String,
        root: PathBuf,
        transitions: Vec<(PathBuf, Transition)>,
        patch_bytes: usize,
    ) {
        self.0.ledger.record(prefix, root, transitions);
        (self.0.debt, self.0.is_unsent) = (self.0.debt.saturating_sub(ALLOWANCE + 2 * patch_bytes), true);
    }

    pub(crate) async fn send_if_due(self, emit: impl FnOnce(TurnDiff)) {
        if self.0.debt == 0 {
            self.send(emit).await;
        }
    }

    async fn send(self, emit: impl FnOnce(TurnDiff)) {
        let Self(mut state) = self;
        if state.is_unsent
            && let Ok((diff, mut state)) =
                tokio::task::spawn_blocking(move || (state.ledger.render(), state)).await
        {
            (state.debt, state.is_unsent) = (diff.len() + FILE_COST * state.ledger.files(), false);
            emit(TurnDiff::new(diff));
        }
    }
}

/// Sends the diff that is still owed when a turn stops, for whatever reason.
pub(crate) struct SendLastDiff;

#[async_trait]
impl Observer for SendLastDiff {
    async fn turn_finished(&self, turn: &TurnContext, outcome: TurnOutcome) -> Result<(), ToolError> {
        let data = turn.thread().data();
        let shared = turn.data().get::<Shared>();
        if outcome == TurnOutcome::Completed {
            data.update(|unfinished: &mut Unfinished| unfinished.0.take_if(|(id, _)| id == turn.id()));
        } else if let Some(shared) = &shared {
            let kept = (turn.id().to_owned(), Shared::clone(shared));
            data.update(|unfinished: &mut Unfinished| unfinished.0 = Some(kept));
        }
        if shared.is_some() {
            TurnPatches::lock(turn).await.send(|diff| turn.emit(diff)).await;
        }
        Ok(())
    }
}
