//! The prompt: the argument, standard input, or both.

use toolyard_text::NotText;

use crate::failure::Failure;
use crate::stdin::{self, Limit};
use crate::terminal;

/// `None` for a turn that goes on.
pub(super) async fn read(argument: Option<String>, max_bytes: usize) -> Result<Option<String>, Failure> {
    let Some(argument) = argument else {
        if stdin::has_unread() {
            terminal::warning(
                "without a prompt, standard input is not read; give `-` to start a turn with it",
            );
        }
        return Ok(None);
    };
    let limit = Limit { bytes: max_bytes, key: "limits.max_stdin_bytes" };
    let is_stdin = argument == "-";
    let prompt = if is_stdin { text(&stdin::whole(limit).await?)? } else { argument };
    if prompt.trim().is_empty() {
        return Err(Failure::Usage("the prompt is empty; give one, as in `toolyard run \"Hello\"`".into()));
    }
    let piped = if is_stdin { String::new() } else { text(&stdin::piped(limit).await?)? };
    Ok(Some(if piped.trim().is_empty() { prompt } else { joined(&prompt, &piped) }))
}

fn text(bytes: &[u8]) -> Result<String, Failure> {
    let decoded = toolyard_text::decode(bytes).map_err(stdin::unusable)?;
    if decoded.text.contains('\0') {
        return Err(stdin::unusable(format!("{}: it holds a NUL byte", NotText::Binary)));
    }
    if let Some(encoding) = decoded.guessed {
        terminal::warning(&format!("standard input is not UTF-8, and was read as {encoding}"));
    }
    Ok(decoded.text.into_owned())
}

/// The fence is longer than any in `piped`, so that none of that can pass for the user's own words.
fn joined(prompt: &str, piped: &str) -> String {
    let longest = piped.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, piped) = ("`".repeat(longest.max(2) + 1), piped.strip_suffix('\n').unwrap_or(piped));
    format!("{prompt}\n\nStandard input:\n{fence}\n{piped}\n{fence}")
}
