//! A turn's patches, and when their diff is sent.
//!
//! Each diff holds all the earlier ones, so to send one after every patch would cost the square of their number.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};
use toolyard_extension_api::{
    Environment, EnvironmentError, FileChange, Observer, ToolError, ToolInvocation, TurnContext, TurnDiff,
    TurnOutcome, async_trait,
};

use crate::diff::Ledger;
use crate::staging::{Transition, resolve};
use crate::undo::Undo;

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
struct TurnState(Arc<Mutex<State>>);

/// The thread's last turn that stopped before its answer, by id. It may go on, and then has none of its data.
#[derive(Default)]
struct Unfinished(Option<(String, TurnState)>);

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

    /// Makes the changes, so that they can be undone, and adds them to the turn's diff.
    pub(crate) async fn commit(
        mut self,
        call: &ToolInvocation,
        environment: &dyn Environment,
        changes: Vec<FileChange>,
        transitions: Vec<(PathBuf, Transition)>,
        patch_bytes: usize,
    ) -> Result<(), EnvironmentError> {
        match call.capability::<Undo>() {
            Some(undo) => undo.commit(call, environment, changes).await?,
            None => environment.commit(call, changes).await?,
        }
        let id = environment.info().id;
        let is_default = call.step().settings().environments.first().is_none_or(|first| first.id == id);
        let prefix = if is_default { String::new() } else { format!("{id}/") };
        self.0.ledger.record(prefix, resolve(environment.cwd(), ""), transitions);
        (self.0.debt, self.0.is_unsent) = (self.0.debt.saturating_sub(ALLOWANCE + 2 * patch_bytes), true);
        if self.0.debt == 0 {
            self.send(|diff| call.emit(diff)).await;
        }
        Ok(())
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
        let shared = turn.data().get::<TurnState>();
        if outcome == TurnOutcome::Completed {
            data.update(|unfinished: &mut Unfinished| unfinished.0.take_if(|(id, _)| id == turn.id()));
        } else if let Some(shared) = &shared {
            let kept = (turn.id().to_owned(), TurnState::clone(shared));
            data.update(|unfinished: &mut Unfinished| unfinished.0 = Some(kept));
        }
        if shared.is_some() {
            TurnPatches::lock(turn).await.send(|diff| turn.emit(diff)).await;
        }
        Ok(())
    }
}
