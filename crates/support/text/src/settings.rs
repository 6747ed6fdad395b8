//! Files in JSON and TOML.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use crate::invisible::code;
use crate::{decode_unicode, with_line_feeds};

/// The text of a file in Unicode, with `\n` for every line end and without a Markdown fence around it.
///
/// Its lines keep their numbers. A fault of its content or size is [`ErrorKind::InvalidData`].
pub fn read_settings(path: &Path, max_bytes: u64) -> io::Result<String> {
    let invalid = |cause: String| io::Error::new(ErrorKind::InvalidData, cause);
    let mut bytes = Vec::new();
    if File::open(path)?.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(invalid(format!("it is over the limit of {max_bytes} bytes")));
    }
    let text = with_line_feeds(&decode_unicode(&bytes).map_err(|fault| invalid(fault.to_string()))?);
    Ok(unfenced(&text).unwrap_or(text))
}

/// An example that is copied from a page or a chat keeps its fence.
fn unfenced(text: &str) -> Option<String> {
    let (above, rest) = text.split_once("```").filter(|(above, _)| above.trim().is_empty())?;
    let (language, body) = rest.trim_end().strip_suffix("```")?.split_once('\n')?;
    language.trim().chars().all(char::is_alphanumeric).then(|| format!("{above}\n{body}"))
}

/// What a parser's message about this place leaves unsaid, to be added to it. Empty if there is nothing.
///
/// `line` and `column` count from 1, and `column` counts bytes. It quotes nothing, since the line may hold a key.
pub fn syntax_hint(text: &str, line: usize, column: usize) -> String {
    if text.trim().is_empty() {
        return " (the file is empty)".into();
    }
    let start: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let (before, rest) =
        text.split_at(text.floor_char_boundary(start.saturating_add(column.saturating_sub(1))));
    match rest.chars().next() {
        Some(c @ ('‘' | '’' | '“' | '”' | '„')) => {
            format!(" (it has a curly quote there, {})", code(c))
        }
        Some(c) if !c.is_ascii() || c.is_control() && c != '\n' => {
            format!(" (it has the character {} there)", code(c))
        }
        Some('}' | ']') if before.trim_end().ends_with(',') => " (remove the comma before it)".into(),
        _ if rest.starts_with("//") || rest.starts_with("/*") => " (it cannot have such a comment)".into(),
        _ => String::new(),
    }
}
