//! The order of the wire copy: each response, then the outputs of its calls, then whatever came next.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use toolyard_protocol::{History, HistoryEntry, Message, MessageRole, PayloadKind, ResponseItem};

use crate::binding::Stamps;
use crate::call_ids::CallIds;
use crate::search::Searched;
use crate::tools::Form;
use crate::{Lowering, Rules, blank, calls, images, origin};

const NO_OUTPUT: &str = "No output was recorded: the call may or may not have taken effect.";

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

impl<'a> From<Cow<'a, HistoryEntry>> for WireEntry<'a> {
    fn from(entry: Cow<'a, HistoryEntry>) -> Self {
        match entry {
            Cow::Borrowed(entry) => Self::Kept(entry),
            Cow::Owned(entry) => Self::Changed(Arc::new(entry)),
        }
    }
}

pub(crate) fn lower<'a>(
    lowering: &Lowering,
    history: &'a History,
    searched: &Searched,
    stamps: Option<&Stamps>,
) -> Vec<WireEntry<'a>> {
    let mut answers = answers(history, searched);
    let mut wire = Wire {
        lowering,
        searched,
        ids: CallIds::new(lowering, history.len() / 2),
        entries: Vec::with_capacity(history.len()),
        response_start: 0,
        outputs: Vec::new(),
    };
    let mut searches = 0;
    for (entry, answer) in history.iter().zip(&mut answers) {
        if let Some(kind) = entry.item.output_kind() {
            searches += usize::from(kind == PayloadKind::ToolSearch);
            wire.end_response();
        } else if let Some(kind) = entry.item.call_kind() {
            wire.push_call(entry, answer.take().unwrap_or_else(|| no_output(kind, lowering)));
        } else if origin::is_understood(entry, lowering)
            && stamps.is_none_or(|stamps| stamps.hold_for(&entry.item, searches))
        {
            let mut entry = Cow::Borrowed(entry);
            if !blank::trim_message(&mut entry) {
                continue;
            }
            origin::strip(&mut entry, lowering);
            images::place(&mut entry, lowering, &mut Vec::new());
            if is_from_model(&entry.item) {
                wire.entries.push(entry.into());
            } else {
                wire.end_response();
                wire.entries.push(entry.into());
                wire.response_start += 1;
            }
        }
    }
    wire.end_response();
    wire.entries
}

/// Each call's output, at the place of the call. An output that answers no call is in none.
fn answers<'a>(history: &'a History, searched: &Searched) -> Vec<Option<WireEntry<'a>>> {
    let mut answers: Vec<_> = history.iter().map(|_| None).collect();
    let mut search_outputs = searched.outputs.iter();
    // Only open calls, which are few. Of several with one id, the first of the latest response is answered.
    let mut open: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut response = Vec::new();
    for (place, entry) in history.iter().enumerate() {
        let id = entry.item.call_id().unwrap_or_default();
        if entry.item.call_kind().is_some() {
            response.push((id, place));
        }
        if is_from_model(&entry.item) {
            continue;
        }
        let output = match entry.item.output_kind() {
            Some(PayloadKind::ToolSearch) => search_outputs.next().cloned().map(WireEntry::Changed),
            kind => kind.map(|_| WireEntry::Kept(entry)),
        };
        let fits =
            |call: usize| history.get(call).and_then(|it| it.item.call_kind()) == entry.item.output_kind();
        // Most responses have one call, whose output comes next. Each step passes them all, so they skip the table.
        if let [(only, call)] = response[..]
            && only == id
            && fits(call)
        {
            answers[call] = output;
            response.clear();
            continue;
        }
        for (id, call) in response.drain(..).rev() {
            open.entry(id).or_default().push(call);
        }
        let Some(calls) = open.get_mut(id) else { continue };
        if let Some(call) = calls.pop_if(|call| fits(*call)) {
            answers[call] = output;
        }
        if calls.is_empty() {
            open.remove(id);
        }
    }
    answers
}

fn no_output(kind: PayloadKind, lowering: &Lowering) -> WireEntry<'static> {
    let kind = if lowering.form() == Form::Functions { PayloadKind::Function } else { kind };
    let mut entry = HistoryEntry::new(ResponseItem::output(kind, "", NO_OUTPUT));
    entry.failed = true;
    WireEntry::Changed(Arc::new(entry))
}

fn is_from_model(item: &ResponseItem) -> bool {
    match item {
        ResponseItem::Message(message) => message.role == MessageRole::Assistant,
        _ => item.output_kind().is_none(),
    }
}

struct Wire<'a, 'b> {
    lowering: &'b Lowering,
    searched: &'b Searched,
    ids: CallIds<'a>,
    entries: Vec<WireEntry<'a>>,
    /// Where in `entries` the model's current response starts.
    response_start: usize,
    /// The outputs of its calls, each with the wire id of the call.
    outputs: Vec<(WireEntry<'a>, Cow<'a, str>)>,
}

impl<'a> Wire<'a, '_> {
    fn push_call(&mut self, call: &'a HistoryEntry, output: WireEntry<'a>) {
        let own_id = call.item.call_id().unwrap_or_default();
        let mut call = Cow::Borrowed(call);
        origin::strip(&mut call, self.lowering);
        match self.lowering.form() {
            Form::Functions => calls::as_function(&mut call, &self.searched.tools.names),
            _ => calls::legalise_name(&mut call),
        }
        if self.lowering.renames_reserved() {
            calls::rename_reserved(&mut call);
        }
        let id = self.ids.stand_in(own_id).map_or(Cow::Borrowed(own_id), Cow::Owned);
        calls::set_id(&mut call, &id);
        self.entries.push(call.into());
        self.outputs.push((output, id));
    }

    fn end_response(&mut self) {
        // A response that ended inside its reasoning leaves an item that APIs refuse without what followed it.
        while self.entries.pop_if(|last| matches!(last.item, ResponseItem::Reasoning(_))).is_some() {}
        if self.lowering.rules != Rules::Responses {
            let response = &mut self.entries[self.response_start..];
            // Messages refuses thinking that has moved, so nothing before the last of it does.
            let thinking =
                response.iter().rposition(|entry| matches!(entry.item, ResponseItem::Reasoning(_)));
            let start = thinking.filter(|_| self.lowering.rules == Rules::Messages).unwrap_or(0);
            response[start..].sort_by_key(|entry| entry.item.call_kind().is_some());
        }
        let mut moved_images = Vec::new();
        for (output, id) in self.outputs.drain(..) {
            let mut copy = Cow::Borrowed(&*output);
            origin::strip(&mut copy, self.lowering);
            calls::set_id(&mut copy, &id);
            blank::trim_output(&mut copy);
            images::place(&mut copy, self.lowering, &mut moved_images);
            if self.lowering.form() == Form::Functions {
                calls::as_function_output(&mut copy);
            }
            self.entries.push(match copy {
                Cow::Owned(copy) => WireEntry::Changed(Arc::new(copy)),
                Cow::Borrowed(_) => output,
            });
        }
        // Not sooner: nothing may stand between the outputs of one response.
        if !moved_images.is_empty() {
            let message = ResponseItem::Message(Message::new(MessageRole::User, moved_images));
            self.entries.push(WireEntry::Changed(Arc::new(message.into())));
        }
        self.response_start = self.entries.len();
    }
}
