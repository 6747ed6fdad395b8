use std::collections::BTreeSet;

use toolyard_extension_api::{Catalog, ExposurePolicy, Revision, StepContext};
use toolyard_thread::ThreadState;

use crate::lent::Lent;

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

fn guards(step: &StepContext) -> [BTreeSet<String>; 2] {
    let of_state = |state: &ThreadState| {
        let restrictions = &state.setting().restrictions;
        [restrictions.removed_tools.clone(), restrictions.guarded_tools.clone()]
    };
    Lent::thread_of(step).map(|thread| thread.read(of_state)).unwrap_or_default()
}
