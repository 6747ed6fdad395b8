//! What a thread lends to its tools and its calls. Holding it does not keep the thread open.

use std::sync::{Arc, Weak};

use futures::FutureExt;
use serde_json::Value;
use tokio::runtime::Handle;
use toolyard_base::lock;
use toolyard_core::CallLog;
use toolyard_extension_api::{
    ContextBudget, Decision, Inbox, Message, Resolution, SavedState, StepContext, ToolError, async_trait,
};
use toolyard_thread::{Record, Spend, ThreadState, digest, nests_too_deep};

use crate::live::{Announcement, Live};
use crate::log::Reach;

pub(crate) struct WeakThread(pub(crate) Weak<Live>);

impl WeakThread {
    /// The thread of a step, which has one of these in its data.
    pub(crate) fn thread_of(step: &StepContext) -> Option<Arc<Live>> {
        step.thread().data().get::<Self>()?.0.upgrade()
    }

    /// The thread, for a message whose sender is unknown and may be any relative.
    fn receiver(&self) -> Option<Arc<Live>> {
        // What a thread is told as it closes is that its children were stopped, which a resume would undo.
        let thread = self.0.upgrade().filter(|thread| !thread.closing.is_cancelled())?;
        let relatives = thread.living_children().into_iter().chain(thread.parent.upgrade());
        if relatives.into_iter().any(|relative| relative.context.has_outside_content()) {
            thread.context.mark_outside_content();
        }
        Some(thread)
    }

    fn state_record(&self, key: &str, value: Value) -> Result<(Arc<Live>, Record), ToolError> {
        let thread = self.0.upgrade().ok_or_else(|| unsaved(key, "its thread is closed"))?;
        if nests_too_deep(&value) {
            return Err(unsaved(key, "it is nested 120 levels deep or more"));
        }
        Ok((thread, Record::State { key: key.to_owned(), value }))
    }

    fn deliver(&self, id: Option<String>, message: Message) {
        let Some(thread) = self.receiver() else { return };
        // Observers hear of a thread's start again when it is resumed.
        let is_greeting = id.is_none() && lock(&thread.session).announcement == Announcement::UnderWay;
        let greeting =
            || serde_json::to_vec(&message).ok().map(|json| format!("greeting:{}", digest([&*json])));
        let id = if is_greeting { greeting() } else { id };
        let is_new = thread.commit_if(|state| match &id {
            Some(id) if state.has_input(id) => Err(()),
            _ => Ok(vec![Record::Posted { message, id }]),
        });
        if is_new.is_ok() {
            write_soon(thread);
        }
    }
}

/// Whose input it is.
#[derive(PartialEq)]
pub(crate) enum Sender {
    Host,
    Extension,
}

/// Gives the running turn more input. With no turn running, the input comes back.
pub(crate) fn steer(
    thread: Arc<Live>,
    sender: Sender,
    id: Option<String>,
    message: Message,
) -> Result<(), Message> {
    if id.as_ref().is_some_and(|id| thread.read(|state| state.has_input(id))) {
        return Ok(());
    }
    {
        // Under the lock, so that a turn which is about to end either takes the input or has refused it.
        let mut session = lock(&thread.session);
        // A child goes on by itself once it has its answer, so its turn counts as running while it waits.
        let waits_as_child = || thread.parent.strong_count() > 0 && thread.read(ThreadState::has_questions);
        if session.open_turns == 0 && !waits_as_child() {
            return Err(message);
        }
        if sender == Sender::Host && thread.vets_input() {
            let steered = &mut session.hooked.steered;
            if id.is_none() || steered.iter().all(|(known, _)| *known != id) {
                steered.push((id, message));
            }
            thread.ledger.wake();
            return Ok(());
        }
        thread.commit(Record::Posted { message, id });
    }
    write_soon(thread);
    Ok(())
}

fn write_soon(thread: Arc<Live>) {
    let mut write = Box::pin(async move { _ = thread.ledger.write(Reach::Store).await });
    if write.as_mut().now_or_never().is_none()
        && let Ok(runtime) = Handle::try_current()
    {
        runtime.spawn(write);
    }
}

impl Inbox for WeakThread {
    fn post(&self, message: Message) {
        self.deliver(None, message);
    }

    fn post_once(&self, id: &str, message: Message) {
        self.deliver(Some(id.to_owned()), message);
    }

    fn steer(&self, message: Message) -> Result<(), Message> {
        match self.receiver() {
            Some(thread) => steer(thread, Sender::Extension, None, message),
            None => Err(message),
        }
    }
}

#[async_trait]
impl SavedState for WeakThread {
    fn get(&self, key: &str) -> Option<Value> {
        self.0.upgrade()?.read(|state| state.saved(key).cloned())
    }

    async fn set(&self, key: &str, value: Value) -> Result<(), ToolError> {
        let (thread, record) = self.state_record(key, value)?;
        thread.commit(record);
        thread.ledger.write(Reach::Store).await.map_err(|error| unsaved(key, &error.to_string()))
    }

    async fn set_later(&self, key: &str, value: Value) -> Result<(), ToolError> {
        self.state_record(key, value).map(|(thread, record)| thread.ledger.note(record))
    }
}

fn unsaved(key: &str, cause: &str) -> ToolError {
    ToolError::respond(format!("`{key}` was not saved: {cause}"))
}

#[async_trait]
impl ContextBudget for WeakThread {
    async fn tokens_left(&self) -> Option<u64> {
        // A call starts before its response has said what it cost. Waiting makes the answer the same every time.
        let thread = self.0.upgrade()?;
        thread
            .ledger
            .until(|| thread.read(|state| (!state.is_responding()).then(|| state.window().tokens_left())))
            .await
    }

    fn request_new_window(&self) {
        self.0.upgrade().into_iter().for_each(|thread| thread.commit(Record::NewWindowWanted));
    }
}

#[async_trait]
impl CallLog for WeakThread {
    fn record(&self, record: Record) {
        if let Some(thread) = self.0.upgrade() {
            thread.commit(record);
        }
    }

    /// Closing stops every call, but gives up none that has yet to start. After a pause, it is to the others as a crash.
    fn leaves_open(&self, call_id: &str, is_aborted: bool) -> bool {
        let closing = self.0.upgrade().filter(|thread| thread.closing.is_cancelled());
        closing.is_some_and(|thread| {
            (is_aborted && thread.is_pausing()) || thread.read(|state| state.is_unstarted(call_id))
        })
    }

    async fn flush(&self) {
        if let Some(thread) = self.0.upgrade() {
            _ = thread.ledger.write(Reach::Store).await;
        }
    }

    async fn flush_if_cheap(&self) {
        if self.0.upgrade().is_some_and(|thread| !thread.ledger.is_remote()) {
            self.flush().await;
        }
    }

    async fn start(&self, start: Record, can_change_things: bool) -> Result<(), String> {
        let unrecorded = || "Tool call not run: it could not be put on record first.".to_owned();
        let thread = self.0.upgrade().ok_or_else(unrecorded)?;
        let is_direct = matches!(start, Record::Started { .. });
        let own = thread.read(|state| state.refuses_call(false)).filter(|_| !is_direct);
        if let Some(overrun) = own.or_else(|| thread.ancestors_refuse_call(is_direct)) {
            // Counted like a direct call that is refused, so that the turn fails before its next request.
            let mut spend = Spend::default();
            spend.calls = u64::from(!is_direct);
            thread.commit(Record::Spent(spend));
            return Err(format!("Tool call not run: {overrun}."));
        }
        thread.commit_if(|state| match &start {
            Record::Started { call_id, .. } if !state.may_start(call_id) => Err(unrecorded()),
            _ => Ok(vec![start]),
        })?;
        let reach = match (is_direct, can_change_things) {
            (true, true) if thread.ledger.has_log() => {
                // Lets the calls that are ready with this one get here too, and share its sync.
                tokio::task::yield_now().await;
                Reach::Disk
            }
            (false, false) => return Ok(()),
            _ => Reach::Store,
        };
        thread.ledger.write(reach).await.map_err(|_| unrecorded())
    }

    async fn resolution(&self, call_id: &str) -> Resolution {
        let Some(thread) = self.0.upgrade() else {
            return Decision::Deny("the thread is closed".into()).into();
        };
        thread.ledger.until(|| thread.read(|state| state.resolution(call_id).cloned())).await
    }
}
