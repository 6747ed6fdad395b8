use std::mem;
use std::sync::Arc;

use toolyard_extension_api::{ExtensionData, History, StepContext, ThreadContext};
use toolyard_thread::CallIds;

/// Kept with the thread, since an id stays used after its call has left the history.
#[derive(Default)]
struct Used {
    ids: CallIds,
    /// The history whose ids were last taken in, so that a step reads only what is new.
    read: History,
}

/// Tells a resumed thread of the ids that it has used, which its history may no longer show.
pub fn reserve_call_ids(thread: &ThreadContext, ids: CallIds) {
    thread.data().update(|used: &mut Used| used.ids = ids);
}

/// Gives each call an id that is unique in its thread.
pub(super) struct UsedIds(ExtensionData);

impl UsedIds {
    pub(super) fn of(step: &StepContext) -> Self {
        step.thread().data().update(|used: &mut Used| {
            let read = mem::replace(&mut used.read, step.history().clone());
            step.history()
                .since(&read)
                .filter_map(|entry| entry.item.call_id())
                .for_each(|id| used.ids.note(id));
        });
        Self(step.thread().data().clone())
    }

    /// The model's own id if it is free, and otherwise a new one.
    pub(super) fn claim(&self, given: &str) -> Arc<str> {
        self.0.update(|used: &mut Used| used.ids.claim(given).into())
    }
}
