//! The limits on what a model may ask for.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, iter, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toolyard_testkit::Reply;
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use super::trial::{Side, Trial, holds, stretch};
use super::{MIB, loopback};
use crate::bench::{MCP_ANSWER, mcp_tool_name};

const INPUT_REFUSAL: &str = "limit of 16777216";

pub(super) fn arguments(trial: &mut Trial) -> Result<String> {
    let bytes = trial.size(16 * MIB);
    let arguments = stretch(&json!({"explanation": "~", "plan": []}), bytes);
    let output = trial.call(Reply::raw_call("update_plan", arguments))?;
    trial.judge(&format!("{bytes} bytes"), &output, "Plan updated", INPUT_REFUSAL)
}

pub(super) fn values(trial: &mut Trial) -> Result<String> {
    // The object and its array are two, and each row is two more. Rows of a plan would pass the limit on bytes first.
    let rows = vec![r#"{"a":0}"#; trial.pick(999_999, 1_000_000)];
    let output = trial.call(Reply::raw_call("update_plan", format!(r#"{{"plan":[{}]}}"#, rows.join(","))))?;
    trial.judge(&format!("{} values", 2 + 2 * rows.len()), &output, "`plan.0.", "limit of 2000000")
}

pub(super) fn patch(trial: &mut Trial) -> Result<String> {
    const LINE: &str = "+A line of an ordinary length, as source code has.\n";
    let bytes = trial.size(16 * MIB);
    let (head, tail) = ("*** Begin Patch\n*** Add File: big.txt\n", "\n*** End Patch");
    let room = bytes - head.len() - tail.len() - 1;
    let lines = format!("{}+{}", LINE.repeat(room / LINE.len()), "x".repeat(room % LINE.len()));
    let output = trial.call(Reply::custom_call("apply_patch", format!("{head}{lines}{tail}")))?;
    let outcome = trial.judge(&format!("{bytes} bytes"), &output, "A big.txt", INPUT_REFUSAL)?;
    let written = fs::read_to_string(trial.file("big.txt")).ok();
    ensure!(
        written == trial.pick(Some(lines.replace('+', "") + "\n"), None),
        "the file is not as it should be"
    );
    Ok(outcome)
}

/// The level that reaches the limit is the one refused, as in `serde_json`.
pub(super) fn nesting(trial: &mut Trial) -> Result<String> {
    let levels = trial.size(127);
    let (open, close) = ("[".repeat(levels - 1), "]".repeat(levels - 1));
    trial.config.extend(loopback::offices(1, 1)?);
    let name = format!("mcp__office0.{}", mcp_tool_name(0));
    let output =
        trial.call(Reply::raw_call(name.as_str(), format!(r#"{{"id": "1", "extra": {open}{close}}}"#)))?;
    trial.judge(&format!("{levels} levels"), &output, MCP_ANSWER, "limit of 128 levels")
}

pub(super) fn in_flight(trial: &mut Trial) -> Result<String> {
    const LIMIT: usize = 64;
    let calls = trial.size(LIMIT);
    let server =
        ScriptedMcp::http(json!({"tools": [tool("hold", json!({"hold": "gate", "text": "let go"}))]}));
    trial.config.extend(loopback::over_http(&server));
    let reply: Reply = (0..calls).map(|_| Reply::call("mcp__peer.hold", json!({}))).collect();
    let ended = AtomicBool::new(false);
    let (turn, held) = thread::scope(|scope| {
        let keeper = scope.spawn(|| {
            while server.calls().len() < LIMIT && !ended.load(Ordering::SeqCst) {
                thread::sleep(Duration::from_millis(10));
            }
            // Time for a call too many to arrive. A slow machine can hide one, but cannot cause a miss.
            thread::sleep(Duration::from_millis(500));
            let held = server.calls().len();
            server.release("gate");
            held
        });
        let turn = trial.turn([reply]);
        ended.store(true, Ordering::SeqCst);
        (turn, keeper.join())
    });
    let (outputs, held) = (turn?.outputs, held.ok().context("the MCP server failed")?);
    ensure!(held == LIMIT, "{held} of {calls} calls ran at once");
    ensure!(outputs.len() == calls, "{calls} calls have {} outputs", outputs.len());
    outputs.iter().try_for_each(|output| holds(output, "let go"))?;
    Ok(format!("{calls} calls: {}", trial.pick("all run at once", "one queues")))
}

pub(super) fn processes(trial: &mut Trial) -> Result<String> {
    const RUNNING: &str = "Process running with session ID";
    let count = trial.size(64);
    let start = || Reply::call("exec_command", json!({"cmd": "sleep 600", "yield_time_ms": 250}));
    let turn = trial.turn([iter::repeat_with(start).take(count - 1).collect(), start()])?;
    let (last, earlier) = turn.outputs.split_last().context("no call has an output")?;
    earlier.iter().try_for_each(|output| holds(output, RUNNING))?;
    trial.judge(&format!("{count} processes"), last, RUNNING, "limit of 64 live processes")
}

/// Plays a script file, since the scripted server would check the whole history at each step.
pub(super) fn steps(trial: &mut Trial) -> Result<String> {
    let steps = trial.size(1000);
    let call = json!({"items": [{"call": "update_plan", "arguments": {"plan": []}}]});
    let replies: Value =
        iter::repeat_n(call, steps - 1).chain([json!({"items": [{"text": "Done."}]})]).collect();
    crate::write(&trial.file("script.json"), &json!({"version": 1, "replies": replies}).to_string())?;
    let status = i32::from(trial.side == Side::Over);
    let printed = trial.run(&["run", "--script", "script.json", "Go."], "", status)?;
    trial.judge(
        &format!("{steps} steps"),
        &(printed.stderr + &printed.stdout),
        "Done.",
        "limit of 1000 steps",
    )
}
