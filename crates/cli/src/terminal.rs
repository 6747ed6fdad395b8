//! All that the program prints passes through here, so that no one's text can send control sequences.
//!
//! Standard output carries the result alone. Progress, warnings and errors go to standard error.

pub(crate) mod ask;
mod editor;
mod output;
mod page;
mod printer;
mod table;
pub(crate) mod threads;
mod transcript;
mod waiting;
mod work;

pub(crate) use editor::{Editor, Typed};
pub(crate) use output::{PROGRESS_GAP, delivered, error, exact_json, note, print, print_json, tell, warning};
pub(crate) use printer::{Format, Printer};
pub(crate) use table::table;
pub(crate) use transcript::Transcript;
pub(crate) use waiting::{ResumeCommand, waiting};
