//! A real model can call only what it was offered. Where a client lowered a tool, the script's call takes that form.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};
use toolyard_extension_api::{
    ArgumentDelta, FunctionCall, FunctionSpec, History, ModelEvent, ModelInfo, OpaqueItem, Prompt,
    ProviderInfo, ResponseItem, Schema, ToolName, ToolShapes, ToolSpec,
};
use toolyard_lowering::Lowering;

use crate::reply::Beat;

pub(super) fn custom_call_ids(beats: &[Beat]) -> HashSet<String> {
    let ids = beats.iter().filter_map(|beat| match beat {
        Beat::Event(ModelEvent::Item(ResponseItem::CustomToolCall(call))) => Some(call.call_id.clone()),
        _ => None,
    });
    ids.collect()
}

/// Rewrites the calls whose tools are on offer as plain functions. Any other goes out as the script has it.
pub(super) fn fit(beats: Vec<Beat>, offered: &[ToolSpec]) -> Vec<Beat> {
    // Nothing was lowered, so a flat name such as `a__b` is a tool of its own.
    if offered.iter().any(|spec| matches!(spec, ToolSpec::Namespace(_))) {
        return beats;
    }
    let functions = offered.iter().filter_map(|spec| match spec {
        ToolSpec::Function(function) => Some((function.name.as_str(), function)),
        _ => None,
    });
    let mut fitter = Fitter {
        functions: functions.collect(),
        custom: custom_call_ids(&beats),
        begun: HashSet::new(),
        beats: Vec::with_capacity(beats.len()),
    };
    for beat in beats {
        let beat = match beat {
            Beat::Event(ModelEvent::ArgumentDelta(delta)) => {
                Beat::Event(ModelEvent::ArgumentDelta(fitter.delta(delta)))
            }
            Beat::Event(ModelEvent::Item(item)) => Beat::Event(ModelEvent::Item(fitter.item(item))),
            other => other,
        };
        fitter.beats.push(beat);
    }
    fitter.beats
}

/// A call of a tool that is not on offer, in the only form that some APIs have.
pub(super) fn as_function(beat: Beat) -> Beat {
    let Beat::Event(ModelEvent::Item(item)) = &beat else { return beat };
    let arguments = match item {
        ResponseItem::FunctionCall(call) => call.arguments.clone(),
        ResponseItem::CustomToolCall(call) => json!({"input": call.input}).to_string(),
        ResponseItem::ToolSearchCall(call) => call.arguments.to_string(),
        _ => return beat,
    };
    let Some(tool) = item.tool_name() else { return beat };
    let mut call = FunctionCall::new(item.call_id().unwrap_or_default(), flat_name(&tool), arguments);
    call.extra = item.extra().cloned().unwrap_or_default();
    Beat::Event(ModelEvent::Item(ResponseItem::FunctionCall(call)))
}

pub(super) fn flat_name(tool: &ToolName) -> String {
    match tool.namespace() {
        Some(namespace) => format!("{namespace}__{}", tool.name()),
        None => tool.name().to_owned(),
    }
}

/// The text of a scripted reasoning item.
pub(super) fn summary(reasoning: &OpaqueItem) -> String {
    let parts = reasoning.extra.get("summary").and_then(Value::as_array).into_iter().flatten();
    parts.filter_map(|part| part["text"].as_str()).collect()
}

/// How reasoning that came back as text is recorded.
pub(super) fn reasoning(text: &str) -> ResponseItem {
    let summary = json!([{"type": "summary_text", "text": text}]);
    ResponseItem::Reasoning(OpaqueItem::new(Map::from_iter([("summary".into(), summary)])))
}

struct Fitter<'a> {
    functions: HashMap<&'a str, &'a FunctionSpec>,
    custom: HashSet<String>,
    /// Freeform calls whose JSON wrapper has been opened by a delta.
    begun: HashSet<String>,
    beats: Vec<Beat>,
}

impl<'a> Fitter<'a> {
    fn function(&self, tool: &ToolName) -> Option<&'a FunctionSpec> {
        let joined = flat_name(tool);
        // First, because beside a hashed name the joined one belongs to another tool.
        let hashed = hashed_name(tool, &joined).and_then(|name| self.functions.get(name.as_str()));
        hashed.or(self.functions.get(joined.as_str())).copied()
    }

    fn delta(&mut self, mut delta: ArgumentDelta) -> ArgumentDelta {
        let Some(function) = self.function(&delta.tool) else { return delta };
        if self.custom.contains(&delta.call_id) {
            let Some(field) = text_field(function) else { return delta };
            let quoted = Value::from(delta.delta).to_string();
            let unclosed = &quoted[..quoted.len() - 1];
            delta.delta = if self.begun.insert(delta.call_id.clone()) {
                format!("{{{}:{unclosed}", Value::from(field))
            } else {
                unclosed[1..].to_owned()
            };
        }
        delta.tool = ToolName::plain(function.name.as_str());
        delta
    }

    fn item(&mut self, item: ResponseItem) -> ResponseItem {
        let Some(function) = item.tool_name().and_then(|tool| self.function(&tool)) else { return item };
        let arguments = match (&item, text_field(function)) {
            (ResponseItem::FunctionCall(call), _) => call.arguments.clone(),
            (ResponseItem::CustomToolCall(call), Some(field)) => json!({field: call.input}).to_string(),
            (ResponseItem::ToolSearchCall(call), _) => call.arguments.to_string(),
            _ => return item,
        };
        let id = item.call_id().unwrap_or_default();
        if self.begun.remove(id) {
            let close = ArgumentDelta::new(id, ToolName::plain(function.name.as_str()), "\"}");
            self.beats.push(Beat::Event(ModelEvent::ArgumentDelta(close)));
        }
        let mut call = FunctionCall::new(id, function.name.as_str(), arguments);
        call.extra = item.extra().cloned().unwrap_or_default();
        ResponseItem::FunctionCall(call)
    }
}

/// What lowering calls `tool` when its joined name is too long or is taken.
fn hashed_name(tool: &ToolName, joined: &str) -> Option<String> {
    let names = std::iter::once(tool.clone()).chain(tool.namespace().map(|_| ToolName::plain(joined)));
    let specs: Vec<_> = names.map(|name| ToolSpec::function(name, "", Schema::no_parameters())).collect();
    let prompt = Prompt::new(History::new(), specs);
    let lowering = Lowering::new(&ProviderInfo::new("", ToolShapes::Lowered), &ModelInfo::default());
    Some(lowering.lower(&prompt).tools().first()?.functions().first()?.name.clone())
}

/// The parameter of a function of one string, which is what a freeform tool is lowered to.
fn text_field(function: &FunctionSpec) -> Option<&str> {
    let properties =
        function.parameters["properties"].as_object().filter(|properties| properties.len() == 1)?;
    properties.iter().find(|(_, schema)| schema["type"] == "string").map(|(name, _)| name.as_str())
}
