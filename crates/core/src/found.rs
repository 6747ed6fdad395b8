//! A search's output declares its hits in every later request, so it must not outlive them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use toolyard_extension_api::{
    History, HistoryEntry, Json, JsonRef, ModelInfo, PayloadKind, ResponseItem, ToolExposure, ToolName,
};

use crate::plan::PlannedTools;

const GONE: &str = "The tools that this search found are no longer available.";

/// A request's copy of the history, in which our searches hold only tools that `plan` still offers.
///
/// Where an edit would cost the model its reasoning, a tool that has merely lapsed stays, and its calls fail.
pub(crate) fn without_lost_tools(history: History, plan: &PlannedTools, model: &ModelInfo) -> History {
    let stays = |tool: &ToolName| match plan.get(tool) {
        Some(planned) => planned.exposure() != ToolExposure::Hidden,
        None => model.binds_reasoning && plan.has_lapsed(tool),
    };
    let lost = history.derived_from_searches(&plan.key(), |searches| -> BTreeSet<_> {
        searches.iter().flat_map(|entry| hits(entry)).filter(|tool| !stays(tool)).collect()
    });
    if lost.is_empty() {
        return history;
    }
    history.fold(&lost, |copy: &mut History, entry| {
        copy.push_shared(with_hits(entry, |hit| !lost.contains(hit)))
    })
}

/// Takes a tool out of every search that found it, as when a provider refuses its spec. Gives the place of the first
/// entry that has changed.
pub fn forget_found_tool(history: &mut History, tool: &ToolName) -> Option<usize> {
    let first = history.iter().position(|entry| hits(entry).any(|hit| hit == *tool))?;
    let mut copy = History::new();
    history.shared_from(0).for_each(|entry| copy.push_shared(with_hits(entry, |hit| hit != tool)));
    *history = copy;
    Some(first)
}

pub(crate) fn was_found(history: &History, tool: &ToolName) -> bool {
    let all = |searches: &[&HistoryEntry]| searches.iter().flat_map(|entry| hits(entry)).collect();
    history.derived_from_searches::<_, HashSet<ToolName>>(&(), all).contains(tool)
}

/// The entry with only those hits that stay.
fn with_hits(entry: &Arc<HistoryEntry>, stays: impl Fn(&ToolName) -> bool) -> Arc<HistoryEntry> {
    let mut output = match &entry.item {
        ResponseItem::ToolSearchOutput(output) if !hits(entry).all(|tool| stays(&tool)) => output.clone(),
        _ => return Arc::clone(entry),
    };
    output.tools.retain_mut(|hit| {
        let Some(functions) = hit.view().get("tools") else { return stays(&name_of(None, hit.view())) };
        let left: Vec<_> = functions.items().filter(|it| stays(&name_of(Some(hit), *it))).collect();
        let has_any = !left.is_empty();
        *hit = hit.with("tools", Json::array(left));
        has_any
    });
    let mut entry = HistoryEntry::clone(entry);
    entry.note = output.tools.is_empty().then(|| GONE.to_owned());
    entry.item = ResponseItem::ToolSearchOutput(output);
    Arc::new(entry)
}

/// The tools that an entry declares, if it is the output of one of our searches.
fn hits(entry: &HistoryEntry) -> impl Iterator<Item = ToolName> {
    let hits = match &entry.item {
        ResponseItem::ToolSearchOutput(output)
            if entry.item.output_kind() == Some(PayloadKind::ToolSearch) =>
        {
            &output.tools[..]
        }
        _ => &[],
    };
    hits.iter().flat_map(|hit| {
        let functions = hit.view().get("tools");
        let in_namespace = functions.into_iter().flat_map(JsonRef::items).map(|it| name_of(Some(hit), it));
        in_namespace.chain(functions.is_none().then(|| name_of(None, hit.view())))
    })
}

fn name_of(namespace: Option<&Json>, function: JsonRef<'_>) -> ToolName {
    let name = function.at("name").as_str().unwrap_or_default();
    match namespace.and_then(|namespace| namespace.at("name").as_str()) {
        Some(namespace) => ToolName::namespaced(&*namespace, &*name),
        None => ToolName::plain(&*name),
    }
}
