//! The items of a saved turn.

use std::path::Path;

use toolyard_agent::{ThreadStatus, TranscriptItem, TranscriptTurn};
use toolyard_extension_api::Resolution;

use crate::item::{Call, CallKind, CallStatus, Ids, Item, Stream};

/// A log keeps no actions, so a command is known by its tool, and by the argument that holds its script.
const COMMANDS: [(&str, &str); 2] = [("exec_command", "cmd"), ("shell_command", "command")];
/// How their outputs give the exit code, before what the command printed.
const EXIT_CODES: [&str; 2] = ["Process exited with code ", "Exit code: "];

/// What a turn of a thread in `folder` has had. A log keeps no thoughts, and no file's text before a change.
pub fn items_of(turn: TranscriptTurn, folder: &Path) -> Vec<Item> {
    let (mut ids, is_open) =
        (Ids::default(), matches!(turn.status, ThreadStatus::Waiting | ThreadStatus::Unfinished));
    let items = turn.items.into_iter().filter_map(|item| {
        Some(match item {
            TranscriptItem::Input { text } => Item::Input { id: ids.input(&turn.id), message: text.into() },
            TranscriptItem::Message { text } => {
                Item::Text { id: ids.text(&turn.id, Stream::Message), stream: Stream::Message, text }
            }
            TranscriptItem::Compacted => Item::Compaction { id: ids.compaction(&turn.id) },
            TranscriptItem::Call { call_id, tool, input, answer, output, failed, .. } => {
                let mut call = Call::new(&call_id, tool, &input);
                call.output = output;
                as_command(&mut call, folder);
                call.status = match &call.output {
                    _ if answer.as_ref().and_then(Resolution::denial).is_some() => CallStatus::Declined,
                    None if is_open => CallStatus::Open,
                    Some(_) if !failed && call.exit_code.is_none_or(|code| code == 0) => {
                        CallStatus::Completed
                    }
                    _ => CallStatus::Failed,
                };
                Item::Call(Box::new(call))
            }
            _ => return None,
        })
    });
    items.collect()
}

fn as_command(call: &mut Call, folder: &Path) {
    let tool = COMMANDS.iter().find(|(tool, _)| call.tool.namespace().is_none() && call.tool.name() == *tool);
    let Some(script) = tool.and_then(|(_, argument)| call.input.at(argument).as_str()) else { return };
    let folder = call.input.at("workdir").as_str().map_or(folder.to_owned(), |inner| folder.join(&*inner));
    call.kind = CallKind::Command { script: script.into_owned(), folder };
    if let Some((header, printed)) = call.output.as_deref().and_then(|text| text.split_once("\nOutput:\n")) {
        let code = |line: &str| EXIT_CODES.iter().find_map(|start| line.strip_prefix(start)?.parse().ok());
        (call.exit_code, call.output) = (header.lines().find_map(code), Some(printed.to_owned()));
    }
}
