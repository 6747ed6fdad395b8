//! `memories.search`.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{ToolError, ToolInvocation};

use crate::Memories;
use crate::browse::bad_cursor;
use crate::folder::{Entry, Kind};
use crate::matcher::{Ignore, MatchMode, Matcher};
use crate::page::Room;

pub(crate) const ABOUT: &str = "Find lines in the memories that contain given texts. \
    Look here for what the user has told you in earlier conversations.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Search {
    /// The texts to look for. They are not patterns.
    #[schemars(length(min = 1, max = 32), inner(length(max = 1000)))]
    queries: Vec<String>,
    /// By default, `any` one of the queries makes a match.
    match_mode: Option<MatchMode>,
    /// A file or folder, relative to the memories. By default, all of them.
    path: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    /// Lines to show on each side of a match. The default is 0.
    context_lines: Option<usize>,
    /// The most matches to return. The default is 50.
    max_results: Option<NonZeroUsize>,
    /// The default is false.
    case_sensitive: Option<bool>,
    /// Compare letters and digits only, so that `log in` finds `log-in`. The default is false.
    normalized: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Found {
    queries: Vec<String>,
    match_mode: MatchMode,
    path: Option<String>,
    matches: Vec<Match>,
    next_cursor: Option<String>,
    truncated: bool,
    /// Files that could not be searched, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Match {
    path: String,
    match_line_number: usize,
    content_start_line_number: usize,
    content: String,
    matched_queries: Vec<String>,
}

pub(crate) fn search(memories: &Memories, args: Search, call: &ToolInvocation) -> Result<Found, ToolError> {
    let Search { queries, path, .. } = args;
    let match_mode = args.match_mode.unwrap_or_default();
    let ignore =
        Ignore { case: args.case_sensitive != Some(true), separators: args.normalized == Some(true) };
    let matcher = Matcher::new(&queries, &match_mode, ignore)?;
    let context = args.context_lines.unwrap_or(0);

    let mut files = files_under(memories, path.as_deref().unwrap_or_default())?;
    // A cursor is `LINE:PATH`, so a later page reads none of the files before it.
    let mut start = 0;
    if let Some(cursor) = args.cursor.filter(|cursor| !cursor.is_empty()) {
        let (line, path) = cursor.split_once(':').ok_or_else(bad_cursor)?;
        start = line.parse().map_err(|_| bad_cursor())?;
        let first = files.iter().position(|file| file.path == path).ok_or_else(bad_cursor)?;
        files.drain(..first);
    }

    let mut room = Room::new(call, args.max_results.map_or(50, NonZeroUsize::get));
    let (mut matches, mut skipped, mut next_cursor) = (Vec::new(), Vec::new(), None);
    'page: for file in files {
        if call.cancellation().is_cancelled() {
            return Err(ToolError::respond("the search was cancelled"));
        }
        let text = memories.text(&file).unwrap_or_else(|problem| {
            skipped.push(problem.to_string());
            String::new()
        });
        let lines: Vec<_> = text.lines().collect();
        for (span, has) in matcher.matches(&lines, std::mem::take(&mut start)) {
            let first = span.start().saturating_sub(context);
            let last = span.end().saturating_add(context).min(lines.len() - 1);
            let found = Match {
                path: file.path.clone(),
                match_line_number: span.start() + 1,
                content_start_line_number: first + 1,
                content: lines[first..=last].join("\n"),
                matched_queries: queries
                    .iter()
                    .zip(has)
                    .filter(|(_, has)| *has)
                    .map(|(query, _)| query.clone())
                    .collect(),
            };
            if !room.take(&found) {
                next_cursor = Some(format!("{}:{}", span.start(), file.path));
                break 'page;
            }
            matches.push(found);
        }
    }
    if skipped.len() > 10 {
        let more = skipped.drain(10..).count();
        skipped.push(format!("and {more} more"));
    }
    Ok(Found { queries, match_mode, path, matches, truncated: next_cursor.is_some(), next_cursor, skipped })
}

fn files_under(memories: &Memories, path: &str) -> Result<Vec<Entry>, ToolError> {
    let (mut waiting, mut files, mut seen) = (vec![memories.find(path)?], Vec::new(), 0);
    while let Some(entry) = waiting.pop() {
        match entry.entry_type {
            Kind::Directory => waiting.extend(memories.children(&entry, &mut seen)?),
            Kind::File => files.push(entry),
        }
    }
    files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}
