//! Recognises a patch that a shell would run line by line, where `+const f = x => y` makes the file `y`.

use toolyard_text::Marker;

/// Room for a marker, however it is padded.
const MARKER_BYTES: usize = 1024;

/// Whether a patch starts where a command does. In quotes or in a here-document, it may be data.
pub(crate) fn is_in(script: &str) -> bool {
    std::iter::successors(Some(script), |rest| next_command(rest)).any(opens_patch)
}

fn opens_patch(text: &str) -> bool {
    let text = &text[..text.floor_char_boundary(MARKER_BYTES)];
    if text.starts_with("--- ") && text.lines().nth(1).is_some_and(|next| next.starts_with("+++ ")) {
        return true;
    }
    let line = text.split(['\n', '\r', '\\']).next();
    let marker = line.and_then(Marker::read).map(|(marker, _)| marker);
    matches!(marker, Some(Marker::Begin | Marker::Add | Marker::Update | Marker::Delete))
}

/// The next line that is outside quotes and here-documents, or the script that a shell is given.
fn next_command(text: &str) -> Option<&str> {
    let (mut characters, mut quote) = (text.char_indices(), None);
    let (mut delimiters, mut is_arithmetic) = (Vec::new(), false);
    while let Some((at, character)) = characters.next() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        match (quote, character) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (Some(open), _) => quote = Some(open).filter(|&open| open != character),
            (None, '\n' | '\r') => return delimiters.into_iter().try_fold(after, past_document),
            // As in "Here's the patch".
            (None, '\'')
                if before.ends_with(char::is_alphabetic) && after.starts_with(char::is_alphabetic) => {}
            (None, '\'' | '"') if runs_script(before) => return Some(after),
            (None, '\'' | '"') => quote = Some(character),
            (None, '#') if before.is_empty() || before.ends_with([' ', '\t']) => {
                return delimiters.into_iter().try_fold(after.split_once('\n')?.1, past_document);
            }
            (None, '(' | ')') if before.ends_with(character) => is_arithmetic = character == '(',
            (None, '<') if !is_arithmetic && !before.ends_with('<') && !is_shell(before) => {
                delimiters.extend(after.strip_prefix('<').and_then(delimiter));
            }
            (None, _) => {}
        }
    }
    None
}

/// The word that ends the here-document whose `<<` comes before `text`.
fn delimiter(text: &str) -> Option<&str> {
    let word = text.strip_prefix('-').unwrap_or(text).trim_start_matches([' ', '\t', '\\']);
    match word.strip_prefix(['\'', '"']) {
        Some(quoted) => quoted.split(['\'', '"', '\n']).next(),
        None => word
            .split(|c: char| c.is_whitespace() || ";&|<>()".contains(c))
            .next()
            .filter(|word| !word.is_empty()),
    }
}

fn past_document<'a>(mut text: &'a str, delimiter: &str) -> Option<&'a str> {
    loop {
        let (line, rest) = text.split_once('\n')?;
        text = rest;
        if line.trim_start_matches('\t').trim_end_matches('\r') == delimiter {
            return Some(text);
        }
    }
}

/// Whether `words` end in the name of a shell.
fn is_shell(words: &str) -> bool {
    let words = words.strip_suffix(' ').unwrap_or(words);
    let is_named =
        |name| words.strip_suffix(name).is_some_and(|path| path.is_empty() || path.ends_with([' ', '/']));
    ["sh", "bash", "dash", "zsh"].into_iter().any(is_named)
}

/// Whether `words` end in a shell and its `-c`.
fn runs_script(words: &str) -> bool {
    let Some(words) = words.strip_suffix("c ") else { return false };
    let flags = words.trim_end_matches(|c: char| c.is_ascii_lowercase());
    flags.strip_suffix(" -").is_some_and(|program| program.ends_with("sh"))
}
