//! A thread that the client has open, and its turns.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use toolyard::{CancellationToken, EventKind, Json, LogError, Message, Thread, ThreadOptions, TurnInput};

use super::events::{self, Reporter};
use super::message::RpcError;
use super::params::{InterruptTurn, StartTurn, SteerTurn};
use super::{Peer, lock};
use crate::config::workspace::Workspace;

/// How long closing waits for the turns of child agents to end, once they are cancelled.
const CHILDREN: Duration = Duration::from_secs(5);

pub(super) struct Served {
    pub(super) workspace: Workspace,
    thread: Thread,
    peer: Peer,
    /// Every event takes this lock, so a reply that is sent under it precedes the events that it causes.
    state: Arc<Mutex<State>>,
    turn_finished: Arc<Notify>,
    turns: JoinSet<()>,
}

struct State {
    reporter: Reporter,
    /// The latest turn, until it finishes. Any before it is already ending.
    running: Option<Running>,
}

struct Running {
    id: String,
    cancel: CancellationToken,
}

impl Served {
    /// Starts a thread, or continues the one with the id `resumed`.
    pub(super) async fn open(
        options: ThreadOptions,
        workspace: Workspace,
        resumed: Option<&str>,
        peer: &Peer,
    ) -> Result<Self, RpcError> {
        let state = Arc::new(Mutex::new(State { reporter: Reporter::new(peer.clone()), running: None }));
        let turn_finished = Arc::new(Notify::new());
        let (shared, finished) = (Arc::clone(&state), Arc::clone(&turn_finished));
        let options = super::requests::lend(options, peer.clone()).on_event(move |event| {
            let mut state = lock(&shared);
            state.reporter.report(event);
            if matches!(event.kind, EventKind::TurnFinished(_)) {
                state.running.take_if(|running| running.id == *event.turn_id);
                finished.notify_one();
            }
        });
        let thread = match resumed {
            Some(id) => options.resume(id).await.map_err(unresumable)?,
            None => options.start(),
        };
        lock(&state).reporter.root = thread.id().into();
        Ok(Self { workspace, thread, peer: peer.clone(), state, turn_finished, turns: JoinSet::new() })
    }

    pub(super) fn id(&self) -> &str {
        self.thread.id()
    }

    /// Starts a turn or, if one still takes input, adds to it.
    pub(super) fn start(&mut self, request: &Json, params: StartTurn) -> Result<(), RpcError> {
        while self.turns.try_join_next().is_some() {}
        let mut state = lock(&self.state);
        let started = |id: &str| json!({"turn": events::turn(id, "inProgress", None)});
        if state.open_turn().is_some() && params.output_schema.is_some() {
            return Err(RpcError::invalid(
                "a turn is running, and `outputSchema` needs a new one; wait for its end",
            ));
        }
        let mut input = match self.join(&state, params.input.0) {
            Ok(id) => {
                self.peer.reply(request, started(id));
                return Ok(());
            }
            Err(message) => TurnInput::from(message),
        };
        if let Some(schema) = params.output_schema {
            input = input.with_output_schema(schema);
        }
        let turn = self.thread.start(input);
        self.thread.context().data().insert(super::requests::Interrupt(turn.cancellation()));
        self.peer.reply(request, started(turn.id()));
        state.running = Some(Running { id: turn.id().into(), cancel: turn.cancellation() });
        // The listener reports the outcome. `finish` closes the turn's own queue of events, which would pause it.
        self.turns.spawn(async move { drop(turn.finish().await) });
        Ok(())
    }

    pub(super) fn steer(&self, request: &Json, params: SteerTurn) -> Result<(), RpcError> {
        let state = lock(&self.state);
        if let Some(expected) = &params.expected_turn_id {
            state.find(expected)?;
        }
        let id = self
            .join(&state, params.input.0)
            .map_err(|_| RpcError::invalid("no turn is taking input; send it with `turn/start`"))?;
        self.peer.reply(request, json!({"turnId": id}));
        Ok(())
    }

    pub(super) fn interrupt(&self, request: &Json, params: &InterruptTurn) -> Result<(), RpcError> {
        let cancel = {
            let state = lock(&self.state);
            let cancel = state.find(&params.turn_id)?.cancel.clone();
            self.peer.reply(request, json!({}));
            cancel
        };
        cancel.cancel();
        Ok(())
    }

    pub(super) fn is_running(&self) -> bool {
        lock(&self.state).running.is_some()
    }

    pub(super) fn cancel(&self) {
        if let Some(running) = &lock(&self.state).running {
            running.cancel.cancel();
        }
    }

    /// Waits for its turns, which pair the history and sync the log, and then lets go of the log.
    pub(super) async fn close(self) {
        let Self { thread, turns, state, turn_finished, .. } = self;
        turns.join_all().await;
        let children = async {
            // A turn that could not write the log has said so.
            _ = thread.close().await;
            while lock(&state).reporter.is_busy() {
                turn_finished.notified().await;
            }
        };
        _ = tokio::time::timeout(CHILDREN, children).await;
    }

    /// Gives the running turn the message, and the caller that turn's id.
    fn join<'a>(&self, state: &'a State, message: Message) -> Result<&'a str, Message> {
        match state.open_turn() {
            Some(running) => self.thread.steer(message).map(|()| running.id.as_str()),
            None => Err(message),
        }
    }
}

impl State {
    fn open_turn(&self) -> Option<&Running> {
        self.running.as_ref().filter(|running| !running.cancel.is_cancelled())
    }

    fn find(&self, id: &str) -> Result<&Running, RpcError> {
        match &self.running {
            Some(running) if running.id == id => Ok(running),
            Some(running) => {
                Err(RpcError::invalid(format!("the running turn is `{}`, not `{id}`", running.id)))
            }
            None => {
                Err(RpcError::invalid(format!("turn `{id}` is not running, nor is any other of this thread")))
            }
        }
    }
}

pub(super) fn unresumable(error: LogError) -> RpcError {
    match error {
        LogError::NotFound(_) | LogError::InvalidId(_) | LogError::InUse(_) => RpcError::invalid(error),
        _ => RpcError::internal(error),
    }
}
