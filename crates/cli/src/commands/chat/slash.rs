//! The commands of a conversation.

use super::conversation::Conversation;
use crate::failure::Failure;
use crate::terminal;

pub(super) const COMMANDS: [[&str; 3]; 10] = [
    ["/help", "", "Show this"],
    ["/new", "", "Start a new thread"],
    ["/resume", "[N|ID|last]", "List this folder's threads, or continue one"],
    ["/model", "[NAME]", "Show the model, or use another of its provider"],
    ["/plan", "", "Switch plan mode, in which nothing is changed, on or off"],
    ["/compact", "", "Replace the conversation by a summary"],
    ["/undo", "[partly]", "Take back the last turn's patches and file edits"],
    ["/retry", "", "Go on with a turn that failed or was interrupted"],
    ["/tools", "", "List the tools and the MCP servers"],
    ["/exit", "", "Leave. The thread is kept"],
];

const KEYS: &str = "Ctrl-C interrupts a turn, and Ctrl-D leaves. End a line with \\ to add another. Up and Ctrl-R search the history.\n";

pub(super) enum Input<'a> {
    Empty,
    Exit,
    Prompt,
    Command(&'a str, Option<&'a str>),
}

impl<'a> Input<'a> {
    /// A path or a pasted comment also starts with a slash, and is a prompt.
    pub(super) fn read(text: &'a str) -> Self {
        let text = text.trim();
        let (name, argument) =
            text.split_once(' ').map_or((text, None), |(name, rest)| (name, Some(rest.trim())));
        let is_word = |word: &str| word.chars().all(|c| c.is_ascii_alphabetic() || c == '?');
        match name.strip_prefix('/') {
            _ if text.is_empty() => Self::Empty,
            Some("exit" | "quit") if argument.is_none() => Self::Exit,
            Some(_) if argument.is_some() && is_folder(name) => Self::Prompt,
            Some(word) if is_word(word) && !text.contains('\n') => Self::Command(name, argument),
            _ => Self::Prompt,
        }
    }
}

fn is_folder(name: &str) -> bool {
    COMMANDS.iter().all(|[command, ..]| *command != name) && std::path::Path::new(name).is_dir()
}

pub(super) async fn run(
    conversation: &mut Conversation,
    name: &str,
    argument: Option<&str>,
) -> Result<(), Failure> {
    match (name, argument) {
        ("/help" | "/?" | "/", _) => {
            let rows = COMMANDS.map(|[name, argument, what]| [format!("{name} {argument}"), what.to_owned()]);
            terminal::tell(&(terminal::table(rows) + KEYS));
            Ok(())
        }
        ("/new", None) => conversation.start().await,
        ("/resume", None) => conversation.list().await,
        ("/resume", Some(choice)) => conversation.resume(choice).await,
        ("/model", name) => conversation.choose_model(name).await,
        ("/plan", None) => conversation.switch_mode(),
        ("/compact", None) => conversation.compact().await,
        ("/undo", None | Some("partly")) => conversation.undo(argument.is_some()).await,
        ("/retry", None) => conversation.retry().await,
        ("/tools", None) => conversation.tools().await,
        _ if COMMANDS.iter().any(|[known, ..]| *known == name) => {
            Err(Failure::Usage(format!("{name} does not take that; /help shows what it does")))
        }
        _ => Err(Failure::Usage(format!("there is no command {name}; /help lists them"))),
    }
}
