//! Turns events and calls into items that start, grow and complete.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use toolyard_extension_api::{
    Action, CallFinished, CallOutcome, Event, EventKind, Message, ToolInvocation, ToolName, ToolOutput,
    TruncationPolicy, cut_middle,
};

use crate::item::{Call, CallKind, CallStatus, Ids, Item, Stream};

const SHOWN_OUTPUT: TruncationPolicy = TruncationPolicy::Bytes(64 << 10);

/// Shows a thread to a client. It is called on the task that works, so it must not block.
pub trait Screen: Send + 'static {
    /// Takes the next update of the thread, or of one of its children.
    fn show(&mut self, at: At<'_>, update: Update<'_>);
}

/// Where an update belongs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct At<'a> {
    /// The thread that the client has opened.
    pub root: &'a str,
    /// That thread, or one of its descendants.
    pub thread: &'a str,
    /// The turn.
    pub turn: &'a str,
}

/// What has changed. Every item that starts completes before its turn finishes.
#[derive(Clone, Copy, Debug)]
pub enum Update<'a> {
    /// A child agent's thread is new to the client. It precedes all else of that thread.
    Child,
    /// An item is new. A call starts before anyone is asked about it.
    Started(&'a Item),
    /// More of an open item's text.
    Delta {
        /// The item.
        id: &'a str,
        /// Its kind.
        stream: Stream,
        /// What is added.
        text: &'a str,
    },
    /// An open call of the kind [`CallKind::Other`] has turned out to be of another.
    Revealed(&'a Item),
    /// An item has its last form.
    Completed(&'a Item),
    /// Any event but the model's text, after the updates that follow from it. A turn's start comes before them.
    Event(&'a Event),
}

pub(crate) struct View {
    pub(crate) root: Arc<str>,
    screen: Box<dyn Screen>,
    children: HashSet<Arc<str>>,
    turns: HashMap<Arc<str>, TurnView>,
    /// By turn: what it starts with.
    coming: HashMap<String, TurnView>,
}

#[derive(Default)]
struct TurnView {
    ids: Ids,
    input: VecDeque<Message>,
    message: Option<Item>,
    thought: Option<Item>,
    calls: HashMap<String, OpenCall>,
}

struct OpenCall {
    call: Call,
    is_shown: bool,
}

/// One turn, with the screen.
struct Writer<'a> {
    screen: &'a mut dyn Screen,
    at: At<'a>,
    turn: &'a mut TurnView,
}

impl View {
    pub(crate) fn new(screen: impl Screen) -> Self {
        let (root, children, turns, coming) = Default::default();
        Self { root, screen: Box::new(screen), children, turns, coming }
    }

    /// Whether a turn has started and not finished.
    pub(crate) fn is_busy(&self) -> bool {
        !self.turns.is_empty()
    }

    /// A turn of the root's that goes on has had this many items.
    pub(crate) fn goes_on(&mut self, turn: &str, items: usize) {
        self.coming.entry(turn.to_owned()).or_default().ids = Ids::after(items);
    }

    /// Shows what the user has said to a turn of the root's, as soon as that has started.
    pub(crate) fn input(&mut self, turn: &str, message: Message) {
        let root = Arc::clone(&self.root);
        match self.writer(&root, turn) {
            Some(mut writer) => writer.input(message),
            None => self.coming.entry(turn.to_owned()).or_default().input.push_back(message),
        }
    }

    pub(crate) fn event(&mut self, event: &Event) {
        let root = Arc::clone(&self.root);
        let at = At { root: &root, thread: &event.thread_id, turn: &event.turn_id };
        if event.thread_id != root && self.children.insert(Arc::clone(&event.thread_id)) {
            self.screen.show(at, Update::Child);
        }
        if matches!(event.kind, EventKind::TurnStarted(_)) {
            self.turns.insert(Arc::clone(&event.turn_id), self.coming.remove(at.turn).unwrap_or_default());
        }
        match self.writer(at.thread, at.turn) {
            Some(mut writer) => writer.event(event),
            // A process or a script may speak after its turn, which must leave nothing behind here.
            None => self.screen.show(at, Update::Event(event)),
        }
        if matches!(event.kind, EventKind::TurnFinished(_)) {
            self.turns.remove(&event.turn_id);
        }
    }

    /// Shows a call, or what an open one turns out to do.
    pub(crate) fn assessed(&mut self, call: &ToolInvocation, actions: &[Action<'_>]) {
        let Some(mut writer) = self.writer(call.thread().id(), call.turn().id()) else { return };
        let Some(open) = writer.turn.calls.get_mut(call.call_id()) else { return };
        if open.call.kind != CallKind::Other {
            return;
        }
        let secrets = call.thread().secrets();
        let kind = actions.iter().find_map(|action| CallKind::of(*action, &secrets));
        if open.is_shown && kind.is_none() {
            return;
        }
        if !open.is_shown {
            // Hooks may have rewritten it.
            open.call = call_of(call);
        }
        open.call.kind = kind.unwrap_or(CallKind::Other);
        let item = Item::Call(Box::new(open.call.clone()));
        let was_shown = std::mem::replace(&mut open.is_shown, true);
        writer.show(if was_shown { Update::Revealed(&item) } else { Update::Started(&item) });
    }

    pub(crate) fn call_started(&mut self, call: &ToolInvocation) {
        if let Some(mut writer) = self.writer(call.thread().id(), call.turn().id()) {
            writer.complete(Stream::Thought);
            let open = OpenCall { call: call_of(call), is_shown: false };
            writer.turn.calls.insert(call.call_id().to_owned(), open);
        }
    }

    pub(crate) fn declined(&mut self, call: &ToolInvocation) {
        self.open_call(call).into_iter().for_each(|open| open.status = CallStatus::Declined);
    }

    pub(crate) fn answered(&mut self, call: &ToolInvocation, output: &ToolOutput) {
        let Some(open) = self.open_call(call) else { return };
        open.output = Some(cut_middle(&output.body_text(), SHOWN_OUTPUT).into_owned());
        if matches!(open.kind, CallKind::Command { .. }) || open.tool == ToolName::plain("write_stdin") {
            let value = output.exact_value();
            (open.exit_code, open.still_runs) =
                (value.at("exit_code").as_i64(), !value.at("session_id").is_null());
        } else if open.mcp_server().is_some() {
            open.result = Some(output.exact_value()).filter(|value| value.at("content").is_array());
        }
    }

    fn open_call(&mut self, call: &ToolInvocation) -> Option<&mut Call> {
        Some(&mut self.turns.get_mut(call.turn().id())?.calls.get_mut(call.call_id())?.call)
    }

    fn writer<'a>(&'a mut self, thread: &'a str, turn: &'a str) -> Option<Writer<'a>> {
        let at = At { root: &self.root, thread, turn };
        Some(Writer { screen: &mut *self.screen, at, turn: self.turns.get_mut(turn)? })
    }
}

fn call_of(call: &ToolInvocation) -> Call {
    Call::new(call.call_id(), call.tool().clone(), &call.thread().secrets().mask(call.payload().text()))
}

impl Writer<'_> {
    fn event(&mut self, event: &Event) {
        match &event.kind {
            EventKind::TurnStarted(_) => {
                self.show(Update::Event(event));
                return std::mem::take(&mut self.turn.input).into_iter().for_each(|input| self.input(input));
            }
            EventKind::ReasoningDelta(delta) => return self.append(Stream::Thought, &delta.text),
            EventKind::TextDelta(delta) => return self.say(&delta.text),
            EventKind::Message(message) => {
                match &mut self.turn.message {
                    Some(Item::Text { text, .. }) => text.clone_from(&message.text),
                    // So that a client which only joins deltas misses nothing.
                    _ => self.say(&message.text),
                }
                return self.complete_texts();
            }
            EventKind::Retrying(_) => {
                if let Some(Item::Text { text: void, .. }) = &mut self.turn.message {
                    void.clear();
                }
                self.complete_texts();
            }
            EventKind::CallFinished(finished) => {
                if let Some(open) = event.call_id.as_ref().and_then(|id| self.turn.calls.remove(&**id)) {
                    self.end_call(open, Some(finished));
                }
            }
            EventKind::Compacted(_) => {
                let item = Item::Compaction { id: self.turn.ids.compaction(self.at.turn) };
                self.whole(&item);
            }
            EventKind::TurnFinished(_) => {
                self.complete_texts();
                std::mem::take(&mut self.turn.calls).into_values().for_each(|open| self.end_call(open, None));
            }
            _ => {}
        }
        self.show(Update::Event(event));
    }

    fn input(&mut self, message: Message) {
        let item = Item::Input { id: self.turn.ids.input(self.at.turn), message };
        self.whole(&item);
    }

    fn end_call(&mut self, OpenCall { mut call, is_shown }: OpenCall, finished: Option<&CallFinished>) {
        if !is_shown {
            let status = CallStatus::Open;
            self.show(Update::Started(&Item::Call(Box::new(Call { status, output: None, ..call.clone() }))));
        }
        call.duration_ms = finished.map(|finished| finished.duration_ms as u64);
        // A command that is refused one host may still run to its end.
        let is_declined = call.status == CallStatus::Declined && call.exit_code.is_none();
        call.status = match finished.map(|finished| finished.outcome) {
            Some(CallOutcome::Completed) if call.exit_code.is_none_or(|code| code == 0) => {
                CallStatus::Completed
            }
            Some(CallOutcome::Blocked) => CallStatus::Declined,
            _ if is_declined => CallStatus::Declined,
            _ => CallStatus::Failed,
        };
        self.show(Update::Completed(&Item::Call(Box::new(call))));
    }

    fn say(&mut self, text: &str) {
        self.complete(Stream::Thought);
        self.append(Stream::Message, text);
    }

    /// Adds to the open item, which it starts if there is none.
    fn append(&mut self, stream: Stream, more: &str) {
        let mut item = self.open(stream).take().unwrap_or_else(|| {
            let item =
                Item::Text { id: self.turn.ids.text(self.at.turn, stream), stream, text: String::new() };
            self.show(Update::Started(&item));
            item
        });
        if let Item::Text { id, text, .. } = &mut item {
            text.push_str(more);
            self.show(Update::Delta { id, stream, text: more });
        }
        *self.open(stream) = Some(item);
    }

    fn complete_texts(&mut self) {
        self.complete(Stream::Thought);
        self.complete(Stream::Message);
    }

    fn complete(&mut self, stream: Stream) {
        if let Some(item) = self.open(stream).take() {
            self.show(Update::Completed(&item));
        }
    }

    fn open(&mut self, stream: Stream) -> &mut Option<Item> {
        match stream {
            Stream::Message => &mut self.turn.message,
            Stream::Thought => &mut self.turn.thought,
        }
    }

    fn whole(&mut self, item: &Item) {
        self.show(Update::Started(item));
        self.show(Update::Completed(item));
    }

    fn show(&mut self, update: Update<'_>) {
        self.screen.show(self.at, update);
    }
}
