//! The lines that give a patch its structure, however they are padded or spelt.

use toolyard_text::{as_seen, is_padding, plain, plain_char};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Marker {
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
    /// A `***` line's marker, and what follows its colon.
    pub(crate) fn read(line: &str) -> Option<(Self, &str)> {
        let text = line.trim_start_matches(is_padding);
        text.chars().next().filter(|&first| plain_char(first) == Some('*'))?;
        let (head, value) = text.split_once(|c| plain_char(c) == Some(':')).unwrap_or((text, ""));
        let marker = match as_seen(&plain(head)).strip_prefix("***")?.trim_start() {
            "Begin Patch" => Self::Begin,
            "Environment ID" => Self::Environment,
            "Add File" => Self::Add,
            "Delete File" => Self::Delete,
            "Update File" => Self::Update,
            "Move to" => Self::Move,
            "End of File" => Self::EndOfFile,
            "End Patch" => Self::End,
            _ => return None,
        };
        // After an emoji or a letter of some scripts, a character without a glyph is part of the name.
        let (value, bare) = (value.trim_start_matches(is_padding), value.trim_matches(is_padding));
        Some((marker, if bare.ends_with(|c: char| c.is_ascii()) { bare } else { value.trim_end() }))
    }
}

/// Whether a line can name a file in any but the one spelling that a hook's pattern expects.
pub(crate) fn is_odd_header(line: &str) -> bool {
    let (head, path) = match Marker::read(line) {
        Some((Marker::Add, path)) => ("*** Add File: ", path),
        Some((Marker::Delete, path)) => ("*** Delete File: ", path),
        Some((Marker::Update, path)) => ("*** Update File: ", path),
        Some((Marker::Move, path)) => ("*** Move to: ", path),
        _ => return false,
    };
    line.strip_prefix(head) != Some(path)
}

/// What follows the `@@` of a line that starts a hunk.
pub(crate) fn anchor(line: &str) -> Option<&str> {
    let text = line.trim_start_matches(is_padding);
    let rest = text.strip_prefix("@@")?;
    let apart = rest.strip_prefix(|c| plain_char(c) == Some(' '));
    // Indented, `@@name` is a line of code.
    apart.or((text.len() == line.len() || rest.chars().all(is_padding)).then_some(rest))
}

/// Whether a line of a file, quoted as context, could be taken for a padded marker.
pub(crate) fn is_marker_like(line: &str) -> bool {
    Marker::read(line).is_some() || anchor(line).is_some()
}
