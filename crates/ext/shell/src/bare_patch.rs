//! Recognises a patch that a shell would run line by line, where `+const f = x => y` makes the file `y`.

use toolyard_text::Marker;

/// Room for a marker, however it is padded.
const MARKER_BYTES: usize = 1024;
/// Room for a shell's name and flags.
const COMMAND_BYTES: usize = 48;
/// How many `sh -c` inside each other are looked into.
const MAX_SHELLS: usize = 4;

/// Whether a patch starts where a command does. In quotes or in a here-document, it may be data.
pub(crate) fn is_in(script: &str) -> bool {
    is_within(script, MAX_SHELLS)
}

/// Whether the whole of a script is a unified diff.
pub(crate) fn is_diff(script: &str) -> bool {
    let is_preamble = |line: &&str| {
        line.is_empty()
            || ["```", "diff --git ", "index ", "new file "].iter().any(|start| line.starts_with(start))
    };
    let mut lines = script.lines().skip_while(is_preamble);
    lines
        .next()
        .zip(lines.next())
        .is_some_and(|(old, new)| old.starts_with("--- ") && new.starts_with("+++ "))
}

fn is_within(script: &str, shells: usize) -> bool {
    let mut inner = Vec::new();
    std::iter::successors(Some(script), |rest| next_command(rest, &mut inner)).any(opens_patch)
        || shells > 0 && inner.iter().any(|script| is_within(script, shells - 1))
}

fn opens_patch(text: &str) -> bool {
    let line = text[..text.floor_char_boundary(MARKER_BYTES)].split(['\n', '\r', '\\']).next();
    let marker = line.and_then(|line| Marker::read(line.trim_end_matches(['*', ' '])));
    matches!(marker, Some((Marker::Begin | Marker::Add | Marker::Update | Marker::Delete, _)))
}

/// The next line that is outside quotes, and outside the here-documents that no shell reads. The script of each `sh -c` on
/// the way goes to `inner`.
fn next_command<'a>(text: &'a str, inner: &mut Vec<&'a str>) -> Option<&'a str> {
    let (mut characters, mut quote, mut script_start) = (text.char_indices(), None, None);
    let (mut delimiters, mut is_arithmetic) = (Vec::new(), false);
    while let Some((at, character)) = characters.next() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        match (quote, character) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (Some(open), _) if open == character => {
                inner.extend(script_start.take().map(|start| &before[start..]));
                quote = None;
            }
            (Some(_), _) => {}
            (None, '\n' | '\r') if is_shell(before) => return Some(after),
            (None, '\n' | '\r') => return delimiters.into_iter().try_fold(after, past_document),
            (None, '\'') if is_contraction(before, after) => {}
            (None, '\'' | '"') => {
                (quote, script_start) = (Some(character), runs_script(before).then_some(at + 1))
            }
            (None, '#') if before.is_empty() || before.ends_with([' ', '\t']) => {
                return delimiters.into_iter().try_fold(after.split_once('\n')?.1, past_document);
            }
            (None, '(' | ')') if before.ends_with(character) => is_arithmetic = character == '(',
            (None, '<')
                if after.starts_with('<')
                    && !is_arithmetic
                    && !before.ends_with('<')
                    && !is_shell(before) =>
            {
                delimiters.extend(delimiter(&after[1..]));
            }
            (None, _) => {}
        }
    }
    inner.extend(script_start.map(|start| &text[start..]));
    None
}

/// As in "Here's the patch".
fn is_contraction(before: &str, after: &str) -> bool {
    before.ends_with(char::is_alphabetic)
        && ["s ", "t ", "d ", "m ", "ll ", "re ", "ve "].iter().any(|end| after.starts_with(end))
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

/// Whether `words` end in the name of a shell, and at most a few flags.
fn is_shell(words: &str) -> bool {
    let mut words = words[words.floor_char_boundary(words.len().saturating_sub(COMMAND_BYTES))..].trim_end();
    while let Some((rest, _)) = words.rsplit_once(' ').filter(|(_, last)| last.starts_with('-')) {
        words = rest;
    }
    let is_named = |name| {
        words.strip_suffix(name).is_some_and(|path| path.is_empty() || path.ends_with([' ', '/', '|']))
    };
    ["sh", "bash", "dash", "zsh"].into_iter().any(is_named)
}

/// Whether `words` end in a shell and its `-c`.
fn runs_script(words: &str) -> bool {
    let Some(words) = words.strip_suffix("c ") else { return false };
    let flags = words.trim_end_matches(|c: char| c.is_ascii_lowercase());
    flags.strip_suffix(" -").is_some_and(|program| program.ends_with("sh"))
}
