use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::json;
use toolyard_protocol::{
    ContentItem, CustomToolCall, FunctionCall, History, HistoryEntry, Message, MessageRole, OutputBody,
    PayloadKind, ResponseItem, ToolName,
};

use crate::Lowering;
use crate::names::{MAX_NAME_BYTES, Names, hashed, is_legal};
use crate::search::Searched;
use crate::tools::{Form, INPUT};

/// The Responses API allows longer names inside a namespace.
const MAX_NATIVE_NAME_BYTES: usize = 128;
const IMAGE_MOVED: &str = "[The image follows in the next user message.]";
const IMAGE_OMITTED: &str = "[An image was left out: this model cannot read images.]";

/// An entry of the wire copy. Most need no change, and are not copied.
#[derive(Debug)]
pub(crate) enum WireEntry<'a> {
    Kept(&'a HistoryEntry),
    Changed(Arc<HistoryEntry>),
}

impl Deref for WireEntry<'_> {
    type Target = HistoryEntry;

    fn deref(&self) -> &HistoryEntry {
        match self {
            Self::Kept(entry) => entry,
            Self::Changed(entry) => entry,
        }
    }
}

pub(crate) fn lower<'a>(rules: &Lowering, history: &'a History, searched: &Searched) -> Vec<WireEntry<'a>> {
    let mut wire = Vec::with_capacity(history.len());
    let mut search_outputs = searched.outputs.iter().cloned();
    let mut moved_images = Vec::new();
    for entry in history.iter() {
        let item = &entry.item;
        if item.output_kind().is_none() {
            // Not sooner: nothing may stand between the outputs of one response.
            append_images(&mut wire, &mut moved_images);
        }
        if !is_from_model(item) {
            drop_trailing_reasoning(&mut wire);
        }
        let foreign = entry.provider.as_ref().is_some_and(|maker| *maker != rules.provider);
        if item.output_kind() == Some(PayloadKind::ToolSearch) {
            wire.extend(search_outputs.next().map(WireEntry::Changed));
            continue;
        }
        if foreign && !is_portable(item) {
            continue;
        }
        let mut entry = Cow::Borrowed(entry);
        if foreign && let Some(extra) = entry.to_mut().item.extra_mut() {
            // Item ids and signatures mean nothing, or something else, to another provider.
            extra.clear();
        }
        match rules.form {
            Form::Functions => as_function(&mut entry, &searched.tools.names),
            _ => legalise_name(&mut entry),
        }
        place_images(&mut entry, rules, &mut moved_images);
        wire.push(match entry {
            Cow::Borrowed(entry) => WireEntry::Kept(entry),
            Cow::Owned(entry) => WireEntry::Changed(Arc::new(entry)),
        });
    }
    append_images(&mut wire, &mut moved_images);
    drop_trailing_reasoning(&mut wire);
    wire
}

fn is_portable(item: &ResponseItem) -> bool {
    matches!(item, ResponseItem::Message(_)) || item.call_kind().is_some() || item.output_kind().is_some()
}

fn is_from_model(item: &ResponseItem) -> bool {
    match item {
        ResponseItem::Message(message) => message.role == MessageRole::Assistant,
        _ => item.output_kind().is_none(),
    }
}

/// A response that ended inside its reasoning leaves an item that APIs refuse without what followed it.
fn drop_trailing_reasoning(wire: &mut Vec<WireEntry<'_>>) {
    while wire.pop_if(|last| matches!(last.item, ResponseItem::Reasoning(_))).is_some() {}
}

fn as_function(entry: &mut Cow<'_, HistoryEntry>, names: &Names) {
    let item = &entry.item;
    if let ResponseItem::CustomToolCallOutput(output) = item {
        entry.to_mut().item = ResponseItem::FunctionCallOutput(output.clone());
        return;
    }
    let Some(name) = item.tool_name().map(|tool| names.flat(&tool)) else { return };
    let arguments = match item {
        ResponseItem::FunctionCall(call) if call.namespace.is_none() && call.name == name => return,
        ResponseItem::FunctionCall(call) => call.arguments.clone(),
        ResponseItem::CustomToolCall(call) => json!({INPUT: call.input}).to_string(),
        ResponseItem::ToolSearchCall(call) if call.arguments.is_object() => call.arguments.to_string(),
        _ => "{}".to_owned(),
    };
    let mut call = FunctionCall::new(item.call_id().unwrap_or_default(), name, arguments);
    call.extra = item.extra().cloned().unwrap_or_default();
    entry.to_mut().item = ResponseItem::FunctionCall(call);
}

/// A name that a model made up must not get every later request refused.
fn legalise_name(entry: &mut Cow<'_, HistoryEntry>) {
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

fn is_image(part: &ContentItem) -> bool {
    matches!(part, ContentItem::InputImage(_))
}

fn place_images(entry: &mut Cow<'_, HistoryEntry>, rules: &Lowering, moved: &mut Vec<ContentItem>) {
    let misplaced = match &entry.item {
        ResponseItem::Message(message) => !rules.reads_images && message.content.iter().any(is_image),
        ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output) => {
            !(rules.reads_images && rules.images_in_outputs)
                && matches!(&output.output, OutputBody::Content(parts) if parts.iter().any(is_image))
        }
        _ => false,
    };
    if !misplaced {
        return;
    }
    match &mut entry.to_mut().item {
        ResponseItem::Message(message) => {
            let images = message.content.iter_mut().filter(|part| is_image(part));
            images.for_each(|image| *image = ContentItem::text(IMAGE_OMITTED));
        }
        ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output) => {
            let OutputBody::Content(parts) = &mut output.output else { return };
            let images = parts.iter_mut().filter(|part| is_image(part));
            if rules.reads_images {
                moved.push(ContentItem::text(format!("From the output of call {}:", output.call_id)));
                moved.extend(images.map(|image| std::mem::replace(image, ContentItem::text(IMAGE_MOVED))));
            } else {
                images.for_each(|image| *image = ContentItem::text(IMAGE_OMITTED));
            }
            output.output = output.output.text().into();
        }
        _ => {}
    }
}

fn append_images(wire: &mut Vec<WireEntry<'_>>, moved: &mut Vec<ContentItem>) {
    if !moved.is_empty() {
        let message = Message::new(MessageRole::User, std::mem::take(moved));
        wire.push(WireEntry::Changed(Arc::new(ResponseItem::Message(message).into())));
    }
}
