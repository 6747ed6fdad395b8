//! A thread that a client has open, and its turns.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinSet;
use toolyard_agent::{Answer, LogError, Thread, Turn, TurnError, TurnInput};
use toolyard_base::lock;
use toolyard_extension_api::{
    Approver, CancellationToken, EventKind, Message, Observer, Schema, ToolInvocation, UserInput,
};

use crate::asking::{Asking, Watched};
use crate::host::{Granted, Place};
use crate::view::{Screen, View};

/// How long closing waits for the turns of child agents to end, once they are cancelled.
const CHILDREN: Duration = Duration::from_secs(5);

/// A thread that a client has open.
///
/// Each method that starts or changes a turn takes a function for the client's reply. It runs before any update that
/// follows from the change.
pub struct Session {
    place: Place,
    thread: Thread,
    watched: Arc<Watched>,
    /// The latest turn, until it finishes. Any before it is already ending. Lock it after the view.
    running: Arc<Mutex<Option<Running>>>,
    turn_finished: Arc<Notify>,
    turns: Mutex<JoinSet<()>>,
}

#[derive(Clone)]
struct Running {
    id: String,
    cancel: CancellationToken,
}

/// Why a session's turn takes no such request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TurnRefused {
    /// The request needs a new turn.
    #[error("a turn is running; wait for its end")]
    Busy,
    /// There is no turn, or it is ending.
    #[error("no turn is taking input")]
    Idle,
    /// The request names a turn, and none runs.
    #[error("turn `{0}` is not running, nor is any other of this thread")]
    NoTurn(String),
    /// The request names the second turn, and the first runs.
    #[error("the running turn is `{0}`, not `{1}`")]
    OtherTurn(String, String),
}

/// In a root thread's data, ends its latest turn.
struct Interrupt(CancellationToken);

/// Ends the turn of a call whose question the client has answered with a cancel. It does nothing in a child's thread.
pub fn interrupt_turn(call: &ToolInvocation) {
    call.thread().data().get::<Interrupt>().into_iter().for_each(|interrupt| interrupt.0.cancel());
}

impl Session {
    /// Starts a thread, or continues the one with the id `resumed`. Without `user_input`, the model cannot ask.
    pub async fn open(
        granted: Granted,
        resumed: Option<&str>,
        screen: impl Screen,
        approver: Arc<dyn Approver>,
        user_input: Option<Arc<dyn UserInput>>,
    ) -> Result<Self, LogError> {
        let watched = Arc::new(Watched::new(View::new(screen)));
        let (running, turn_finished) = (Arc::<Mutex<Option<Running>>>::default(), Arc::new(Notify::new()));
        let (shown, latest, finished) =
            (Arc::clone(&watched), Arc::clone(&running), Arc::clone(&turn_finished));
        let mut options = (granted.options.restrictions(granted.restrictions))
            .wait_for_answers(false)
            .capability::<dyn Observer>(watched.clone())
            .capability::<dyn Approver>(Arc::new(Asking { watched: Arc::clone(&watched), client: approver }))
            .on_event(move |event| {
                let mut view = lock(&shown.view);
                // First, since a client that has heard of the end may start the next turn at once.
                if matches!(event.kind, EventKind::TurnFinished(_)) {
                    lock(&latest).take_if(|running| running.id == *event.turn_id);
                    finished.notify_one();
                }
                view.event(event);
            });
        if let Some(client) = user_input {
            options = options
                .capability::<dyn UserInput>(Arc::new(Asking { watched: Arc::clone(&watched), client }));
        }
        let thread = match resumed {
            Some(id) => options.resume(id).await?,
            None => options.start(),
        };
        lock(&watched.view).root = thread.id().into();
        Ok(Self { place: granted.place, thread, watched, running, turn_finished, turns: Mutex::default() })
    }

    /// The thread. Start its turns through the session.
    pub fn thread(&self) -> &Thread {
        &self.thread
    }

    /// Where and how freely it acts.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Whether a turn has yet to finish.
    pub fn is_running(&self) -> bool {
        lock(&self.running).is_some()
    }

    /// Whether a turn runs, and has not been cancelled.
    pub fn takes_input(&self) -> bool {
        self.open_turn().is_some()
    }

    /// Starts a turn, unless one still takes input. `started` gets its id, and `ended` its result, after its last update.
    pub fn start(
        &self,
        message: Message,
        output_schema: Option<Schema>,
        started: impl FnOnce(&str),
        ended: impl FnOnce(Result<Answer, TurnError>) + Send + 'static,
    ) -> Result<(), TurnRefused> {
        let mut view = lock(&self.watched.view);
        if self.open_turn().is_some() {
            return Err(TurnRefused::Busy);
        }
        let input =
            output_schema.into_iter().fold(TurnInput::from(message.clone()), TurnInput::with_output_schema);
        let turn = self.thread.start(input);
        started(turn.id());
        view.input(turn.id(), message);
        self.follow(turn, ended);
        Ok(())
    }

    /// Gives the running turn more input or, if that has just had its last, starts another. `taken` gets the turn's id.
    pub fn say(&self, message: Message, taken: impl Fn(&str)) {
        let mut view = lock(&self.watched.view);
        let id = match self.open_turn().filter(|_| self.thread.steer(message.clone()).is_ok()) {
            Some(running) => running.id,
            None => self.follow(self.thread.start(message.clone()), drop),
        };
        taken(&id);
        view.input(&id, message);
    }

    /// Gives the running turn more input. If `expected` is given, that must be its id.
    pub fn steer(
        &self,
        message: Message,
        expected: Option<&str>,
        taken: impl FnOnce(&str),
    ) -> Result<(), TurnRefused> {
        let mut view = lock(&self.watched.view);
        expected.map(|id| self.find(id)).transpose()?;
        let running = self.open_turn().filter(|_| self.thread.steer(message.clone()).is_ok());
        let id = running.ok_or(TurnRefused::Idle)?.id;
        taken(&id);
        view.input(&id, message);
        Ok(())
    }

    /// Goes on with the last turn, which has had this many items. Its open questions are then asked again.
    pub fn go_on(&self, items: usize) {
        let mut view = lock(&self.watched.view);
        let id = self.follow(self.thread.go_on(), drop);
        view.goes_on(&id, items);
    }

    /// Ends the turn with this id.
    pub fn interrupt(&self, id: &str, taken: impl FnOnce()) -> Result<(), TurnRefused> {
        let cancel = {
            let _view = lock(&self.watched.view);
            let running = self.find(id)?;
            taken();
            running.cancel
        };
        cancel.cancel();
        Ok(())
    }

    /// Ends the running turn, if there is one.
    pub fn cancel(&self) {
        self.open_turn().into_iter().for_each(|running| running.cancel.cancel());
    }

    /// Ends its turns and its processes, syncs the log and lets go of it.
    ///
    /// A turn with an open question is put aside, for whoever resumes the thread. Any other is cancelled.
    pub async fn close(&self) {
        let turns = std::mem::take(&mut *lock(&self.turns));
        let mut closing = Box::pin(self.thread.clone().close());
        let mut is_closed = false;
        if self.watched.has_question() && self.open_turn().is_some() {
            self.thread.pause();
            is_closed = tokio::time::timeout(CHILDREN, &mut closing).await.is_ok();
        } else {
            self.cancel();
        }
        turns.join_all().await;
        let children = async {
            if !is_closed {
                // A turn that could not write the log has said so.
                _ = closing.await;
            }
            while lock(&self.watched.view).is_busy() {
                self.turn_finished.notified().await;
            }
        };
        _ = tokio::time::timeout(CHILDREN, children).await;
    }

    fn follow(&self, turn: Turn, ended: impl FnOnce(Result<Answer, TurnError>) + Send + 'static) -> String {
        let id = turn.id().to_owned();
        self.thread.context().data().insert(Interrupt(turn.cancellation()));
        *lock(&self.running) = Some(Running { id: id.clone(), cancel: turn.cancellation() });
        let mut turns = lock(&self.turns);
        while turns.try_join_next().is_some() {}
        // `finish` closes the turn's own queue of events, which would pause it.
        turns.spawn(async move { ended(turn.finish().await) });
        id
    }

    fn open_turn(&self) -> Option<Running> {
        lock(&self.running).clone().filter(|running| !running.cancel.is_cancelled())
    }

    fn find(&self, id: &str) -> Result<Running, TurnRefused> {
        match lock(&self.running).clone() {
            Some(running) if running.id == id => Ok(running),
            Some(running) => Err(TurnRefused::OtherTurn(running.id, id.to_owned())),
            None => Err(TurnRefused::NoTurn(id.to_owned())),
        }
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session").field("thread", &self.thread).finish_non_exhaustive()
    }
}
