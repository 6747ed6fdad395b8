//! Reuses a plan for as long as nothing that it came from has changed.

use std::any::TypeId;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use toolyard_extension_api::{Catalog, Revision, RuntimeSlot, StepContext, StepSettings};

use super::collect::{Runtimes, collect};
use super::planned::PlannedTools;
use super::stages;
use crate::contain::{contain, lock};
use crate::installed::Installed;

/// Enough for the few roles and models that one host runs side by side.
const SHARED_PLANS: usize = 8;

#[derive(Default)]
pub(crate) struct PlanCache {
    last: Mutex<Option<Arc<Memo>>>,
    /// Newest first. These hold no executor that belongs to one thread, so none outlives its thread here.
    shared: Arc<Mutex<VecDeque<Arc<Memo>>>>,
}

impl Clone for PlanCache {
    fn clone(&self) -> Self {
        Self { last: Mutex::default(), shared: Arc::clone(&self.shared) }
    }
}

/// A plan, with all that it came from.
#[derive(Clone)]
struct Memo {
    settings: StepSettings,
    capabilities: Vec<TypeId>,
    sources: Vec<Source>,
    /// Those of the policies and surfaces. `None` if one of them has none, or panicked.
    revisions: Option<Vec<Revision>>,
    plan: PlannedTools,
}

#[derive(Clone)]
struct Source {
    /// Equal catalogs share one `Arc`, so that later steps compare pointers.
    catalog: Arc<Catalog>,
    reusable: Option<(Revision, Runtimes)>,
}

impl PlanCache {
    pub(crate) fn plan(&self, installed: &Installed, step: &StepContext) -> (PlannedTools, Vec<Runtimes>) {
        let capabilities: Vec<_> = step.thread().capabilities().types().collect();
        let mut memos: Vec<_> = lock(&self.last).iter().chain(lock(&self.shared).iter()).cloned().collect();
        memos.retain(|memo| memo.settings == *step.settings() && memo.capabilities == capabilities);

        let gathered = (0..installed.contributors.len()).map(|index| gather(installed, index, step, &memos));
        let (sources, runtimes): (Vec<_>, Vec<_>) = gathered.unzip();
        let mut revisions = stage_revisions(installed, step);
        let same_sources =
            |memo: &Memo| memo.sources.iter().zip(&sources).all(|(a, b)| Arc::ptr_eq(&a.catalog, &b.catalog));
        let reused = memos
            .iter()
            .find(|memo| revisions.is_some() && memo.revisions == revisions && same_sources(memo));
        let plan = reused.map_or_else(
            || {
                let (catalog, health) =
                    stages::run(installed, step, sources.iter().map(|source| &*source.catalog));
                revisions.take_if(|_| health == stages::Health::Panicked);
                PlannedTools::new(catalog, memos.first().map(|memo| &memo.plan))
            },
            |memo| memo.plan.clone(),
        );

        let memo =
            Memo { settings: step.settings().clone(), capabilities, sources, revisions, plan: plan.clone() };
        if reused.is_none() {
            self.share(&memo);
        }
        let previous = lock(&self.last).replace(Arc::new(memo));
        // Outside the lock, because this may run an executor's destructor.
        drop(previous);
        (plan, runtimes)
    }

    fn share(&self, memo: &Memo) {
        if !memo.revisions.as_ref().is_some_and(|revisions| revisions.iter().all(Revision::is_shared)) {
            return;
        }
        let mut memo = memo.clone();
        for source in &mut memo.sources {
            source.reusable.take_if(|(revision, _)| !revision.is_shared());
        }
        let _evicted = {
            let mut shared = lock(&self.shared);
            shared.push_front(Arc::new(memo));
            let keep = shared.len().min(SHARED_PLANS);
            shared.split_off(keep)
        };
    }
}

fn gather(
    installed: &Installed,
    index: usize,
    step: &StepContext,
    memos: &[Arc<Memo>],
) -> (Source, Runtimes) {
    let (name, contributor) = &installed.contributors[index];
    let known = || memos.iter().map(|memo| &memo.sources[index]);
    // Read before the tools, so that a change in between shows at the next step.
    let mut revision = contain(|| contributor.revision(step)).ok().flatten();
    for source in known() {
        if let Some((known, runtimes)) = &source.reusable
            && Some(known) == revision.as_ref()
        {
            return (source.clone(), Arc::clone(runtimes));
        }
    }
    let slot = |tool, _: &_| RuntimeSlot::Contributed { source: index, index: tool };
    let collected = collect(name, &installed.limits, |tools| contributor.contribute(step, tools), slot);
    let (mut catalog, runtimes) = collected.unwrap_or_else(|fault| {
        revision = None;
        let mut catalog = Catalog::default();
        catalog.warn(format!("`{name}` gives no tools in this step: it {fault}"));
        (catalog, Runtimes::default())
    });
    catalog.parts.is_open_ended = revision != Some(Revision::FIXED);
    let equal = known().map(|source| &source.catalog).find(|known| ***known == catalog);
    let catalog = equal.cloned().unwrap_or_else(|| Arc::new(catalog));
    (Source { catalog, reusable: revision.map(|revision| (revision, Arc::clone(&runtimes))) }, runtimes)
}

fn stage_revisions(installed: &Installed, step: &StepContext) -> Option<Vec<Revision>> {
    let policies = installed.policies.iter().map(|(_, policy)| policy.revision(step));
    let surfaces = installed.surfaces.iter().map(|(_, surface)| surface.revision(step));
    contain(|| policies.chain(surfaces).collect()).ok().flatten()
}
