//! What is known of each agent, and the changes that take no waiting.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use toolyard_extension_api::telemetry::TraceParent;
use toolyard_extension_api::{
    CancellationToken, ChildThread, History, Inbox, Message, ToolError, TruncationPolicy,
};

use super::Status;
use crate::gate::{Family, Settings};

/// An agent's place in its tree. Places are never given up, and a parent's comes before its children's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AgentRef(pub(crate) usize);

impl AgentRef {
    pub(crate) const ROOT: Self = Self(0);
}

pub(crate) struct Node {
    /// Its path, or in the first family its thread's id.
    pub(crate) name: String,
    pub(crate) status: Status,
    pub(crate) last_task: Option<String>,
    /// The conversation of an agent that is closed.
    pub(crate) history: History,
    /// The latest message for it, until it is known to have read or awaited it.
    pub(crate) unread: Option<Message>,
    /// `None` for the root.
    pub(super) link: Option<Link>,
    /// `None` for the root, and once it is closed and has stopped.
    pub(super) thread: Option<Arc<dyn ChildThread>>,
    pub(super) inbox: Option<Arc<dyn Inbox>>,
    /// Messages for its next turn, in order.
    pub(super) queue: Vec<Message>,
    /// Set if one of them asks for that turn, to the span of the call that sent it.
    pub(super) asked_by: Option<TraceParent>,
    /// Cancels its turn. It is set for as long as a task drives the agent.
    pub(super) turn: Option<CancellationToken>,
}

/// How an agent reports to its parent.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub(super) parent: AgentRef,
    pub(super) family: Family,
    pub(super) limit: TruncationPolicy,
}

impl Node {
    pub(super) fn new(name: String, link: Option<Link>, inbox: Option<Arc<dyn Inbox>>) -> Self {
        Self {
            name,
            status: Status::Running,
            last_task: None,
            history: History::new(),
            unread: None,
            link,
            thread: None,
            inbox,
            queue: Vec::new(),
            asked_by: None,
            turn: None,
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.status == Status::Shutdown
    }

    pub(crate) fn is_working(&self) -> bool {
        self.turn.is_some()
    }

    /// The second family cannot close an agent, so there an idle one must not count.
    pub(super) fn takes_a_slot(&self) -> bool {
        match self.link.map(|link| link.family) {
            Some(Family::V1) => self.thread.is_some(),
            Some(Family::V2) | None => self.is_working(),
        }
    }
}

pub(crate) struct State {
    pub(super) nodes: Vec<Node>,
    pub(super) settings: Arc<Settings>,
    /// The slots that running CSV jobs hold for their workers, which have no nodes.
    pub(super) reserved: usize,
}

impl State {
    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn agents(&self) -> impl Iterator<Item = (AgentRef, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (AgentRef(index), node))
    }

    pub(crate) fn find(&self, name: &str) -> Option<AgentRef> {
        self.agents().find(|(_, node)| node.name == name).map(|(agent, _)| agent)
    }

    pub(crate) fn parent(&self, agent: AgentRef) -> Option<AgentRef> {
        self[agent].link.map(|link| link.parent)
    }

    pub(crate) fn is_below(&self, agent: AgentRef, ancestor: AgentRef) -> bool {
        std::iter::successors(self.parent(agent), |&above| self.parent(above)).any(|above| above == ancestor)
    }

    pub(super) fn below(&self, ancestor: AgentRef) -> impl Iterator<Item = AgentRef> {
        self.agents().map(|(agent, _)| agent).filter(move |&agent| self.is_below(agent, ancestor))
    }

    pub(super) fn free_slots(&self) -> usize {
        let taken = self.nodes.iter().filter(|node| node.takes_a_slot()).count();
        self.settings.max_threads.saturating_sub(taken + self.reserved)
    }

    pub(super) fn check_free_slot(&self, family: Family) -> Result<(), ToolError> {
        let limit = self.settings.max_threads;
        if self.free_slots() > 0 {
            return Ok(());
        }
        let remedy = match family {
            _ if self.reserved > 0 => "The workers of a CSV job count too: try again when it has ended.",
            Family::V1 => "Close one with close_agent; a finished agent counts until it is closed.",
            Family::V2 => "Wait for one to finish, or interrupt one.",
        };
        Err(ToolError::respond(format!(
            "The limit on agents at once, `agents.max_threads`, is {limit} and has been reached. {remedy}"
        )))
    }

    /// Gives an agent a message that starts no turn.
    pub(crate) fn post(&mut self, agent: AgentRef, message: Message) {
        let node = &mut self[agent];
        node.unread = Some(message.clone());
        match &node.inbox {
            // It must not overtake a task that waits for the next turn.
            Some(_) if !node.queue.is_empty() => node.queue.push(message),
            Some(inbox) => inbox.post(message),
            None => {}
        }
    }

    pub(super) fn interrupt_below(&mut self, ancestor: AgentRef) {
        self.below(ancestor).collect::<Vec<_>>().into_iter().for_each(|agent| self.stop_turn(agent));
    }

    /// Stops the turns of an agent and of all below it. They can be given new tasks.
    pub(crate) fn interrupt(&mut self, agent: AgentRef) {
        self.stop_turn(agent);
        self.interrupt_below(agent);
    }

    /// Ends an agent and all below it.
    pub(crate) fn close(&mut self, top: AgentRef) {
        for agent in self.below(top).chain([top]).collect::<Vec<_>>() {
            self.stop_turn(agent);
            self[agent].status = Status::Shutdown;
            self[agent].queue.clear();
        }
    }

    fn stop_turn(&mut self, agent: AgentRef) {
        let node = &mut self[agent];
        node.asked_by = None;
        node.turn.iter().for_each(CancellationToken::cancel);
    }

    /// Takes out the threads of agents that are closed and have stopped.
    pub(super) fn release_closed(&mut self) -> Vec<Arc<dyn ChildThread>> {
        let stopped = self.nodes.iter_mut().filter(|node| node.is_closed() && !node.is_working());
        let release = |node: &mut Node| {
            let thread = node.thread.take()?;
            (node.history, node.inbox) = (thread.history(), None);
            Some(thread)
        };
        stopped.filter_map(release).collect()
    }
}

impl Index<AgentRef> for State {
    type Output = Node;

    fn index(&self, agent: AgentRef) -> &Node {
        &self.nodes[agent.0]
    }
}

impl IndexMut<AgentRef> for State {
    fn index_mut(&mut self, agent: AgentRef) -> &mut Node {
        &mut self.nodes[agent.0]
    }
}
