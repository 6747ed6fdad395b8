//! `memories.add_ad_hoc_note`.

use std::io::ErrorKind;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{Feature, Secrets, ToolError, ToolInvocation};

use crate::Memories;

pub(crate) const ABOUT: &str = "Save a new note for later conversations, when the user asks you to remember \
    something. Notes cannot be changed: to correct one, add another.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Add {
    /// `YYYY-MM-DDTHH-MM-SS-<slug>.md`. The slug is up to 80 lower-case letters, digits and hyphens.
    filename: String,
    /// The note, in Markdown.
    note: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Added {}

pub(crate) fn add(memories: &Memories, args: Add, call: &ToolInvocation) -> Result<Added, ToolError> {
    let Add { filename, note } = args;
    // Checked here and not in the plan, because the mark can come in the middle of a step.
    let problem = if call.thread().has_outside_content()
        && call.step().enabled(Feature::EXTERNAL_CONTEXT_POLLUTES_MEMORY)
    {
        "this thread has seen outside content, such as a web page or an MCP result, so it cannot add notes. \
         Tell the user, who can ask again in a new thread"
            .into()
    } else if !is_note_name(&filename) {
        "filename must be like 2026-03-14T09-30-00-likes-tabs.md: a time, then up to 80 lower-case letters, \
         digits and hyphens"
            .into()
    } else if note.trim().is_empty() {
        "note must not be empty".into()
    } else if note.contains(Secrets::MASK) {
        format!(
            "`{}` only stands for a secret that you are not shown; say where the secret is kept",
            Secrets::MASK
        )
    } else if note.len() > memories.max_note_bytes {
        format!(
            "note has {} bytes, over the limit of {}; shorten or split it",
            note.len(),
            memories.max_note_bytes
        )
    } else {
        match memories.create(&filename, &note) {
            Ok(()) => return Ok(Added {}),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                format!("'{filename}' already exists; choose another slug")
            }
            Err(error) => format!("the memories folder cannot be written: {error}"),
        }
    };
    Err(ToolError::respond(format!("The note was not saved: {problem}.")))
}

fn is_note_name(name: &str) -> bool {
    const TIME: &str = "0000-00-00T00-00-00-";
    let Some((time, slug)) = name.strip_suffix(".md").and_then(|stem| stem.split_at_checked(TIME.len()))
    else {
        return false;
    };
    time.replace(|c: char| c.is_ascii_digit(), "0") == TIME
        && (1..=80).contains(&slug.len())
        && slug.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
