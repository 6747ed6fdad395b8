//! Commands, scripts, patches and diffs in the transcript.

use serde_json::Value;
use toolyard::{CallStarted, ToolName};
use toolyard_text::Marker;

use super::output::{Colour, status};

/// How many lines of a command's output are shown.
const OUTPUT_LINES: usize = 8;

/// A call's input in a line, if it is a command or a patch that the event's preview holds whole.
pub(super) fn label(call: &CallStarted) -> Option<String> {
    let field = match call.tool.to_string().as_str() {
        "exec_command" => "cmd",
        "shell_command" => "command",
        "write_stdin" => return Some(call.input.clone()),
        "read_file" | "edit_file" | "write_file" | "search_files" => return place(&call.input),
        "apply_patch" => return patched_files(&call.input),
        _ => return None,
    };
    let arguments: Value = serde_json::from_str(&call.input).ok()?;
    Some(format!("$ {}", arguments[field].as_str()?.trim().replace('\n', " ⏎ ")))
}

/// What a file tool looks for, and where. An edit's text is left to the turn's diff.
fn place(input: &str) -> Option<String> {
    let arguments: Value = serde_json::from_str(input).ok()?;
    Some(
        ["pattern", "glob", "path"]
            .iter()
            .filter_map(|name| arguments[name].as_str())
            .collect::<Vec<_>>()
            .join(" "),
    )
}

pub(super) fn is_script(tool: &ToolName) -> bool {
    *tool == ToolName::plain("exec")
}

pub(super) fn reports_on_cell(tool: &ToolName) -> bool {
    is_script(tool) || *tool == ToolName::plain("wait")
}

fn patched_files(patch: &str) -> Option<String> {
    let operations = patch.lines().filter_map(Marker::read).filter(|(marker, _)| marker.names_file());
    let verb = |marker: Marker| marker.name().trim_end_matches(" File").to_lowercase();
    let words = operations.map(|(marker, path)| format!("{} {path}", verb(marker)));
    Some(words.collect::<Vec<_>>().join(", ")).filter(|files| !files.is_empty())
}

/// Splits a result into what its header says of the process or cell, unless that is success, and what it printed.
pub(super) fn split_result(output: &str) -> (Option<String>, &str) {
    let Some((header, body)) = output.split_once("\nOutput:\n") else { return (None, output) };
    let state = header.lines().find_map(|line| {
        if let Some(cell) = line.strip_prefix("Script running with cell ID ") {
            return Some(format!("still running as cell {cell}"));
        }
        if line == "Script terminated" {
            return Some("cell terminated".into());
        }
        match line.strip_prefix("Process exited with code ").or_else(|| line.strip_prefix("Exit code: ")) {
            Some("0") => None,
            Some(code) => Some(format!("exit code {code}")),
            None => Some(format!(
                "still running as session {}",
                line.strip_prefix("Process running with session ID ")?
            )),
        }
    });
    (state, body)
}

/// The last lines, which is where a command says how it went.
pub(super) fn show_output(body: &str, indent: &str, excerpt: fn(&str) -> String) {
    let lines: Vec<_> = body.trim_start_matches('\n').trim_end().lines().collect();
    let skipped = lines.len().saturating_sub(OUTPUT_LINES);
    if skipped > 0 {
        status(Colour::Dim, &format!("{indent}    …"), "");
    }
    lines[skipped..]
        .iter()
        .for_each(|line| status(Colour::Dim, &format!("{indent}    {}", excerpt(line)), ""));
}

pub(super) fn show_diff(diff: &str) {
    status(Colour::Dim, "", "");
    status(Colour::Dim, "Patches in this turn:", "");
    for line in diff.lines().map(|line| line.replace('\t', "    ")) {
        match Colour::of_diff(&line) {
            Some(colour) => status(colour, &line, ""),
            None => status(Colour::Dim, "", &line),
        }
    }
}
