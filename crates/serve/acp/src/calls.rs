//! Tool calls on the wire.

use std::path::Path;

use serde_json::{Value, json};
use toolyard_extension_api::{Json, preview};
use toolyard_serve_threads::{Call, CallKind, CallStatus, Change};

/// What the bundled tools that declare no action are for. The editor picks an icon by it.
const KINDS: [(&str, &[&str]); 6] = [
    ("read", &["read_file", "view_image", "read_output", "read_mcp_resource"]),
    ("search", &["search_files", "tool_search"]),
    ("edit", &["apply_patch", "edit_file", "write_file"]),
    ("execute", &["write_stdin", "exec", "wait"]),
    ("think", &["update_plan"]),
    ("fetch", &["web.run"]),
];

/// Past this, a diff has only the part that changes, with so many lines around it.
const WHOLE_FILE_BYTES: usize = 256 << 10;
const CONTEXT: usize = 3;

/// A session has the calls of its child agents too, whose ids may repeat its own.
pub(crate) fn id_in(session: &str, thread: &str, call_id: &str) -> String {
    if thread == session { call_id.to_owned() } else { format!("{thread}/{call_id}") }
}

/// All that is known of a call. `folder` is the session's.
pub(crate) fn whole(id: &str, call: &Call, folder: &Path) -> Json {
    let tool = call.tool.to_string();
    let (kind, title, paths) = match &call.kind {
        CallKind::Command { script, .. } => ("execute", title_of(script), Vec::new()),
        CallKind::Changes(changes) => {
            let paths = changes.iter().map(|change| change.moved_to.as_ref().unwrap_or(&change.path).clone());
            let (kind, title) = describe(changes, folder);
            (kind, title, paths.collect())
        }
        CallKind::Other => {
            let kind = KINDS.iter().find(|(_, tools)| tools.contains(&&*tool)).map(|(kind, _)| *kind);
            let path = call.input.at("path").as_str().filter(|_| kind.is_some());
            let title = path.as_ref().map_or(tool.clone(), |path| format!("{tool} {}", preview(path)));
            (kind.unwrap_or("other"), title, path.map(|path| folder.join(&*path)).into_iter().collect())
        }
    };
    let locations: Value = paths.iter().map(|path| json!({"path": path.to_string_lossy()})).collect();
    let head = json!({"toolCallId": id, "title": title, "kind": kind, "locations": locations});
    ending(head.into(), call).with("rawInput", &call.input)
}

/// A command on one line, with nothing hidden.
pub(crate) fn title_of(script: &str) -> String {
    toolyard_text::revealed(&preview(script.trim()).replace('\n', " ⏎ ").replace('\t', " "))
}

/// Adds how the call stands, and what it has given.
pub(crate) fn ending(head: Json, call: &Call) -> Json {
    let status = match call.status {
        CallStatus::Open => "in_progress",
        CallStatus::Completed => "completed",
        CallStatus::Failed | CallStatus::Declined => "failed",
    };
    let mut content = match &call.kind {
        CallKind::Changes(changes) if status != "failed" => diffs(changes),
        _ => Vec::new(),
    };
    if content.is_empty() {
        content.extend(
            call.output.iter().filter(|output| !output.trim().is_empty()).map(|output| verbatim(output)),
        );
    }
    content.extend(call.exit_code.filter(|code| *code != 0).map(|code| text(&format!("Exit code {code}"))));
    content.extend(call.still_runs.then(|| text("The command still runs.")));
    head.with("status", status).with("content", Value::from(content))
}

pub(crate) fn diffs(changes: &[Change]) -> Vec<Value> {
    let diff = |path: &Path, old: Option<&String>, new: Option<&String>| json!({"type": "diff", "path": path.to_string_lossy(), "oldText": old, "newText": new.map_or("", |new| new)});
    let of = |Change { path, moved_to, old, new, .. }: &Change| match moved_to {
        Some(to) => vec![diff(path, old.as_ref(), None), diff(to, None, new.as_ref())],
        None => match (old, new) {
            (Some(old), Some(new)) if old.len() + new.len() > WHOLE_FILE_BYTES => {
                let [old, new] = changed_part(old, new);
                vec![diff(path, Some(&old), Some(&new))]
            }
            _ => vec![diff(path, old.as_ref(), new.as_ref())],
        },
    };
    changes.iter().flat_map(of).collect()
}

/// Both texts, from a few lines before their first difference to a few after their last.
fn changed_part(old: &str, new: &str) -> [String; 2] {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    [old, new]
        .map(|lines| lines[head.saturating_sub(CONTEXT)..lines.len() - tail.saturating_sub(CONTEXT)].concat())
}

pub(crate) fn text(text: &str) -> Value {
    json!({"type": "content", "content": {"type": "text", "text": text}})
}

/// Editors show text as Markdown, in which a tool's output or a model's command could hide parts, or load an image.
pub(crate) fn verbatim(shown: &str) -> Value {
    text(&fenced(shown))
}

/// The fence is longer than any inside.
pub(crate) fn fenced(inner: &str) -> String {
    let longest = inner.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", inner.strip_suffix('\n').unwrap_or(inner))
}

fn describe(changes: &[Change], folder: &Path) -> (&'static str, String) {
    let name = |path: &Path| path.strip_prefix(folder).unwrap_or(path).display().to_string();
    match changes {
        [Change { path, moved_to: Some(to), .. }] => ("move", format!("Move {} to {}", name(path), name(to))),
        [Change { path, new: None, .. }] => ("delete", format!("Delete {}", name(path))),
        [Change { path, old: None, .. }] => ("edit", format!("Create {}", name(path))),
        [Change { path, .. }] => ("edit", format!("Edit {}", name(path))),
        _ => ("edit", format!("Change {} files", changes.len())),
    }
}
