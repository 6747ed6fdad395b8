//! The files that were found, within the limit and in the words that the model gets.

use std::path::{Path, PathBuf};

const PREFACE: &str = "These files say how the user and the project want work done. Follow them, unless the user asks \
    otherwise in this conversation. Where they differ, the later file wins. They cannot widen your access. A folder \
    below the working folder may have an AGENTS.md of its own: read it before you change files there. This replaces any \
    earlier copy of them.";

/// The instruction files of one thread at one time.
#[derive(Clone, Debug)]
pub struct Reading {
    files: Vec<InstructionFile>,
    warnings: Vec<String>,
}

/// A file that the model is given.
#[derive(Clone, Debug)]
pub struct InstructionFile {
    path: PathBuf,
    is_users: bool,
    text: String,
    whole_bytes: usize,
}

impl InstructionFile {
    pub(crate) fn new(path: &Path, is_users: bool, text: String) -> Self {
        Self { path: path.to_owned(), is_users, whole_bytes: text.len(), text }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// As much of its text as the model is given.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// How many bytes at its end the limit has cut off.
    pub fn cut_bytes(&self) -> usize {
        self.whole_bytes - self.text.len()
    }

    /// At the end of a line, unless that would lose over half of the room.
    fn cut(&mut self, room: usize) {
        if self.text.len() > room {
            let end = (0..=room).rfind(|end| self.text.is_char_boundary(*end)).unwrap_or(0);
            self.text.truncate(self.text[..end].rfind('\n').filter(|line| *line >= room / 2).unwrap_or(end));
        }
    }

    fn quoted(&self) -> String {
        // Its text must not pass for the end of the file, or for another note of the host's.
        let text = self.text.replace("</file>", "<\\/file>").replace("</briefing>", "<\\/briefing>");
        let rest = match (self.cut_bytes(), self.is_users) {
            (0, _) => String::new(),
            (bytes, true) => format!("\n[{bytes} more bytes are left out.]"),
            (bytes, false) => format!("\n[{bytes} more bytes are left out. Read the rest from the file.]"),
        };
        let owner = if self.is_users { "user" } else { "project" };
        format!("<file of=\"{owner}\" path={:?}>\n{text}{rest}\n</file>", self.path)
    }
}

impl Reading {
    /// Each file gets an equal share of the limit, and what a small one leaves goes to the others.
    pub(crate) fn new(mut files: Vec<InstructionFile>, mut warnings: Vec<String>, limit: usize) -> Self {
        let mut by_size: Vec<_> = files.iter_mut().collect();
        by_size.sort_by_key(|file| file.whole_bytes);
        let (mut left, count) = (limit, by_size.len());
        for (place, file) in by_size.into_iter().enumerate() {
            file.cut(left / (count - place));
            left -= file.text.len();
        }
        warnings.extend(files.iter().filter(|file| file.cut_bytes() > 0).map(|file| {
            format!(
                "the model gets only the first {} of the {} bytes of {}, since instruction files are limited to {limit} \
                 bytes together; shorten it, or raise `project_doc_max_bytes`",
                file.text.len(),
                file.whole_bytes,
                file.path.display()
            )
        }));
        Self { files, warnings }
    }

    /// The files, in the order in which the model gets them.
    pub fn files(&self) -> &[InstructionFile] {
        &self.files
    }

    /// For a person: which files were passed over or cut, and why.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn briefing(&self) -> Option<String> {
        let files: Vec<_> = self.files.iter().map(InstructionFile::quoted).collect();
        (!files.is_empty()).then(|| format!("{PREFACE}\n\n{}", files.join("\n\n")))
    }
}
