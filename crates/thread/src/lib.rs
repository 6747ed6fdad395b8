//! A thread as a state machine over its log. It has no async, I/O, clock, randomness or lock.
//!
//! [`ThreadState::apply`] takes a [`Record`], and is the only way in which a thread changes, live or resumed.
//! [`ThreadState::next`] says what has to happen now. `toolyard-agent` is the driver that does it; a host with a loop of
//! its own can use this crate for the bookkeeping.
//!
//! ```
//! use toolyard_protocol::{ResponseItem, StopReason};
//! use toolyard_thread::{Next, Proposal, Record, Response, ThreadState, TurnStart};
//!
//! let mut state = ThreadState::default();
//! state.apply(Record::TurnStarted(TurnStart::new("turn-1", "Is it up?")));
//! assert_eq!(state.next(), Next::Request);
//!
//! state.apply(Record::Requested { overhead: 0 });
//! state.apply(Record::Item(Proposal::of(ResponseItem::function_call("c1", "ping", "{}"))));
//! state.apply(Record::Responded(Response::new(StopReason::Finished)));
//! assert!(matches!(state.next(), Next::Run(calls) if calls[0].id == "c1"));
//! ```

mod budget;
mod call;
mod claim_index;
mod claims;
mod digest;
mod ids;
mod log;
mod notes;
mod pairing;
mod record;
mod state;
mod summary;
mod window;

pub use budget::{Budget, Overrun, Spend};
pub use call::{Asked, CUT_OFF, Call};
pub use claims::{Admission, ClaimTable, Place};
pub use digest::digest;
pub use ids::CallIds;
pub use log::{
    CHECKPOINT_MARK, Damage, Fork, Growth, Replayed, SUMMARY_MARK, Transcript, TranscriptItem,
    TranscriptTurn, VERSION, checkpoint_line, fork, header_line, nests_too_deep, record_line, replay,
    summary_line, summary_of,
};
pub use notes::{IMAGE_NOTE, Note};
pub use pairing::pair_calls;
pub use record::{
    Flaw, FlawKind, Lineage, Proposal, Record, Replacement, Response, Restrictions, Setting, TurnRules,
    TurnStart,
};
pub use state::{AnswerError, FinalAnswer, Next, Stop, ThreadState};
pub use summary::{ThreadStatus, ThreadSummary};
pub use window::{Counts, Window, WindowLimits, estimate_tokens};
