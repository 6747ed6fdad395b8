//! Recognises a patch that a shell would run line by line, where `+const f = x => y` makes the file `y`.

use toolyard_text::{as_seen, is_padding, plain, plain_char};

const OPENINGS: [&str; 4] = ["Begin Patch", "Add File:", "Update File:", "Delete File:"];
/// Room for a marker, however it is spelt.
const MARKER_BYTES: usize = 256;

/// Whether a patch starts where a command does. In quotes or after a here-document's start, it may be data.
pub(crate) fn is_in(script: &str) -> bool {
    let mut rest = script;
    while !opens_patch(rest) {
        match next_command(rest) {
            Some(next) => rest = next,
            None => return false,
        }
    }
    true
}

fn opens_patch(text: &str) -> bool {
    let line = text.trim_start_matches(|c| is_padding(c) && !matches!(c, '\n' | '\r'));
    if !line.starts_with(|c| plain_char(c) == Some('*')) {
        return false;
    }
    let line = as_seen(&plain(&line[..line.floor_char_boundary(MARKER_BYTES)]));
    line.strip_prefix("***")
        .is_some_and(|name| OPENINGS.iter().any(|known| name.trim_start().starts_with(known)))
}

/// The next line that is outside quotes, or the script of a `sh -c`.
fn next_command(text: &str) -> Option<&str> {
    let (mut characters, mut quote) = (text.char_indices(), None);
    while let Some((at, character)) = characters.next() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        match (quote, character) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (Some(open), _) => quote = Some(open).filter(|&open| open != character),
            (None, '\n' | '\r') => return Some(after),
            (None, '\'' | '"') if runs_script(before) => return Some(after),
            (None, '\'' | '"') => quote = Some(character),
            (None, '#') if before.is_empty() || before.ends_with([' ', '\t']) => {
                return Some(after.split_once('\n')?.1);
            }
            (None, '<') if after.starts_with('<') => return None,
            (None, _) => {}
        }
    }
    None
}

/// Whether `words` end in a shell and its `-c`.
fn runs_script(words: &str) -> bool {
    let Some(words) = words.strip_suffix("c ") else { return false };
    let flags = words.trim_end_matches(|c: char| c.is_ascii_lowercase());
    flags.strip_suffix(" -").is_some_and(|program| program.ends_with("sh"))
}
