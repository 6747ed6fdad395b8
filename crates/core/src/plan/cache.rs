//! Reuses a plan for as long as nothing that it came from has changed.

use std::any::TypeId;
use std::sync::{Arc, Mutex};

use toolyard_base::lock;
use toolyard_extension_api::runtime::RuntimeSlot;
use toolyard_extension_api::{Catalog, Revision, StepContext, StepSettings};

use super::collect::{Runtimes, collect};
use super::planned::PlannedTools;
use super::stages;
use crate::contain::contain;
use crate::installed::Installed;

/// Enough for the few roles and models that one host runs side by side.
const SHARED_SETTINGS: usize = 8;
/// How many plans are kept besides the newest for each of those.
const OLDER_PLANS: usize = 8;

#[derive(Default)]
pub(crate) struct PlanCache {
    last: Mutex<Option<Arc<Memo>>>,
    /// Newest first. These hold no executor that belongs to one thread, so none outlives its thread here.
    shared: Arc<Mutex<Vec<Arc<Memo>>>>,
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
    /// `None` in a shared memo whose plan is one thread's. Its sources still serve the others.
    plan: Option<PlannedTools>,
}

impl Memo {
    fn is_for(&self, settings: &StepSettings, capabilities: &[TypeId]) -> bool {
        self.settings == *settings && self.capabilities == capabilities
    }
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
        let all: Vec<_> = lock(&self.last).iter().chain(lock(&self.shared).iter()).cloned().collect();
        let memos: Vec<_> = all
            .iter()
            .map(|memo| &**memo)
            .filter(|memo| memo.is_for(step.settings(), &capabilities))
            .collect();

        let gathered =
            (0..installed.contributors.len()).map(|index| gather(installed, index, step, &memos, &all));
        let (sources, runtimes): (Vec<_>, Vec<_>) = gathered.unzip();
        let mut revisions = stage_revisions(installed, step);
        let same_sources =
            |memo: &Memo| memo.sources.iter().zip(&sources).all(|(a, b)| Arc::ptr_eq(&a.catalog, &b.catalog));
        let reused = memos
            .iter()
            .filter(|memo| revisions.is_some() && memo.revisions == revisions && same_sources(memo))
            .find_map(|memo| memo.plan.as_ref());
        let plan = reused.cloned().unwrap_or_else(|| {
            let (catalog, health) =
                stages::run(installed, step, sources.iter().map(|source| &*source.catalog));
            revisions.take_if(|_| health == stages::Health::Panicked);
            let known: Vec<_> = memos.iter().filter_map(|memo| memo.plan.as_ref()).collect();
            PlannedTools::new(catalog, &known)
        });

        let settings = step.settings().clone();
        let memo = Memo { settings, capabilities, sources, revisions, plan: Some(plan.clone()) };
        if reused.is_none() {
            self.share(&memo);
        }
        let previous = lock(&self.last).replace(Arc::new(memo));
        // Outside the lock, because this may run an executor's destructor.
        drop(previous);
        (plan, runtimes)
    }

    fn share(&self, memo: &Memo) {
        let mut memo = memo.clone();
        if !memo.revisions.as_ref().is_some_and(|revisions| revisions.iter().all(Revision::is_shared)) {
            (memo.revisions, memo.plan) = (None, None);
        }
        for source in &mut memo.sources {
            source.reusable.take_if(|(revision, _)| !revision.is_shared());
        }
        let _evicted = {
            let mut shared = lock(&self.shared);
            shared.insert(0, Arc::new(memo));
            evict(&mut shared)
        };
    }
}

/// Takes out the oldest memos. Many plans for one role or model do not push out the only one of another.
fn evict(shared: &mut Vec<Arc<Memo>>) -> Vec<Arc<Memo>> {
    let (mut newest, mut older) = (Vec::<Arc<Memo>>::new(), 0);
    let is_evicted = |memo: &mut Arc<Memo>| {
        if newest.iter().any(|newer| newer.is_for(&memo.settings, &memo.capabilities)) {
            older += usize::from(memo.plan.is_some());
            return memo.plan.is_none() || older > OLDER_PLANS;
        }
        newest.push(Arc::clone(memo));
        newest.len() > SHARED_SETTINGS
    };
    shared.extract_if(.., is_evicted).collect()
}

/// One source's tools. `memos` are those of `all` that were made under this step's settings.
fn gather(
    installed: &Installed,
    index: usize,
    step: &StepContext,
    memos: &[&Memo],
    all: &[Arc<Memo>],
) -> (Source, Runtimes) {
    let (name, contributor) = &installed.contributors[index];
    // Read before the tools, so that a change in between shows at the next step.
    let mut revision = contain(|| contributor.revision(step)).ok().flatten();
    for source in memos.iter().map(|memo| &memo.sources[index]) {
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
    let known = memos.iter().copied().chain(all.iter().map(|memo| &**memo));
    let equal = known.map(|memo| &memo.sources[index].catalog).find(|known| ***known == catalog);
    let catalog = equal.cloned().unwrap_or_else(|| Arc::new(catalog));
    (Source { catalog, reusable: revision.map(|revision| (revision, Arc::clone(&runtimes))) }, runtimes)
}

fn stage_revisions(installed: &Installed, step: &StepContext) -> Option<Vec<Revision>> {
    let policies = installed.policies.iter().map(|(_, policy)| policy.revision(step));
    let surfaces = installed.surfaces.iter().map(|(_, surface)| surface.revision(step));
    contain(|| policies.chain(surfaces).collect()).ok().flatten()
}
