use std::collections::HashSet;
use std::mem;
use std::sync::{Arc, Mutex};

use toolyard_extension_api::{History, StepContext};

use super::lock;

/// Kept with the thread, since an id stays used after its call has left the history.
#[derive(Default)]
struct Used {
    ids: Mutex<HashSet<Arc<str>>>,
    /// The history whose ids were last taken in, so that a step reads only what is new.
    read: Mutex<History>,
}

/// Gives each call an id that is unique in its thread.
pub(super) struct CallIds(Arc<Used>);

impl CallIds {
    pub(super) fn of(step: &StepContext) -> Self {
        let used = step.thread().data().get_or_default::<Used>();
        let mut ids = lock(&used.ids);
        let read = mem::replace(&mut *lock(&used.read), step.history().clone());
        for id in step.history().since(&read).filter_map(|entry| entry.item.call_id()) {
            if !ids.contains(id) {
                ids.insert(id.into());
            }
        }
        drop(ids);
        Self(used)
    }

    /// The model's own id if it is free, and otherwise a new one.
    pub(super) fn claim(&self, given: &str) -> Arc<str> {
        let mut used = lock(&self.0.ids);
        let mut id = Arc::from(given);
        let mut number = used.len();
        while given.trim().is_empty() && &*id == given || !used.insert(Arc::clone(&id)) {
            number += 1;
            id = format!("call_ty{number}").into();
        }
        id
    }
}
