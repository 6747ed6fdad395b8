//! `memories.list` and `memories.read`.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{ToolError, ToolInvocation};

use crate::Memories;
use crate::folder::{Entry, Kind, refusal};
use crate::page::Room;

pub(crate) const ABOUT_LIST: &str = "List the files and folders in one folder of the memories, by name.";
pub(crate) const ABOUT_READ: &str =
    "Read a file of the memories. If `truncated` is true, go on with a later `line_offset`.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct List {
    /// A folder, relative to the memories. By default, the top one.
    path: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    /// The most entries to return. The default is 200.
    max_results: Option<NonZeroUsize>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Listing {
    path: Option<String>,
    entries: Vec<Entry>,
    next_cursor: Option<String>,
    truncated: bool,
}

pub(crate) fn list(memories: &Memories, args: List, call: &ToolInvocation) -> Result<Listing, ToolError> {
    let found = memories.find(args.path.as_deref().unwrap_or_default())?;
    let mut entries = match found.entry_type {
        Kind::Directory => memories.children(&found, &mut 0)?,
        Kind::File => vec![found],
    };
    entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    // A cursor names an entry, so a note that is added between two pages shifts nothing.
    if let Some(cursor) = args.cursor.filter(|cursor| !cursor.is_empty()) {
        let start = entries.iter().position(|entry| entry.path == cursor);
        entries.drain(..start.ok_or_else(bad_cursor)?);
    }
    let mut room = Room::new(call, args.max_results.map_or(200, NonZeroUsize::get));
    let count = entries.iter().take_while(|entry| room.take(entry)).count();
    let next_cursor = entries.drain(count..).next().map(|entry| entry.path);
    Ok(Listing { path: args.path, entries, truncated: next_cursor.is_some(), next_cursor })
}

pub(crate) fn bad_cursor() -> ToolError {
    ToolError::respond(
        "cursor is not a `next_cursor` of this call, or its file is gone; start again without it",
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Read {
    /// A file, relative to the memories.
    path: String,
    /// The line to start at. The first is 1.
    line_offset: Option<NonZeroUsize>,
    /// The most lines to return. By default, as many as fit.
    max_lines: Option<NonZeroUsize>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Excerpt {
    path: String,
    start_line_number: usize,
    content: String,
    truncated: bool,
}

pub(crate) fn read(memories: &Memories, args: Read, call: &ToolInvocation) -> Result<Excerpt, ToolError> {
    let text = memories.text(&memories.find(&args.path)?)?;
    let (start, count) = (args.line_offset.map_or(1, NonZeroUsize::get), text.lines().count());
    if start > count.max(1) {
        return Err(refusal(
            &args.path,
            &format!("has {count} lines, so line_offset {start} is past its end"),
        ));
    }
    let mut room = Room::new(call, args.max_lines.map_or(usize::MAX, NonZeroUsize::get));
    let lines: Vec<_> =
        text.split_inclusive('\n').skip(start - 1).take_while(|line| room.take(line)).collect();
    let truncated = start + lines.len() <= count;
    Ok(Excerpt { path: args.path, start_line_number: start, content: lines.concat(), truncated })
}
