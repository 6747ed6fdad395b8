//! The log: a thread's records as lines of JSON, and all that can be read from them.

mod fork;
mod format_1;
mod growth;
mod lines;
mod replay;
mod transcript;

pub use fork::{Fork, fork};
pub use growth::Growth;
pub use lines::{
    CHECKPOINT_MARK, SUMMARY_MARK, VERSION, checkpoint_line, header_line, nests_too_deep, record_line,
    summary_line, summary_of,
};
pub use replay::{Damage, Replayed, replay};
pub use transcript::{Transcript, TranscriptItem, TranscriptTurn};
