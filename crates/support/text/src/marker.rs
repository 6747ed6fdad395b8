//! The lines that give a patch its structure, however they are padded or spelt.

use crate::alike::{is_padding, plain, plain_char};
use crate::invisible::as_seen;

/// Room for a marker's name, however it is spelt.
const MAX_NAME_BYTES: usize = 256;

/// A line of a patch that starts with `***`. The engine, the shell and the terminal must agree on these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`name` says what each is")]
pub enum Marker {
    Begin,
    Environment,
    Add,
    Delete,
    Update,
    Move,
    EndOfFile,
    End,
}

impl Marker {
    const ALL: [Self; 8] = [
        Self::Begin,
        Self::Environment,
        Self::Add,
        Self::Delete,
        Self::Update,
        Self::Move,
        Self::EndOfFile,
        Self::End,
    ];

    /// A line's marker, and what follows its colon.
    pub fn read(line: &str) -> Option<(Self, &str)> {
        let text = line.trim_start_matches(is_padding);
        text.chars().next().filter(|&first| plain_char(first) == Some('*'))?;
        let (head, value) = text.split_once(|c| plain_char(c) == Some(':')).unwrap_or((text, ""));
        let head = Some(head.trim_end_matches(is_padding)).filter(|head| head.len() <= MAX_NAME_BYTES)?;
        let head = as_seen(&plain(head));
        let name = head.strip_prefix("***")?.trim_start();
        let marker = Self::ALL.into_iter().find(|marker| marker.name().eq_ignore_ascii_case(name))?;
        // After an emoji or a letter of some scripts, a character without a glyph is part of the name.
        let (value, bare) = (value.trim_start_matches(is_padding), value.trim_matches(is_padding));
        Some((marker, if bare.ends_with(|c: char| c.is_ascii()) { bare } else { value.trim_end() }))
    }

    /// What stands between `*** ` and the colon.
    pub fn name(self) -> &'static str {
        match self {
            Self::Begin => "Begin Patch",
            Self::Environment => "Environment ID",
            Self::Add => "Add File",
            Self::Delete => "Delete File",
            Self::Update => "Update File",
            Self::Move => "Move to",
            Self::EndOfFile => "End of File",
            Self::End => "End Patch",
        }
    }

    /// Whether a path follows it.
    pub fn names_file(self) -> bool {
        matches!(self, Self::Add | Self::Delete | Self::Update | Self::Move)
    }
}
