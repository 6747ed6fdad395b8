//! Keeps each tenant's evidence apart, and adds to it what that tenant's threads do.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use toolyard_base::lock;
use toolyard_extension_api::{
    CallOutcome, Ephemeral, Observer, Secrets, Tenant, ThreadContext, ToolInvocation, ToolName,
};

use super::evidence::words;
use super::file::EvidenceFile;
use super::recent_searches::{Asked, RecentSearches};
use super::tenant_evidence::TenantEvidence;
use crate::Part;

/// How many tenants' evidence stays in memory. Another's is read again at its next search.
const MAX_OPEN: usize = 64;

pub(crate) struct EvidenceStore {
    folder: PathBuf,
    /// By tenant, the last used first.
    open: Mutex<VecDeque<(Option<String>, Arc<TenantEvidence>)>>,
}

impl EvidenceStore {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, open: Mutex::default() }
    }

    /// It reads no file.
    pub(crate) fn learned(&self, thread: &ThreadContext) -> Arc<TenantEvidence> {
        let tenant = Tenant::of(thread);
        let tenant = tenant.as_ref().map(Tenant::id);
        let mut open = lock(&self.open);
        let known = open.iter().position(|(id, _)| id.as_deref() == tenant).and_then(|at| open.remove(at));
        let (id, learned) = known.unwrap_or_else(|| {
            (
                tenant.map(str::to_owned),
                Arc::new(TenantEvidence::new(EvidenceFile::new(&self.folder, tenant))),
            )
        });
        // One that is being searched or saved stays.
        while open.len() >= MAX_OPEN
            && let Some(idle) = open.iter().rposition(|(_, learned)| Arc::strong_count(learned) == 1)
        {
            open.remove(idle);
        }
        open.push_front((id, Arc::clone(&learned)));
        learned
    }

    /// Gives the faults that have not been told yet.
    pub(crate) async fn save(&self) -> Vec<String> {
        let open: Vec<_> = lock(&self.open).iter().map(|(_, learned)| Arc::clone(learned)).collect();
        if open.is_empty() {
            return Vec::new();
        }
        let save = move || {
            open.iter().inspect(|learned| learned.save()).filter_map(|learned| learned.warning()).collect()
        };
        tokio::task::spawn_blocking(save).await.unwrap_or_default()
    }
}

/// Notes a search in its thread. `query` is `None` if it only named or listed tools, and `missed` has the tools
/// among which it found none.
pub(crate) fn note_search(
    call: &ToolInvocation,
    query: Option<&str>,
    hits: impl Iterator<Item = ToolName>,
    missed: Vec<Part>,
) {
    if Ephemeral::marks(call.thread()) {
        return;
    }
    let query = query.map(|query| call.thread().secrets().mask(query).replace(Secrets::MASK, " "));
    let asked = Asked::new(call.step(), query.as_deref().map(words).unwrap_or_default(), hits, missed);
    call.thread().data().update(|searches: &mut RecentSearches| searches.push(asked));
}

/// Learns from the calls that succeed.
pub(crate) struct Learner(pub(crate) Arc<EvidenceStore>);

impl Observer for Learner {
    fn call_finished(&self, call: &ToolInvocation, outcome: CallOutcome) {
        if outcome != CallOutcome::Completed {
            return;
        }
        let Some(searches) = call.thread().data().get::<Mutex<RecentSearches>>() else { return };
        let lessons = lock(&searches).called(call.planned_name(), call.step());
        if !lessons.is_empty() {
            self.0.learned(call.thread()).teach(lessons);
        }
    }

    fn name(&self) -> &str {
        "Search"
    }
}
