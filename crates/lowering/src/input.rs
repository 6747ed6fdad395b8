//! The order of the wire copy: each response, then the outputs of its calls, then whatever came next.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use toolyard_protocol::{HistoryEntry, Message, MessageRole, PayloadKind, ResponseItem, ToolName};

use crate::binding::Stamps;
use crate::call_ids::CallIds;
use crate::search::Searched;
use crate::target::Form;
use crate::{Lowering, Rules, blank, calls, images, origin};

const NO_OUTPUT: &str = "No output was recorded: the call may or may not have taken effect.";

/// Most entries need no change, and are shared with the history.
pub(crate) type Entry = Arc<HistoryEntry>;

/// All that the wire form of an entry needs to know of those before it.
#[derive(Clone, Default)]
pub(crate) struct Past {
    ids: CallIds,
    pub(crate) searches: usize,
    /// The tools whose flat names have been written.
    pub(crate) called: HashSet<ToolName>,
}

/// What a request's entries are lowered for.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub(crate) lowering: &'a Lowering,
    pub(crate) searched: &'a Arc<Searched>,
    pub(crate) stamps: Option<&'a Stamps>,
}

/// How many of the entries have a wire form that no later one can change: those up to an output or a user's message,
/// before which every call has its answer.
pub(crate) fn final_len(entries: &[&Entry]) -> usize {
    let (mut len, mut awaited) = (0, 0);
    for (place, (entry, answer)) in entries.iter().zip(answers(entries)).enumerate() {
        if entry.item.call_kind().is_some() {
            awaited = awaited.max(answer.unwrap_or(usize::MAX));
        }
        let is_users = matches!(&entry.item, ResponseItem::Message(it) if it.role == MessageRole::User);
        if awaited <= place && (is_users || entry.item.output_kind().is_some()) {
            len = place + 1;
        }
    }
    len
}

/// `entries` must start where [`final_len`] has ended. `past` is copied only if they hold a call.
pub(crate) fn lower(entries: &[&Entry], past: &mut Cow<'_, Past>, terms: Terms<'_>) -> Vec<Entry> {
    let Terms { lowering, searched, stamps } = terms;
    let is_search = |entry: &Entry| entry.item.output_kind() == Some(PayloadKind::ToolSearch);
    let mut search_outputs = searched.outputs.iter().skip(past.searches);
    let outputs: Vec<_> = entries
        .iter()
        .map(|&entry| if is_search(entry) { search_outputs.next() } else { Some(entry) })
        .collect();
    let mut wire = Wire { terms, entries: Vec::new(), response_start: 0, outputs: Vec::new() };
    for (&entry, answer) in entries.iter().zip(answers(entries)) {
        if entry.item.output_kind().is_some() {
            if is_search(entry) {
                past.to_mut().searches += 1;
            }
            wire.end_response();
        } else if let Some(kind) = entry.item.call_kind() {
            let output = answer.and_then(|place| outputs[place]).cloned();
            wire.push_call(entry, output.unwrap_or_else(|| no_output(kind, lowering)), past.to_mut());
        } else if origin::is_understood(entry, lowering)
            && stamps.is_none_or(|stamps| stamps.hold_for(&entry.item, past.searches))
        {
            let mut copy = Cow::Borrowed(&**entry);
            if !blank::trim_message(&mut copy) {
                continue;
            }
            origin::strip(&mut copy, lowering);
            images::place(&mut copy, lowering, &mut Vec::new());
            if is_from_model(&entry.item) {
                wire.entries.push(shared(copy, entry));
            } else {
                wire.end_response();
                wire.entries.push(shared(copy, entry));
                wire.response_start += 1;
            }
        }
    }
    wire.end_response();
    wire.entries
}

fn shared(copy: Cow<'_, HistoryEntry>, original: &Entry) -> Entry {
    match copy {
        Cow::Borrowed(_) => Arc::clone(original),
        Cow::Owned(changed) => Arc::new(changed),
    }
}

/// The place of each call's output, at the place of the call. An output that answers no call is in none.
fn answers(entries: &[&Entry]) -> Vec<Option<usize>> {
    let mut answers = vec![None; entries.len()];
    // Only open calls, which are few. Of several with one id, the first of the latest response is answered.
    let mut open: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut response = Vec::new();
    for (place, entry) in entries.iter().enumerate() {
        let id = entry.item.call_id().unwrap_or_default();
        if entry.item.call_kind().is_some() {
            response.push((id, place));
        }
        if is_from_model(&entry.item) {
            continue;
        }
        for (id, call) in response.drain(..).rev() {
            open.entry(id).or_default().push(call);
        }
        let Some(calls) = open.get_mut(id) else { continue };
        if let Some(call) = calls.pop_if(|call| entries[*call].item.call_kind() == entry.item.output_kind()) {
            answers[call] = Some(place);
        }
        if calls.is_empty() {
            open.remove(id);
        }
    }
    answers
}

fn no_output(kind: PayloadKind, lowering: &Lowering) -> Entry {
    let kind = if lowering.form() == Form::Functions { PayloadKind::Function } else { kind };
    let mut entry = HistoryEntry::new(ResponseItem::output(kind, "", NO_OUTPUT));
    entry.failed = true;
    Arc::new(entry)
}

fn is_from_model(item: &ResponseItem) -> bool {
    match item {
        ResponseItem::Message(message) => message.role == MessageRole::Assistant,
        _ => item.output_kind().is_none(),
    }
}

struct Wire<'a> {
    terms: Terms<'a>,
    entries: Vec<Entry>,
    /// Where in `entries` the model's current response starts.
    response_start: usize,
    /// The outputs of its calls, each with the wire id of the call.
    outputs: Vec<(Entry, String)>,
}

impl Wire<'_> {
    fn push_call(&mut self, entry: &Entry, output: Entry, past: &mut Past) {
        let Terms { lowering, searched, .. } = self.terms;
        let own_id = entry.item.call_id().unwrap_or_default();
        let mut call = Cow::Borrowed(&**entry);
        origin::strip(&mut call, lowering);
        if lowering.form() == Form::Functions {
            past.called.extend(entry.item.tool_name());
            calls::as_function(&mut call, &searched.tools.names);
        } else {
            calls::legalise_name(&mut call);
        }
        if lowering.renames_reserved() {
            calls::rename_reserved(&mut call);
        }
        let id = past.ids.stand_in(own_id, lowering).unwrap_or_else(|| own_id.to_owned());
        calls::set_id(&mut call, &id);
        self.entries.push(shared(call, entry));
        self.outputs.push((output, id));
    }

    fn end_response(&mut self) {
        let lowering = self.terms.lowering;
        // A response that ended inside its reasoning leaves an item that APIs refuse without what followed it.
        while self.entries.pop_if(|last| matches!(last.item, ResponseItem::Reasoning(_))).is_some() {}
        if lowering.rules != Rules::Responses {
            let response = &mut self.entries[self.response_start..];
            // Messages refuses thinking that has moved, so nothing before the last of it does.
            let thinking =
                response.iter().rposition(|entry| matches!(entry.item, ResponseItem::Reasoning(_)));
            let start = thinking.filter(|_| lowering.rules == Rules::Messages).unwrap_or(0);
            response[start..].sort_by_key(|entry| entry.item.call_kind().is_some());
        }
        let mut moved_images = Vec::new();
        for (output, id) in self.outputs.drain(..) {
            let mut copy = Cow::Borrowed(&*output);
            origin::strip(&mut copy, lowering);
            calls::set_id(&mut copy, &id);
            blank::trim_output(&mut copy);
            images::place(&mut copy, lowering, &mut moved_images);
            if lowering.form() == Form::Functions {
                calls::as_function_output(&mut copy);
            }
            self.entries.push(shared(copy, &output));
        }
        // Not sooner: nothing may stand between the outputs of one response.
        if !moved_images.is_empty() {
            let message = ResponseItem::Message(Message::new(MessageRole::User, moved_images));
            self.entries.push(Arc::new(message.into()));
        }
        self.response_start = self.entries.len();
    }
}
