//! The page of commands and flags, from the binary's own help.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::markdown::prose;

const INTRODUCTION: &str = "\
# Commands and flags

With no command, `toolyard` is `toolyard chat`. [Using the command](../how-to/command.md) shows them at work. The cargo feature
`temporal` adds `worker --task-queue NAME`, which runs turns for [Temporal](../how-to/temporal.md).

| Exit status | Means |
|---|---|
| 0 | Success. A turn succeeds if the model answers, even if calls failed |
| 1 | The turn, the call, a required MCP server or a check of `doctor` failed, or the thread's log cannot be used |
| 2 | Bad usage or configuration, such as a missing key or an unknown thread |
| 3 | The turn [waits for an answer](../how-to/scripts.md#answer-later) |
| 130 | Ctrl-C, SIGTERM or SIGHUP. Calls get time to clean up; a second Ctrl-C or SIGTERM exits at once |

| Variable | Sets |
|---|---|
| `TOOLYARD_HOME` | The folder of the [configuration](configuration.md) and all state |
| `NO_COLOR` | No colour, which otherwise appears on a terminal |
| `RUST_LOG` | A log on standard error: `info`, or `warn,toolyard_mcp=debug`. It has no prompts, arguments or results, nothing from other crates, and keys are masked |
| `OTEL_EXPORTER_OTLP_ENDPOINT` | Where [traces and metrics](../how-to/telemetry.md) go |

Control characters and bidirectional overrides from models and tools are spelled out, as in `\\u{1b}`, even through a pipe. `--json` has the exact text:

| `--json` of | Prints |
|---|---|
| `run` | [Events](events.md) |
| `tools` | `{tools, omitted, servers?}`. Each tool has `name`, `namespace?`, `source` and `reason`; a planned one also `exposure`, `visible`, `concurrency`, `estimated_tokens`, `spec`, `moved_from?` and `approval?`. A server has `name`, `state`, `tool_count`, `cached`, `protocol_version` and `error` |
| `search` | `[{namespace, name}]`, a line for each query |
| `threads list` | `[{id, folder, first_prompt, created_at, updated_at, status, turns, usage, parent, restrictions}]`. A `status` is `new`, `waiting`, `completed`, `failed`, `cancelled`, `unfinished` (running or killed) or `unreadable`. Usage leaves out child agents |
| `threads show` | `{summary, turns, questions}` |
| `mcp list` | Each server's `name`, `enabled`, `login`, and `origin` or the start of its `command`, since the rest may hold a key |

## Common options

They go before or after the command. Paths start from where you are, whatever `-C` says. `--provider` and `--model` win over `-c`.

";

pub(super) fn render() -> Result<String> {
    let binary = binary()?;
    let mut text = String::from(INTRODUCTION);
    let help = help(&binary, &[])?;
    list(&mut text, &entries(&help, "Common options:"))?;
    for (name, _) in entries(&help, "Commands:") {
        command(&mut text, &binary, &[&name])?;
    }
    Ok(text)
}

/// The program that `TOOLYARD_BIN` names, or else a fresh build.
fn binary() -> Result<PathBuf> {
    if let Some(path) = std::env::var_os("TOOLYARD_BIN") {
        return Ok(path.into());
    }
    let built = crate::cargo(crate::workspace_root()).args(["build", "--bin", "toolyard"]).status()?;
    ensure!(built.success(), "cannot build `toolyard`");
    Ok(crate::target_folder()?.join("debug/toolyard"))
}

fn help(binary: &Path, path: &[&str]) -> Result<String> {
    let output = Command::new(binary).args(path).arg("-h").env("NO_COLOR", "1").output();
    let output = output.with_context(|| format!("cannot run {}", binary.display()))?;
    ensure!(output.status.success(), "`toolyard {} -h` failed", path.join(" "));
    Ok(String::from_utf8(output.stdout)?)
}

fn command(text: &mut String, binary: &Path, path: &[&str]) -> Result<()> {
    let help = help(binary, path)?;
    let about = prose(help.lines().next().unwrap_or_default());
    write!(text, "\n#{} `{}`\n\n{about}.\n", "#".repeat(path.len()), path.join(" "))?;
    let options = [entries(&help, "Arguments:"), entries(&help, "Options:")].concat();
    if !options.is_empty() {
        text.push('\n');
        list(text, &options)?;
    }
    for (name, _) in entries(&help, "Commands:") {
        command(text, binary, &[path, &[&name]].concat())?;
    }
    Ok(())
}

fn list(text: &mut String, entries: &[(String, String)]) -> Result<()> {
    entries.iter().try_for_each(|(name, about)| Ok(writeln!(text, "- `{name}`: {}", prose(about))?))
}

/// The names and descriptions under a heading, but for those of the help itself.
fn entries(help: &str, heading: &str) -> Vec<(String, String)> {
    let section = help.lines().skip_while(|line| *line != heading).skip(1);
    let mut entries: Vec<(String, String)> = Vec::new();
    for line in section.take_while(|line| !line.is_empty()) {
        match entries.last_mut() {
            // Beside long names, clap puts each description on a line of its own.
            Some((_, about)) if line.starts_with("        ") => *about += line,
            _ => {
                let (name, about) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
                entries.push((name.to_owned(), about.to_owned()));
            }
        }
    }
    entries.retain(|(name, _)| name != "help" && !name.ends_with("--help"));
    entries
}
