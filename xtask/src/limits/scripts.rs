//! The limits on a script of code mode.

use anyhow::Result;
use toml::toml;
use toolyard_testkit::Reply;

use super::trial::Trial;

pub(super) fn memory(trial: &mut Trial) -> Result<String> {
    // The engine needs some of the memory itself.
    let mib = trial.pick(255, 257);
    let code = format!("const kept = Array.from({{length: {mib}}}, () => new Uint8Array(2 ** 20).fill(1));");
    attempt(trial, &format!("{mib} MiB"), &code, "memory limit of 268435456 bytes")
}

pub(super) fn cpu_time(trial: &mut Trial) -> Result<String> {
    let seconds = trial.pick(29, 31);
    let code = format!("for (const end = Date.now() + {seconds} * 1000; Date.now() < end; );");
    attempt(trial, &format!("{seconds} s"), &code, "CPU time limit of 30000 ms")
}

pub(super) fn nested_calls(trial: &mut Trial) -> Result<String> {
    let calls = trial.size(10_000);
    let code =
        format!("await Promise.all(Array.from({{length: {calls}}}, () => tools.update_plan({{plan: []}})));");
    attempt(trial, &format!("{calls} calls"), &code, "limit of 10000 nested tool calls")
}

fn attempt(trial: &mut Trial, tried: &str, code: &str, refusal: &str) -> Result<String> {
    trial.config.extend(toml! { features.code_mode = true });
    let script = format!("// @exec: {{\"yield_time_ms\": 300000}}\n{code}\ntext('reached the end');");
    let output = trial.call(Reply::custom_call("exec", script))?;
    trial.judge(tried, &output, "reached the end", refusal)
}
