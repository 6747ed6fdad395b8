//! What happened in a run, as witnesses outside the thread would tell it.

use toolyard_protocol::{Asks, Claims, History, Resolution};
use toolyard_thread::{Damage, ThreadState};

use super::journal::Journal;

pub(crate) struct Trace {
    pub(crate) seed: u64,
    pub(crate) events: Vec<Event>,
    /// Events name a call by its place here, which is the order in which the calls were made.
    pub(crate) calls: Vec<Plan>,
    /// The thread's log, and then that of each fork in which the run went on.
    pub(crate) logs: Vec<Journal>,
}

/// What a call is like.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) id: String,
    pub(crate) caller: Option<usize>,
    pub(crate) claims: Claims,
    pub(crate) settles_late: bool,
    /// What it asks before it starts, in order.
    pub(crate) asks: Vec<Asks>,
    pub(crate) is_safe_to_repeat: bool,
    pub(crate) is_read_only: bool,
}

#[derive(Debug)]
pub(crate) enum Event {
    /// Input with a new id, or with none.
    Accepted {
        text: String,
        id: Option<String>,
    },
    /// Input with an id that was accepted before.
    Repeated(String),
    /// A model or a compactor was given this.
    Read(History),
    /// The call must not start from now on: it was cut off or filtered, or new input came.
    Refused(usize),
    Asked {
        call: usize,
        asks: Asks,
        input: String,
    },
    /// Of any kind, and whether or not the call still waits.
    Answered(usize, Resolution),
    Output(usize, String),
    Queued(usize),
    Ran {
        call: usize,
        input: String,
    },
    Left(usize),
    /// After a crash: the live state at the last record that survived, and what the log gave.
    Recovered(Box<(ThreadState, Result<ThreadState, Damage>)>),
    Forked,
    Stalled(String),
}

impl Event {
    /// Whether it is undone when a crash takes its record away.
    pub(super) fn is_only_on_record(&self) -> bool {
        matches!(self, Self::Accepted { .. } | Self::Refused(_) | Self::Asked { .. } | Self::Output(..))
    }
}
