//! The wire form of one call or output.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::json;
use toolyard_protocol::{CustomToolCall, FunctionCall, HistoryEntry, ResponseItem, ToolName};

use crate::names::{MAX_NAME_BYTES, Names, hashed, is_legal};
use crate::reserved;
use crate::tools::INPUT;

/// The Responses API allows longer names inside a namespace.
const MAX_NATIVE_NAME_BYTES: usize = 128;

pub(crate) fn set_id(entry: &mut Cow<'_, HistoryEntry>, id: &str) {
    if entry.item.call_id() != Some(id) {
        entry.to_mut().item.set_call_id(id);
    }
}

pub(crate) fn as_function(entry: &mut Cow<'_, HistoryEntry>, names: &Names) {
    let item = &entry.item;
    let Some(name) = item.tool_name().map(|tool| names.flat(&tool)) else { return };
    let arguments = match item {
        // Servers parse the arguments of earlier calls, and refuse the request if they cannot.
        ResponseItem::FunctionCall(call) if !is_object(&call.arguments) => "{}".to_owned(),
        ResponseItem::FunctionCall(call) if call.namespace.is_none() && call.name == name => return,
        ResponseItem::FunctionCall(call) => call.arguments.clone(),
        ResponseItem::CustomToolCall(call) => json!({INPUT: call.input}).to_string(),
        ResponseItem::ToolSearchCall(call) if call.arguments.view().is_object() => call.arguments.to_string(),
        _ => "{}".to_owned(),
    };
    let mut call = FunctionCall::new(item.call_id().unwrap_or_default(), name, arguments);
    call.extra = item.extra().cloned().unwrap_or_default();
    let mut lowered = HistoryEntry::new(ResponseItem::FunctionCall(call));
    lowered.provider.clone_from(&entry.provider);
    *entry = Cow::Owned(lowered);
}

fn is_object(arguments: &str) -> bool {
    arguments.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}

/// A name that a model made up must not get every later request refused.
pub(crate) fn legalise_name(entry: &mut Cow<'_, HistoryEntry>) {
    let (ResponseItem::FunctionCall(FunctionCall { namespace, name, .. })
    | ResponseItem::CustomToolCall(CustomToolCall { namespace, name, .. })) = &entry.item
    else {
        return;
    };
    if is_legal(name, MAX_NATIVE_NAME_BYTES) && namespace.as_ref().is_none_or(|n| is_legal(n, MAX_NAME_BYTES))
    {
        return;
    }
    let tool = entry.item.tool_name().unwrap_or_else(|| ToolName::plain(""));
    let flat = match tool.namespace() {
        None if is_legal(tool.name(), MAX_NATIVE_NAME_BYTES) => tool.name().to_owned(),
        _ => hashed(&tool, 0),
    };
    if let ResponseItem::FunctionCall(FunctionCall { namespace, name, .. })
    | ResponseItem::CustomToolCall(CustomToolCall { namespace, name, .. }) = &mut entry.to_mut().item
    {
        (*namespace, *name) = (None, flat);
    }
}

pub(crate) fn rename_reserved(entry: &mut Cow<'_, HistoryEntry>) {
    if let ResponseItem::FunctionCall(call) = &entry.item
        && let Some(namespace) = call.namespace.as_deref().and_then(reserved::stand_in)
        && let ResponseItem::FunctionCall(call) = &mut entry.to_mut().item
    {
        call.namespace = Some(namespace);
    }
}

pub(crate) fn as_function_output(entry: &mut Cow<'_, HistoryEntry>) {
    if let ResponseItem::CustomToolCallOutput(output) = &entry.item {
        entry.to_mut().item = ResponseItem::FunctionCallOutput(output.clone());
    }
}
