use std::sync::{Arc, OnceLock, Weak};

use toolyard_protocol::{History, HistoryEntry, Json, PayloadKind, ResponseItem, ToolSearchOutput, ToolSpec};

use crate::binding;
use crate::hits::Hits;
use crate::target::{Form, Target};
use crate::tools::{WireTools, declared, flatten, mend};

/// The tools on offer after a conversation's searches.
#[derive(Debug)]
pub(crate) struct Searched {
    pub(crate) tools: WireTools,
    /// The wire copy of each search's output, in order.
    pub(crate) outputs: Vec<Arc<HistoryEntry>>,
    digests: OnceLock<Vec<u64>>,
}

/// Tells the wire copies of tool lists apart, and keeps none alive.
#[derive(Clone)]
struct ListKey(Weak<Searched>);

impl PartialEq for ListKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Searched {
    /// Before any search.
    pub(crate) fn new(specs: &[ToolSpec], target: Target) -> Self {
        Self { tools: WireTools::new(specs, target), outputs: Vec::new(), digests: OnceLock::new() }
    }

    /// The result stays with the history, so it is made once for each search and goes when its thread does.
    pub(crate) fn after(self: Arc<Self>, history: &History, target: Target) -> Arc<Self> {
        let extended = history.derived_from_searches(&ListKey(Arc::downgrade(&self)), |searches| {
            let mut tools = (!searches.is_empty()).then(|| self.tools.clone())?;
            let outputs = match target.form {
                Form::Functions => join_hits(&mut tools, searches, target),
                _ => mend_hits(&mut tools, searches, target),
            };
            Some(Arc::new(Self { tools, outputs, digests: OnceLock::new() }))
        });
        Option::clone(&extended).unwrap_or(self)
    }

    pub(crate) fn digests(&self) -> &[u64] {
        self.digests.get_or_init(|| binding::digests(&self.tools.list, &self.outputs))
    }
}

fn outputs<'a>(
    searches: &[&'a HistoryEntry],
) -> impl Iterator<Item = (&'a HistoryEntry, &'a ToolSearchOutput)> {
    searches.iter().filter_map(|entry| match &entry.item {
        ResponseItem::ToolSearchOutput(output) => Some((*entry, output)),
        _ => None,
    })
}

/// Leaves the hits in their outputs, with the gaps in their schemas filled.
fn mend_hits(tools: &mut WireTools, searches: &[&HistoryEntry], target: Target) -> Vec<Arc<HistoryEntry>> {
    let mended = outputs(searches).map(|(entry, output)| {
        let mut output = output.clone();
        output.tools.retain_mut(|hit| {
            let Ok(spec) = ToolSpec::from_json(hit.view()) else { return true };
            let Some(mended) = mend(&spec, target, &mut tools.diagnostics) else { return false };
            tools.found.extend(spec.tool_names());
            if mended != spec {
                *hit = mended.to_json();
            }
            true
        });
        with_item(entry, ResponseItem::ToolSearchOutput(output))
    });
    mended.collect()
}

/// Appends the hits to the list, and makes each search's output name them or refer to them.
fn join_hits(tools: &mut WireTools, searches: &[&HistoryEntry], target: Target) -> Vec<Arc<HistoryEntry>> {
    // A tool that was referred to can never be unloaded, and a list cannot be deferred whole.
    let by_reference = target.tool_references && target.max_tools.is_none() && !tools.list.is_empty();
    let offered = Arc::clone(&tools.names);
    let names = Arc::make_mut(&mut tools.names);
    let mut hits = Hits::new(target.max_tools.map_or(usize::MAX, |cap| cap.saturating_sub(tools.list.len())));
    let mut lowered = Vec::new();
    for (entry, output) in outputs(searches) {
        let specs = output.tools.iter().filter_map(|hit| ToolSpec::from_json(hit.view()).ok());
        let specs: Vec<_> = specs.filter_map(|spec| mend(&spec, target, &mut tools.diagnostics)).collect();
        names.add(specs.iter().flat_map(declared));
        let functions = specs.iter().flat_map(|spec| flatten(spec, names));
        let change = hits.load(functions, |name| offered.real(name).is_some());
        tools.diagnostics.extend(target.max_tools.and_then(|cap| change.diagnostic(cap)));
        let call_id = output.call_id.as_deref().unwrap_or_default();
        let item = if by_reference && !change.callable.is_empty() {
            let references = change.callable.iter().map(|name| reference(name)).collect::<Vec<_>>();
            ResponseItem::ToolSearchOutput(ToolSearchOutput::completed(call_id, references))
        } else {
            let text = entry.note.clone().unwrap_or_else(|| change.for_model());
            ResponseItem::output(PayloadKind::Function, call_id, text)
        };
        lowered.push(with_item(entry, item));
    }
    let hits = hits.into_functions().map(|mut function| {
        function.defer_loading = by_reference;
        ToolSpec::from(function)
    });
    tools.list = tools.list.iter().cloned().chain(hits).collect::<Vec<_>>().into();
    lowered
}

fn reference(name: &str) -> Json {
    Json::object([("tool_name", name), ("type", "tool_reference")])
}

fn with_item(entry: &HistoryEntry, item: ResponseItem) -> Arc<HistoryEntry> {
    let mut copy = HistoryEntry::new(item);
    copy.failed = entry.failed;
    copy.provider.clone_from(&entry.provider);
    Arc::new(copy)
}
