//! Search that learns: which searches have led to which tools, and what that adds to a ranker's scores.

mod book;
mod evidence;
mod file;
mod library;
mod scores;
mod trail;

pub(crate) use self::book::Book;
pub(crate) use self::evidence::{Evidence, Lesson, today};
pub(crate) use self::file::EvidenceFile;
pub(crate) use self::library::{Library, Pupil, note_search};
pub(crate) use self::scores::{Ranked, with_evidence};
