//! Runs an agent's turns. An agent has a task only while it has work.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use toolyard_extension_api::telemetry::TraceParent;
use toolyard_extension_api::{CancellationToken, ChildThread, Message, ToolError};

use super::state::Node;
use super::{AgentRef, State, Status, Tree};
use crate::envelope;

struct Work {
    thread: Arc<dyn ChildThread>,
    /// Without any, its unfinished turn goes on.
    input: Option<Message>,
    asked_by: TraceParent,
    cancel: CancellationToken,
    hold: Box<dyn Send + Sync>,
}

impl Work {
    fn begin(
        node: &mut Node,
        thread: Arc<dyn ChildThread>,
        input: Option<Message>,
        asked_by: TraceParent,
    ) -> Self {
        node.status = Status::Running;
        Self {
            hold: thread.hold(),
            thread,
            input,
            asked_by,
            cancel: node.turn.insert(CancellationToken::new()).clone(),
        }
    }
}

/// Has an agent that was opened again go on with its turn.
pub(super) fn go_on(tree: &Arc<Tree>, state: &mut State, agent: AgentRef) {
    if let Some(thread) = state[agent].thread.clone() {
        let work = Work::begin(&mut state[agent], thread, None, TraceParent::current());
        tokio::spawn(drive(Arc::clone(tree), agent, work));
    }
}

/// Gives an agent a task, in its running turn or else in a new one.
pub(super) fn assign(
    tree: &Arc<Tree>,
    state: &mut State,
    agent: AgentRef,
    task: Message,
) -> Result<(), ToolError> {
    if let Some(link) = state[agent].link.filter(|_| !state[agent].takes_a_slot()) {
        state.check_free_slot(link.family)?;
    }
    let node = &mut state[agent];
    let listens = node.queue.is_empty() && node.turn.as_ref().is_some_and(|turn| !turn.is_cancelled());
    node.unread = Some(task.clone());
    let steered = match &node.inbox {
        Some(inbox) if listens => inbox.steer(task),
        _ => Err(task),
    };
    if let Err(task) = steered {
        node.queue.push(task);
        node.asked_by = Some(TraceParent::current());
    }
    if !node.is_working()
        && let Some(work) = next(state, agent)
    {
        tokio::spawn(drive(Arc::clone(tree), agent, work));
    }
    Ok(())
}

fn next(state: &mut State, agent: AgentRef) -> Option<Work> {
    let node = &mut state[agent];
    node.turn = None;
    let (thread, asked_by) = (node.thread.clone()?, node.asked_by.take()?);
    let input = node.queue.pop()?;
    // What is posted to an idle thread comes before its next input.
    if let Some(inbox) = &node.inbox {
        node.queue.drain(..).for_each(|message| inbox.post(message));
    }
    Some(Work::begin(node, thread, Some(input), asked_by))
}

async fn drive(tree: Arc<Tree>, agent: AgentRef, first: Work) {
    let mut work = Some(first);
    while let Some(Work { thread, input, asked_by, cancel, hold }) = work {
        thread.context().data().insert(asked_by);
        let turn =
            input.map_or_else(|| thread.go_on(cancel.clone()), |input| thread.run(input, cancel.clone()));
        let status = match AssertUnwindSafe(turn).catch_unwind().await {
            Ok(Ok(answer)) => Status::Completed(answer),
            _ if cancel.is_cancelled() => Status::Interrupted,
            Ok(Err(error)) => Status::Errored(error.to_string()),
            Err(_) => Status::Errored("the agent's thread panicked".to_owned()),
        };
        // An idle agent must not keep a span open.
        thread.context().data().remove::<TraceParent>();
        // Before anyone hears of the end, so that a closed agent's log is free to be resumed.
        drop(thread);
        work = tree.change(|state| {
            finish(state, agent, status);
            next(state, agent)
        });
        drop(hold);
    }
}

fn finish(state: &mut State, agent: AgentRef, status: Status) {
    let Some(link) = state[agent].link.filter(|_| !state[agent].is_closed()) else { return };
    let (child, parent) = (&state[agent].name, &state[link.parent].name);
    if let Some(report) = envelope::report(link.family, child, parent, &status, link.limit) {
        state.post(link.parent, report);
    }
    state[agent].status = status;
}
