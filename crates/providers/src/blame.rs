//! Says which part of a prompt a refusal is about. Servers name parts of the wire copy, which the host never sees.

use toolyard_extension_api::{ModelError, ModelErrorKind as Kind, Refused, ResponseItem, ToolName, ToolSpec};
use toolyard_lowering::Lowered;

use crate::messages::refused_thinking;

pub(crate) fn blame(error: ModelError, lowered: &Lowered<'_>) -> ModelError {
    let message = error.to_string();
    match error.kind() {
        Kind::StaleReasoning => match refused_thinking(&message, lowered) {
            Some(index) => error.with_refused(Refused::Entry(index)),
            None => error,
        },
        Kind::InvalidRequest => {
            let declared =
                |name| lowered.lifter().lift_item(ResponseItem::function_call("", name, "")).tool_name();
            let (error, tools) = match by_place(&message, lowered) {
                Some((place, spec)) => {
                    let tools: Vec<_> = spec.tool_names().into_iter().filter_map(declared).collect();
                    let names: Vec<_> = tools.iter().map(|tool| format!("`{tool}`")).collect();
                    let message = format!("{message}; tool {place} is {}", names.join(", "));
                    (ModelError::new(error.kind(), message), tools)
                }
                None => (error, by_name(&message, lowered).into_iter().filter_map(declared).collect()),
            };
            match <[ToolName; 1]>::try_from(tools) {
                Ok([tool]) => error.with_refused(Refused::Tool(tool)),
                Err(_) => error,
            }
        }
        _ => error,
    }
}

/// As `tools.3`, `tools[3]` or `function_declarations[3]`. One that follows `input[…]` is inside a search's output.
fn by_place<'a>(message: &str, lowered: &'a Lowered<'_>) -> Option<(usize, &'a ToolSpec)> {
    ["function_declarations", "tools"].into_iter().find_map(|list| {
        message.match_indices(list).find_map(|(at, _)| {
            let rest = message[at + list.len()..].strip_prefix(['.', '['])?;
            let place = rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
            let is_nested = list == "tools" && message[..at].ends_with("].");
            Some((place, lowered.tools().get(place).filter(|_| !is_nested)?))
        })
    })
}

/// The wire names of the tools that a refusal of a schema quotes, those that searches declare included.
fn by_name(message: &str, lowered: &Lowered<'_>) -> Vec<ToolName> {
    if !message.to_lowercase().contains("schema") {
        return Vec::new();
    }
    let hits = lowered.input().flat_map(|entry| match &entry.item {
        ResponseItem::ToolSearchOutput(search) => &search.tools[..],
        _ => &[],
    });
    let hits: Vec<ToolSpec> = hits.filter_map(|hit| ToolSpec::from_json(hit.view()).ok()).collect();
    let is_quoted =
        |name: &str| ['\'', '"', '`'].iter().any(|quote| message.contains(&format!("{quote}{name}{quote}")));
    let names = lowered.tools().iter().chain(&hits).flat_map(ToolSpec::tool_names);
    let mut names: Vec<_> =
        names.filter(|name| is_quoted(name.name()) || is_quoted(&name.to_string())).collect();
    names.sort();
    names.dedup();
    names
}
