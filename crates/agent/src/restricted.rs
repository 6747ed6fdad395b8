use std::collections::BTreeSet;

use toolyard_extension_api::{Catalog, ExposurePolicy, Revision, StepContext};

use crate::lent::WeakThread;

/// Holds a thread to the guards on tools that it remembers, under any agent.
///
/// It comes after the host's rules, so that a question keeps its reason whether or not the host repeats the rule.
pub(crate) struct RememberedGuards;

impl ExposurePolicy for RememberedGuards {
    fn apply(&self, step: &StepContext, catalog: &mut Catalog) {
        let [removed, guarded] = guards(step);
        guarded
            .iter()
            .for_each(|tool| catalog.require_approval(&tool.into(), "this thread has a guard on the tool"));
        removed
            .iter()
            .for_each(|tool| catalog.forbid(&tool.into(), "this thread is restricted to do without it"));
    }

    fn apply_to_surface(&self, step: &StepContext, catalog: &mut Catalog) {
        self.apply(step, catalog);
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        Some(Revision::shared(guards(step)))
    }
}

/// Its ancestors' too, since one that is added there must reach the children that already live.
fn guards(step: &StepContext) -> [BTreeSet<String>; 2] {
    let [mut removed, mut guarded] = <[BTreeSet<String>; 2]>::default();
    for thread in std::iter::successors(WeakThread::thread_of(step), |thread| thread.parent.upgrade()) {
        thread.read(|state| {
            let restrictions = &state.setting().restrictions;
            removed.extend(restrictions.removed_tools.iter().cloned());
            guarded.extend(restrictions.guarded_tools.union(&restrictions.guarded_by_mode).cloned());
        });
    }
    [removed, guarded]
}
