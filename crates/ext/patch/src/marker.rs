//! The start of a patch's line, however it is padded or spelt.

use toolyard_text::{Marker, is_padding, plain_char};

/// Whether a line can name a file or change one in any but the one spelling that a hook's pattern expects.
pub(crate) fn is_oddly_spelt(line: &str) -> bool {
    match Marker::read(line).filter(|(marker, _)| marker.names_file()) {
        Some((marker, path)) => line != format!("*** {}: {path}", marker.name()),
        None => {
            let mark = line.chars().filter(|c| *c != '\r').find_map(plain_char);
            matches!(mark, Some('+' | '-')) && !line.starts_with(['+', '-'])
        }
    }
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
