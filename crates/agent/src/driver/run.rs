use std::sync::Arc;

use toolyard_base::lock;
use toolyard_core::{Dispatcher, ToolRouter, fit_images};
use toolyard_extension_api::{
    CancellationToken, ContentItem, ContextReset, History, Message, StartCause, ToolList, TurnContext,
};
use toolyard_thread::{Note, Record, Replacement};

use crate::control::Control;
use crate::feed::Feed;
use crate::input::Parse;
use crate::live::Live;
use crate::retry::Retries;
use crate::setup::Setup;

/// No API takes a request without a message.
const NEW_WINDOW: &str = "A new context window has started, without the conversation so far. Go on from what you saved outside it.";

/// One stretch of a turn, from its start or from going on until it stops. All that outlives it is in the ledger.
pub(super) struct Run<'a> {
    pub(super) thread: &'a Arc<Live>,
    pub(super) turn: &'a TurnContext,
    pub(super) cancel: &'a CancellationToken,
    pub(super) feed: &'a Feed,
    /// Whether it still counts among the thread's open turns.
    pub(super) takes_input: bool,
    /// The step whose request is to be sent again.
    pub(super) attempt: Option<Attempt>,
    /// How often this step's request has been too long.
    pub(super) overflows: u32,
    pub(super) calls: Option<Calls>,
    /// A turn that goes on has only its schema.
    pub(super) parse: Option<Parse>,
    /// The step whose answer the hooks have seen.
    pub(super) heard_at: Option<u32>,
}

/// A planned step. Its retries keep the plan.
pub(super) struct Attempt {
    pub(super) router: ToolRouter,
    pub(super) setup: Setup,
    pub(super) tools: ToolList,
    pub(super) control: Control,
    pub(super) retries: Retries,
    pub(super) has_missed_schema: bool,
}

/// The calls of the step under way.
pub(super) struct Calls {
    pub(super) dispatcher: Dispatcher,
    /// Ends the calls, and not the turn.
    pub(super) halt: CancellationToken,
    /// How many of the step's calls the dispatcher has been given.
    pub(super) cursor: usize,
}

impl Run<'_> {
    /// From here on, steered input comes back to its sender, unless another turn is open.
    pub(super) fn refuse_input(&mut self) {
        lock(&self.thread.session).open_turns -= usize::from(std::mem::take(&mut self.takes_input));
    }

    pub(super) fn say(&self, note: Note, text: &str) {
        self.thread.commit(Record::Entry { entry: note.saying(text).into() });
    }

    /// Takes the oldest input that waits into the history.
    pub(super) async fn take(&self, message: Message) {
        self.thread.commit(Record::Taken { index: 0, message: self.fitted(message).await });
    }

    pub(super) async fn fitted(&self, mut message: Message) -> Message {
        if message.content.iter().any(|part| matches!(part, ContentItem::InputImage(_))) {
            let warnings = fit_images(&mut message, &self.thread.setup().settings.model).await;
            warnings.into_iter().for_each(|warning| self.turn.emit(warning));
        }
        message
    }

    pub(super) fn empty_window(&self) {
        self.thread.commit(Record::History { entries: History::new(), cause: Replacement::NewWindow });
        self.turn.emit(ContextReset::new());
        self.thread.start_context(StartCause::NewWindow);
    }

    /// Starts a new context window in the middle of a turn.
    pub(super) fn new_window(&mut self) {
        self.attempt = None;
        self.empty_window();
        super::updates::state_situation(self.thread);
        self.say(Note::NewWindow, NEW_WINDOW);
    }
}
