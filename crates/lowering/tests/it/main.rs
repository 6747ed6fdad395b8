#![allow(missing_docs, clippy::unwrap_used, clippy::panic)]

mod any_history;
mod cap;
mod history;
mod lift;
mod prefix;
mod schemas;
mod search;
mod tools;

use serde_json::{Value, json};
use toolyard_lowering::{Lowered, Lowering, Rules};
use toolyard_protocol::*;

fn rules(shapes: ToolShapes) -> Lowering {
    Lowering::new(&ProviderInfo::new("here", shapes), &ModelInfo::new("model"))
}

const APIS: [Rules; 3] = [Rules::Responses, Rules::Chat, Rules::Messages];

/// For a provider that claims native tools, which only Responses has.
fn api(api: Rules) -> Lowering {
    rules(ToolShapes::Native).rules(api)
}

fn found(id: &str, specs: &[ToolSpec]) -> ResponseItem {
    let mut specs = specs.to_vec();
    specs.iter_mut().flat_map(ToolSpec::functions_mut).for_each(|function| function.defer_loading = true);
    ResponseItem::ToolSearchOutput(ToolSearchOutput::completed(
        id,
        specs.iter().map(|spec| json!(spec)).collect(),
    ))
}

fn searching(id: &str) -> ResponseItem {
    ResponseItem::ToolSearchCall(ToolSearchCall::new(id, json!({"query": "words"})))
}

/// A search and its result.
fn finding(id: &str, specs: &[ToolSpec]) -> [ResponseItem; 2] {
    [searching(id), found(id, specs)]
}

fn output(id: &str, text: &str) -> ResponseItem {
    ResponseItem::output(PayloadKind::Function, id, text)
}

fn lower(prompt: &Prompt) -> Lowered<'_> {
    rules(ToolShapes::Lowered).lower(prompt)
}

fn function(name: impl Into<ToolName>) -> ToolSpec {
    ToolSpec::function(name, "Does it.", Schema::no_parameters())
}

fn patch() -> ToolSpec {
    FreeformSpec::new("apply_patch", "Edits files.", FreeformFormat::lark("start: LINE+")).into()
}

fn search() -> ToolSpec {
    ToolSearchSpec::new("Finds tools.", json!({"type": "object", "properties": {"query": {}}})).into()
}

fn offering(tools: impl Into<Vec<ToolSpec>>) -> Prompt {
    Prompt::new(History::new(), tools.into())
}

fn names(lowered: &Lowered<'_>) -> Vec<String> {
    lowered.tools().iter().flat_map(ToolSpec::tool_names).map(|name| name.to_string()).collect()
}

fn input(lowered: &Lowered<'_>) -> Value {
    lowered.input().map(|entry| json!(entry.item)).collect()
}

fn item(value: Value) -> ResponseItem {
    serde_json::from_value(value).unwrap()
}

fn call(name: &str, arguments: &str) -> ResponseItem {
    ResponseItem::function_call("c1", ToolName::plain(name), arguments)
}

fn is_legal(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
}
