use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use toolyard_protocol::{History, HistoryEntry, PayloadKind, ResponseItem, ToolSearchOutput, ToolSpec};

use crate::hits::Hits;
use crate::tools::{Form, Target, WireTools, declared, flatten, mend};

/// How many conversations can share one tool list before their hits are converted again.
const REMEMBERED: usize = 16;

/// What is derived from one tool list: its wire copy, and that copy as searches have extended it.
#[derive(Debug)]
pub(crate) struct Offer {
    target: Target,
    unsearched: Arc<Searched>,
    recent: Mutex<VecDeque<Arc<Searched>>>,
}

/// The tools on offer after a conversation's searches.
#[derive(Debug, Default)]
pub(crate) struct Searched {
    pub(crate) tools: WireTools,
    /// The wire copy of each search's output, in order.
    pub(crate) outputs: Vec<Arc<HistoryEntry>>,
    /// The conversation that this was made from. Holding it keeps `addresses` from being reused.
    _history: History,
    addresses: Vec<usize>,
}

fn searches(history: &History) -> impl Iterator<Item = (&HistoryEntry, &ToolSearchOutput)> {
    history.iter().filter_map(|entry| match &entry.item {
        ResponseItem::ToolSearchOutput(output) if entry.item.output_kind().is_some() => Some((entry, output)),
        _ => None,
    })
}

impl Offer {
    pub(crate) fn new(specs: &[ToolSpec], target: Target) -> Self {
        let unsearched = Arc::new(Searched { tools: WireTools::new(specs, target), ..Searched::default() });
        Self { target, unsearched, recent: Mutex::default() }
    }

    pub(crate) fn after(&self, history: &History) -> Arc<Searched> {
        // Snapshots of a history share their entries, which never change, so an address identifies one.
        let addresses: Vec<_> =
            searches(history).map(|(entry, _)| std::ptr::from_ref(entry).addr()).collect();
        if addresses.is_empty() {
            return Arc::clone(&self.unsearched);
        }
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = recent().iter().find(|known| known.addresses == addresses) {
            return Arc::clone(known);
        }
        let mut tools = self.unsearched.tools.clone();
        let outputs = match self.target.form {
            Form::Functions => join_hits(&mut tools, history, self.target),
            _ => mend_hits(&mut tools, history),
        };
        let searched = Arc::new(Searched { tools, outputs, _history: history.clone(), addresses });
        let mut recent = recent();
        recent.retain(|older| !searched.addresses.starts_with(&older.addresses));
        recent.push_front(Arc::clone(&searched));
        recent.truncate(REMEMBERED);
        searched
    }
}

/// Leaves the hits in their outputs, with the gaps in their schemas filled.
fn mend_hits(tools: &mut WireTools, history: &History) -> Vec<Arc<HistoryEntry>> {
    let mended = searches(history).map(|(entry, output)| {
        let mut output = output.clone();
        output.tools.retain_mut(|hit| {
            let Ok(spec) = ToolSpec::deserialize(&*hit) else { return true };
            let Some(mended) = mend(&spec, Target::NATIVE, &mut tools.diagnostics) else { return false };
            if mended != spec {
                *hit = serde_json::json!(mended);
            }
            true
        });
        with_item(entry, ResponseItem::ToolSearchOutput(output))
    });
    mended.collect()
}

/// Appends the hits to the list, and makes each search's output name them.
fn join_hits(tools: &mut WireTools, history: &History, target: Target) -> Vec<Arc<HistoryEntry>> {
    let offered = Arc::clone(&tools.names);
    let names = Arc::make_mut(&mut tools.names);
    let mut hits = Hits::new(target.max_tools.map_or(usize::MAX, |cap| cap.saturating_sub(tools.list.len())));
    let mut outputs = Vec::new();
    for (entry, output) in searches(history) {
        let specs = output.tools.iter().filter_map(|hit| ToolSpec::deserialize(hit).ok());
        let specs: Vec<_> = specs.filter_map(|spec| mend(&spec, target, &mut tools.diagnostics)).collect();
        names.add(specs.iter().flat_map(declared));
        let functions = specs.iter().flat_map(|spec| flatten(spec, names));
        let change = hits.load(functions, |name| offered.real(name).is_some());
        tools.diagnostics.extend(target.max_tools.and_then(|cap| change.diagnostic(cap)));
        let text = entry.note.clone().unwrap_or_else(|| change.for_model());
        let call_id = output.call_id.as_deref().unwrap_or_default();
        outputs.push(with_item(entry, ResponseItem::output(PayloadKind::Function, call_id, text)));
    }
    tools.list = tools.list.iter().cloned().chain(hits.into_specs()).collect::<Vec<_>>().into();
    outputs
}

fn with_item(entry: &HistoryEntry, item: ResponseItem) -> Arc<HistoryEntry> {
    let mut copy = HistoryEntry::new(item);
    copy.failed = entry.failed;
    copy.provider.clone_from(&entry.provider);
    Arc::new(copy)
}
