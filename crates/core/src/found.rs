//! A search's output declares its hits in every later request, so it must not outlive them.

use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{History, ResponseItem, ToolExposure, ToolName};

use crate::PlannedTools;

const GONE: &str = "The tools that this search found are no longer available.";

/// A request's copy of the history, in which our searches hold only tools that `plan` still offers.
pub(crate) fn without_lost_tools(history: History, plan: &PlannedTools) -> History {
    let mut pruned = history.clone();
    for (index, entry) in history.iter().enumerate() {
        let ResponseItem::ToolSearchOutput(output) = &entry.item else { continue };
        if entry.item.output_kind().is_none() || output.tools.iter().all(|hit| is_whole(hit, plan)) {
            continue;
        }
        let (mut entry, mut output) = (entry.clone(), output.clone());
        output.tools.retain_mut(|hit| {
            let namespace = hit["name"].clone();
            let Some(Value::Array(functions)) = hit.get_mut("tools") else { return is_whole(hit, plan) };
            functions.retain(|function| is_offered(namespace.as_str(), function, plan));
            !functions.is_empty()
        });
        entry.note = output.tools.is_empty().then(|| GONE.to_owned());
        entry.item = ResponseItem::ToolSearchOutput(output);
        pruned.replace(index, entry);
    }
    pruned
}

fn is_whole(hit: &Value, plan: &PlannedTools) -> bool {
    match hit["tools"].as_array() {
        Some(functions) => functions.iter().all(|function| is_offered(hit["name"].as_str(), function, plan)),
        None => is_offered(None, hit, plan),
    }
}

fn is_offered(namespace: Option<&str>, function: &Value, plan: &PlannedTools) -> bool {
    let name = function["name"].as_str().unwrap_or_default();
    let name = namespace.map_or_else(|| ToolName::plain(name), |space| ToolName::namespaced(space, name));
    plan.get(&name).is_some_and(|tool| tool.exposure() != ToolExposure::Hidden)
}
