//! Writes to the two streams, with every active character spelt out.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use serde::Serialize;

use crate::failure::Failure;

/// The least time between two lines about the progress of one piece of work.
pub(crate) const PROGRESS_GAP: Duration = Duration::from_secs(1);

/// Writes text to standard output.
pub(crate) fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(inert(text).as_bytes())?;
    stdout.flush()
}

/// Writes one line of JSON to standard output, with every character of the value preserved.
pub(crate) fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(&(exact_json(&serde_json::to_string(value)?) + "\n"))
}

/// The same JSON in a form that [`print`] leaves as it is.
pub(crate) fn exact_json(json: &str) -> String {
    let mut exact = String::with_capacity(json.len());
    // JSON may hold DEL and the C1 controls unescaped. They occur only inside its strings.
    for c in json.chars() {
        if is_active(c) && !c.is_ascii_whitespace() {
            exact.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            exact.push(c);
        }
    }
    exact
}

/// Judges the printing of a finished result. A reader that has left, as `head` does, is no failure.
pub(crate) fn delivered(result: io::Result<()>) -> Result<(), Failure> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes whole lines to standard error.
pub(crate) fn tell(text: &str) {
    let _ = io::stderr().write_all(inert(text).as_bytes());
}

pub(crate) fn note(message: &str) {
    status(Colour::Dim, message, "");
}

pub(crate) fn warning(message: &str) {
    status(Colour::Yellow, "warning: ", &complaint(message));
}

pub(crate) fn error(message: &str) {
    status(Colour::Red, "error: ", &complaint(message));
}

/// It often quotes a name that looks right and is not.
fn complaint(message: &str) -> String {
    toolyard_text::revealed(&one_line(message))
}

/// The values are SGR parameters.
#[derive(Clone, Copy)]
pub(super) enum Colour {
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

impl Colour {
    /// Only where a person is looking, and has not refused colour.
    pub(super) fn paint(self, inert: &str) -> String {
        let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
        if io::stderr().is_terminal() && !refused && !dumb {
            format!("\x1b[{}m{inert}\x1b[0m", self as u8)
        } else {
            inert.to_owned()
        }
    }

    /// `None` for a line of context.
    pub(super) fn of_diff(line: &str) -> Option<Self> {
        match line.as_bytes().first()? {
            b'+' => Some(Self::Green),
            b'-' => Some(Self::Red),
            b'@' => Some(Self::Cyan),
            _ => None,
        }
    }
}

/// Writes one line to standard error, its head in colour where a person is looking.
pub(super) fn status(colour: Colour, head: &str, rest: &str) {
    let (head, rest) = (one_line(head), one_line(rest));
    let line = format!("{}{rest}\n", colour.paint(&head));
    // There is nowhere left to report a failure of standard error.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Whether a terminal acts on the character: the controls, and those that reorder the text around them.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Keeps line feeds and tabs, drops carriage returns, and spells out every other active character.
fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\r' => {}
            '\n' | '\t' => shown.push(c),
            c if is_active(c) => shown.extend(c.escape_unicode()),
            c => shown.push(c),
        }
    }
    shown
}

pub(super) fn one_line(text: &str) -> String {
    inert(text).replace(['\n', '\t'], " ")
}
