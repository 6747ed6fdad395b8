//! The agents under one root thread.
//!
//! The tree holds its children's threads, and their data holds the tree. The root's [`Membership`] breaks that cycle: when
//! the root thread goes, it closes every agent. So nothing here may hold the root's context.

mod driver;
mod membership;
mod state;

use std::sync::{Mutex, MutexGuard};

use serde::Serialize;
use tokio::sync::Notify;
use toolyard_base::lock;
use toolyard_extension_api::JsonSchema;

pub(crate) use membership::{Membership, NewAgent};
pub(crate) use state::{AgentRef, State};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    PendingInit,
    Running,
    Interrupted,
    Shutdown,
    Completed(String),
    Errored(String),
}

struct Tree {
    state: Mutex<State>,
    changed: Notify,
}

impl Tree {
    fn read(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.read();
        let result = change(&mut state);
        // Ending a thread runs other extensions' destructors, which must not find the tree locked.
        let released = state.release_closed();
        drop(state);
        drop(released);
        self.changed.notify_waiters();
        result
    }

    async fn until<T>(&self, mut ready: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(result) = ready(&mut self.read()) {
                return result;
            }
            changed.await;
        }
    }
}
