use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use toolyard_extension_api::{ResponseItem, StepContext};

use super::lock;

/// Kept with the thread, since an id stays used after its call has left the history.
#[derive(Default)]
struct Used(Mutex<HashSet<Arc<str>>>);

/// Gives each call an id that is unique in its thread.
pub(super) struct CallIds(Arc<Used>);

impl CallIds {
    pub(super) fn of(step: &StepContext) -> Self {
        let used = step.thread().data().get_or_default::<Used>();
        let mut ids = lock(&used.0);
        for id in step.history().items().filter_map(ResponseItem::call_id) {
            if !ids.contains(id) {
                ids.insert(id.into());
            }
        }
        drop(ids);
        Self(used)
    }

    /// The model's own id if it is free, and otherwise a new one.
    pub(super) fn claim(&self, given: &str) -> Arc<str> {
        let mut used = lock(&self.0.0);
        let mut id = Arc::from(given);
        let mut number = used.len();
        while given.trim().is_empty() && &*id == given || !used.insert(Arc::clone(&id)) {
            number += 1;
            id = format!("call_ty{number}").into();
        }
        id
    }
}
