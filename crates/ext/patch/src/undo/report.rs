//! What an undo did or why it did nothing, in words.

use std::{fmt, io};

/// How many files a list names.
const LISTED: usize = 40;

/// What an undo did. Its text is for a person.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Undone {
    /// The files that have their earlier content again, from the working folder.
    pub restored: Vec<String>,
    /// Those of them whose owner, mode or extended attributes could not all be set again.
    pub altered: Vec<String>,
    /// The files that the turn had made.
    pub removed: Vec<String>,
    /// What the turn deleted and cannot be brought back: links, and files too large to read.
    pub unkept: Vec<String>,
    /// What an undo [in part](super::Undo::last_turn_partly) has left as it is.
    pub spared: Vec<String>,
    /// How many earlier turns can be undone.
    pub earlier_turns: usize,
}

impl Undone {
    pub(super) fn new(earlier_turns: usize) -> Self {
        Self {
            restored: Vec::new(),
            altered: Vec::new(),
            removed: Vec::new(),
            unkept: Vec::new(),
            spared: Vec::new(),
            earlier_turns,
        }
    }

    fn files(&self) -> String {
        let kinds = [
            ("Restored", &self.restored),
            ("With another owner, mode or attributes, as the old ones may not be set", &self.altered),
            ("Removed", &self.removed),
            ("Not brought back, as links and very large files are not kept", &self.unkept),
            ("Left as it is", &self.spared),
        ];
        let lines = kinds.into_iter().filter(|(_, names)| !names.is_empty());
        lines.map(|(kind, names)| format!("{kind}: {}\n", list(names))).collect()
    }

    pub(super) fn for_model(&self) -> String {
        format!(
            "The user has undone the file edits of your last turn that had any left.\n{}What commands changed was not \
             undone. Read these files again before you change them, and do not redo the edits unless asked to.",
            self.files()
        )
    }
}

impl fmt::Display for Undone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.files().as_str() {
            "" => writeln!(f, "The files of the last turn that edited any are already as they were.")?,
            files => write!(f, "Undid the last turn that edited files.\n{files}")?,
        }
        f.write_str("Changes made by commands are not covered.")?;
        if self.earlier_turns > 0 {
            f.write_str(" Undo again to go back one more turn.")?;
        }
        Ok(())
    }
}

/// Why edits were not taken back. Its text is for a person.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UndoError {
    /// No turn of the thread has edits left.
    #[error(
        "there is nothing to undo: no patch or file edit of this thread is kept here. Changes made by commands are not covered"
    )]
    Nothing,
    /// A turn is running.
    #[error("nothing was undone, since a turn is running; stop it first")]
    Running,
    /// These files have changes that the turn's edits did not make.
    #[error("nothing was undone, since you or a command have also changed {}, and that would be lost", list(.0))]
    Changed(Vec<String>),
    /// The turn's edits were not all noted, for this reason.
    #[error("nothing was undone, since the last turn's edits could not be kept: {0}")]
    NotKept(String),
    /// The environment refused or failed.
    #[error("nothing was undone: {0}")]
    Failed(String),
    /// The turn edited files in several environments, and one after the first failed.
    #[error(
        "the edits in `{environment}` were not undone, though others were; undo again to finish: {cause}"
    )]
    Partly {
        /// Its id.
        environment: String,
        /// What it said.
        cause: String,
    },
    /// What is kept cannot be read.
    #[error("nothing was undone, since what is kept cannot be read: {0}")]
    Store(#[from] io::Error),
}

fn list(names: &[String]) -> String {
    let shown = names[..names.len().min(LISTED)].join(", ");
    if names.len() > LISTED { format!("{shown} and {} more", names.len() - LISTED) } else { shown }
}
