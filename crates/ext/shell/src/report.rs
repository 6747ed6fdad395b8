//! What the model, scripts and hooks get from a command.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use toolyard_extension_api::{CallSource, OutputStore, ToolInvocation, ToolOutput, TruncationPolicy, json};

use crate::buffer::{Captured, Shown, at_most};
use crate::session::{Session, Status};

const DEFAULT_OUTPUT_TOKENS: usize = 10_000;
const TIMED_OUT: i32 = 124;
/// The runtime wraps a stopped call's output in text of its own, and would cut it again if that passed the limit.
const ROOM_FOR_WRAPPING: usize = 512;

/// What a command printed during one call.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Chunk {
    chunk_id: String,
    wall_time_seconds: f64,
    /// Present once the command has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    /// Present while it runs. Pass it to `write_stdin`.
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<u32>,
    /// The size of the output before any cut.
    original_token_count: u64,
    /// Standard output and error, in the order of writing.
    output: String,
    /// What may explain a failure, such as the sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// A command that has ended.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Finished {
    wall_time_seconds: f64,
    /// 124 after a time-out.
    exit_code: i32,
    timed_out: bool,
    /// Standard output and error, in the order of writing.
    output: String,
    /// What may explain a failure, such as the sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// One call's share of a command, not yet in either tool's format.
pub(crate) struct Report {
    /// `None` while it runs.
    pub(crate) exit_code: Option<i32>,
    note: Option<String>,
    lost: bool,
    wall_time: Duration,
    captured: Captured,
    for_model: Shown,
    for_script: String,
}

impl Report {
    pub(crate) fn take(
        call: &ToolInvocation,
        session: &Session,
        wall_time: Duration,
        max_output_tokens: Option<f64>,
    ) -> Self {
        let (captured, status) = session.take();
        let asked = max_output_tokens.map(|tokens| tokens as usize);
        let for_script = captured.show(TruncationPolicy::Tokens(asked.unwrap_or(usize::MAX))).text;
        let (exit_code, note) = ending(&status);
        let note = join(redrawn(captured.redrawn), note);
        let limit = call.output_limit();
        let mut room = limit.max_bytes();
        if call.cancellation().is_cancelled() {
            room = room.saturating_sub(ROOM_FOR_WRAPPING + note.as_ref().map_or(0, String::len));
        }
        let wanted = TruncationPolicy::Tokens(asked.unwrap_or(DEFAULT_OUTPUT_TOKENS)).max_bytes();
        let for_model = captured.show(at_most(limit, room.min(wanted)));
        let lost = matches!(status, Status::Lost(_));
        Self { exit_code, note, lost, wall_time, captured, for_model, for_script }
    }

    pub(crate) fn add_note(&mut self, note: String) {
        self.note = join(self.note.take(), Some(note));
    }

    /// In the format of `exec_command` and `write_stdin`.
    pub(crate) fn chunk(self, call: &ToolInvocation, session_id: Option<u32>) -> ToolOutput {
        let (chunk_id, seconds, tokens) = (chunk_id(), self.wall_time.as_secs_f64(), self.captured.tokens());
        let status = match session_id {
            Some(id) => running_line(id.into()),
            None => format!("Process exited with code {}", self.exit_code.unwrap_or(-1)),
        };
        let header = format!(
            "Chunk ID: {chunk_id}\nWall time: {seconds:.4} seconds\n{status}\nOriginal token count: {tokens}\nOutput:\n"
        );
        let lines = self.captured.lines;
        let warning = format!(
            "Warning: truncated output (original token count: {tokens})\nTotal output lines: {lines}\n\n"
        );
        let output = self.output(call, header, if self.for_model.is_cut { &warning } else { "" });
        output.with_value(json!(Chunk {
            chunk_id,
            wall_time_seconds: seconds,
            exit_code: self.exit_code,
            session_id,
            original_token_count: tokens,
            output: self.for_script,
            note: self.note,
        }))
    }

    /// In the format of `shell_command`. `expired` is the time-out, if that is what ended it.
    pub(crate) fn finished(self, call: &ToolInvocation, expired: Option<Duration>) -> ToolOutput {
        let exit_code = if expired.is_some() { TIMED_OUT } else { self.exit_code.unwrap_or(-1) };
        let seconds = self.wall_time.as_secs_f64();
        let lines = self.for_model.is_cut.then(|| format!("Total output lines: {}\n", self.captured.lines));
        let lines = lines.unwrap_or_default();
        let header = format!("Exit code: {exit_code}\nWall time: {seconds:.1} seconds\n{lines}Output:\n");
        let lead =
            expired.map(|limit| format!("command timed out after {} milliseconds\n", limit.as_millis()));
        let output = self.output(call, header, &lead.unwrap_or_default()).with_value(json!(Finished {
            wall_time_seconds: seconds,
            exit_code,
            timed_out: expired.is_some(),
            output: self.for_script,
            note: self.note,
        }));
        if expired.is_some() { output.unsuccessful() } else { output }
    }

    fn output(&self, call: &ToolInvocation, header: String, lead: &str) -> ToolOutput {
        let mut body = format!("{lead}{}", self.for_model.text);
        if let Some(note) = &self.note {
            let gap = if body.is_empty() || body.ends_with('\n') { "" } else { "\n" };
            body += &format!("{gap}[{note}]");
        }
        let is_direct = *call.source() == CallSource::Direct;
        let is_kept = is_direct
            && !call.cancellation().is_cancelled()
            && call.capability::<dyn OutputStore>().is_some();
        let whole = (self.for_model.is_cut && is_kept).then(|| self.captured.whole()).flatten();
        // Post hooks see all that the model or a script can get at.
        let widest =
            whole.clone().or_else(|| (self.for_model.is_cut && !is_direct).then(|| self.for_script.clone()));
        let output =
            ToolOutput::text(&body).with_header(header).with_hook_view(widest.unwrap_or(body)).already_cut();
        let output = whole.into_iter().fold(output, ToolOutput::with_whole_text);
        if self.lost { output.unsuccessful() } else { output }
    }
}

/// The exit code, and what may explain it.
pub(crate) fn ending(status: &Status) -> (Option<i32>, Option<String>) {
    match status {
        Status::Running => (None, None),
        Status::Exited(code, note) => (Some(*code), note.clone()),
        Status::Lost(why) => (Some(-1), Some(format!("The command's exit code is unknown: {why}."))),
    }
}

/// The patch engine's output, with the value that `exec_command` promises to scripts.
pub(crate) fn patch_chunk(patched: ToolOutput, wall_time: Duration) -> ToolOutput {
    let output = patched.model_text();
    let chunk = Chunk {
        chunk_id: chunk_id(),
        wall_time_seconds: wall_time.as_secs_f64(),
        exit_code: Some((!patched.is_success()).into()),
        session_id: None,
        original_token_count: output.len().div_ceil(TruncationPolicy::BYTES_PER_TOKEN) as u64,
        output,
        note: None,
    };
    patched.with_hook_view(json!(chunk.output)).with_value(json!(chunk))
}

/// The patch engine's output, with the value that `shell_command` promises to scripts.
pub(crate) fn patch_finished(patched: ToolOutput, wall_time: Duration) -> ToolOutput {
    let finished = Finished {
        wall_time_seconds: wall_time.as_secs_f64(),
        exit_code: (!patched.is_success()).into(),
        timed_out: false,
        output: patched.model_text(),
        note: None,
    };
    patched.with_hook_view(json!(finished.output)).with_value(json!(finished))
}

/// What the model reads after a cancel.
pub(crate) fn aborted(elapsed: Duration, partial: Option<&ToolOutput>) -> String {
    let mut text = format!("Wall time: {:.1} seconds\naborted by user", elapsed.as_secs_f64());
    // A cancel that comes just as a call yields finds the command running on, so its id must not be lost.
    if let Some(id) = partial.and_then(|output| output.value()["session_id"].as_u64()) {
        text += &format!("\n{}", running_line(id));
    }
    let body = partial.map(ToolOutput::hook_view).unwrap_or_default();
    if let Some(body) = body.as_str().filter(|body| !body.is_empty()) {
        text += &format!("\nOutput:\n{body}");
    }
    text
}

fn redrawn(count: u64) -> Option<String> {
    let states = if count == 1 { "state" } else { "states" };
    (count > 0).then(|| {
        format!(
            "Dropped {count} earlier {states} of redrawn lines. If this is text with CR line ends, pipe it through \
             `tr '\\r' '\\n'` to see all of it."
        )
    })
}

fn join(first: Option<String>, second: Option<String>) -> Option<String> {
    first.into_iter().chain(second).reduce(|first, second| format!("{first} {second}"))
}

fn running_line(id: u64) -> String {
    format!("Process running with session ID {id}")
}

fn chunk_id() -> String {
    format!("{:06x}", fastrand::u32(..1 << 24))
}
