//! The line editor: history, completion of commands, and input of several lines.

use std::cell::RefCell;
#[cfg(unix)]
use std::io::Write;
use std::path::PathBuf;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Context, Helper};
use toolyard::CancellationToken;
use toolyard::tools::Secrets;
use toolyard_base::create_private_folder;

use super::output::warning;
use crate::failure::Failure;

const HISTORY: usize = 1000;
/// A longer entry is a pasted file, which would slow every later start.
const LONGEST_KEPT: usize = 16 << 10;

pub(crate) struct Editor {
    /// `None` once a read has been given up.
    lines: Option<rustyline::Editor<Commands, FileHistory>>,
    /// `None` once it has failed.
    history: Option<PathBuf>,
}

pub(crate) enum Typed {
    Text(String),
    /// Ctrl-C.
    Nothing,
    /// Ctrl-D, or the end of the input.
    End,
}

struct Commands {
    names: Vec<&'static str>,
    /// Where a typed backslash has asked for another line. A pasted one is text.
    continued: RefCell<Vec<usize>>,
}

impl Commands {
    fn without_continuations(&self, text: &str) -> String {
        let continued = self.continued.take();
        let is_one = |at: usize| continued.contains(&at) && text[at..].starts_with("\\\n");
        text.char_indices().filter(|(at, _)| !is_one(*at)).map(|(_, c)| c).collect()
    }
}

impl Editor {
    /// It completes the names of these commands.
    pub(crate) fn open(history: PathBuf, commands: Vec<&'static str>) -> Result<Self, Failure> {
        let settings = rustyline::Config::builder().completion_type(CompletionType::List);
        let settings = settings.max_history_size(HISTORY).map_err(unusable)?.build();
        let mut lines = rustyline::Editor::with_config(settings).map_err(unusable)?;
        lines.set_helper(Some(Commands { names: commands, continued: RefCell::default() }));
        // There may be none yet.
        _ = lines.load_history(&history);
        Ok(Self { lines: Some(lines), history: Some(history) })
    }

    /// Waits for the user, unless `ended` fires. The history has what they type without `secrets`.
    pub(crate) async fn read(
        &mut self,
        prompt: String,
        secrets: &Secrets,
        ended: &CancellationToken,
    ) -> Result<Typed, Failure> {
        let mut lines = self.lines.take().ok_or(Failure::Interrupted)?;
        #[cfg(unix)]
        let modes = rustix::termios::tcgetattr(std::io::stdin());
        let (done, read) = tokio::sync::oneshot::channel();
        // A thread of its own, which unlike the runtime's does not delay the exit.
        let ahead = typed_ahead().unwrap_or_default();
        let reader = move || drop(done.send((lines.readline_with_initial(&prompt, (&ahead, "")), lines)));
        std::thread::Builder::new().name("editor".into()).spawn(reader).map_err(unusable)?;
        let Some(read) = ended.run_until_cancelled(read).await else {
            // The editor still has the terminal in its own modes.
            #[cfg(unix)]
            if let Ok(modes) = modes {
                _ = rustix::termios::tcsetattr(
                    std::io::stdin(),
                    rustix::termios::OptionalActions::Now,
                    &modes,
                );
                _ = std::io::stdout().write_all(b"\x1b[?2004l\n");
            }
            return Err(Failure::Interrupted);
        };
        let (line, lines) = read.map_err(unusable)?;
        let line =
            line.map(|text| lines.helper().map(|helper| helper.without_continuations(&text)).unwrap_or(text));
        self.lines = Some(lines);
        match line {
            Ok(text) => {
                self.remember(&secrets.mask(&text));
                Ok(Typed::Text(text))
            }
            Err(ReadlineError::Interrupted) => Ok(Typed::Nothing),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                warning("that input is not UTF-8, and is left out");
                Ok(Typed::Nothing)
            }
            Err(error) => Err(unusable(error)),
        }
    }

    fn remember(&mut self, text: &str) {
        let Some(lines) = self.lines.as_mut().filter(|_| text.len() <= LONGEST_KEPT) else { return };
        let (Ok(true), Some(file)) = (lines.add_history_entry(text.trim_end()), &self.history) else {
            return;
        };
        let made = file.parent().map_or(Ok(()), create_private_folder).map_err(ReadlineError::from);
        if let Err(error) = made.and_then(|()| lines.append_history(file)) {
            warning(&format!("cannot keep the history in {}: {error}", file.display()));
            self.history = None;
        }
    }
}

/// What was typed or pasted during a turn. Read as keys, each of its lines would be a prompt or a command.
#[cfg(unix)]
fn typed_ahead() -> rustix::io::Result<String> {
    use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

    let (input, mut bytes, mut piece) = (std::io::stdin(), Vec::new(), [0; 4096]);
    let usual = tcgetattr(&input)?;
    let mut at_once = usual.clone();
    at_once.local_modes.remove(LocalModes::ICANON);
    (at_once.special_codes[SpecialCodeIndex::VMIN], at_once.special_codes[SpecialCodeIndex::VTIME]) = (0, 0);
    tcsetattr(&input, OptionalActions::Now, &at_once)?;
    while let Ok(length @ 1..) = rustix::io::read(&input, &mut piece) {
        bytes.extend_from_slice(&piece[..length]);
    }
    tcsetattr(&input, OptionalActions::Now, &usual)?;
    Ok(String::from_utf8_lossy(&bytes)
        .trim_end_matches('\n')
        .replace(|c: char| c.is_control() && !"\n\t".contains(c), ""))
}

#[cfg(not(unix))]
fn typed_ahead() -> std::io::Result<String> {
    Ok(String::new())
}

fn unusable(error: impl std::fmt::Display) -> Failure {
    Failure::Failed(format!("cannot read from the terminal: {error}"))
}

impl Completer for Commands {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        end: usize,
        _context: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line.get(..end).filter(|start| start.starts_with('/'));
        Ok((
            0,
            self.names
                .iter()
                .filter(|name| start.is_some_and(|start| name.starts_with(start)))
                .map(|&name| name.into())
                .collect(),
        ))
    }
}

impl Validator for Commands {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let Some(before) = context.input().strip_suffix('\\') else {
            return Ok(ValidationResult::Valid(None));
        };
        self.continued.borrow_mut().push(before.len());
        Ok(ValidationResult::Incomplete)
    }
}

impl Hinter for Commands {
    type Hint = String;
}

impl Highlighter for Commands {}

impl Helper for Commands {}
