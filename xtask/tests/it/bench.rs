use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const XTASK: &str = env!("CARGO_BIN_EXE_xtask");

/// The workspace's tests build it anyway. This crate's alone do not.
pub(crate) fn toolyard() -> PathBuf {
    let file = Path::new(XTASK).with_file_name("toolyard");
    if !file.exists() {
        let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
        let arguments = ["build", "--package", "toolyard-cli", "--profile", profile];
        assert!(Command::new(env!("CARGO")).args(arguments).status().unwrap().success());
    }
    file
}

fn bench(program: &Path) -> Command {
    let mut command = Command::new(XTASK);
    command
        .args(["bench", "--runs", "1", "--steps", "3", "--tools", "20", "--threads", "9", "--program"])
        .arg(program);
    command
}

fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn script(file: PathBuf, line: &str) -> PathBuf {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, format!("#!/bin/sh\n{line}\n")).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    file
}

#[test]
fn every_measure_gets_a_row() {
    let output = bench(&toolyard()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let table = String::from_utf8(output.stdout).unwrap();
    let rows = table.lines().filter_map(|line| line.strip_prefix("| ")?.split_once(" | "));
    let rows = rows.filter(|(_, cell)| !cell.starts_with("Toolyard"));
    let rows: Vec<_> = rows.map(|(label, cell)| (label, cell.split(' ').nth(1).unwrap())).collect();
    let expected = [
        ("Step with a trivial tool", "ms"),
        ("Step with a 3 MB history, on Responses", "ms"),
        ("Step with `exec_command true`", "ms"),
        ("Step with `exec_command true` in the sandbox", "ms"),
        ("Step with 20 deferred MCP tools", "ms"),
        ("Start to first request", "ms"),
        ("Start to first request, with the sandbox", "ms"),
        ("Peak memory", "MiB"),
        ("Peak memory with `exec_command true` in the sandbox", "MiB"),
        ("Peak memory with a 3 MB history", "MiB"),
        ("Peak memory with 20 deferred MCP tools", "MiB"),
        ("Executables, with code mode", "MB"),
        ("Responses", "ms"),
        ("Chat Completions", "ms"),
        ("Messages", "ms"),
        ("The sync before a command", "ms"),
        ("Peak memory with 9 threads in `serve`, each in a request", "MiB"),
        ("A `thread/start` beside them", "ms"),
    ];
    assert_eq!(rows, expected);
}

#[test]
fn a_program_that_does_less_than_the_work_gets_no_figures() {
    let folder = TempDir::new().unwrap();
    std::os::unix::fs::symlink(toolyard(), folder.path().join("real")).unwrap();
    let cases = [
        ("-c features.update_plan=false", "a call of update_plan gave"),
        ("-c features.shell_tool=false", "a call of exec_command gave"),
        ("-c sandbox_mode=danger-full-access", "failed with `exec_command true` in the sandbox"),
        ("-c model_info.supports_search_tool=false", "the MCP tools are not deferred"),
        ("-c limits.max_steps=1", "before its last request"),
    ];
    for (setting, cause) in cases {
        let line = format!("exec \"$(dirname \"$0\")/real\" \"$@\" {setting}");
        let program = script(folder.path().join("toolyard"), &line);
        let said = refusal(&mut bench(&program));
        assert!(said.contains(cause), "{setting}: {said}");
    }
}

#[test]
fn without_a_network_namespace_codex_is_not_run() {
    let folder = TempDir::new().unwrap();
    let scope = folder.path().join("node_modules/@openai");
    let codex = script(scope.join("codex/vendor/any/bin/codex"), ": > \"$0.ran\"");
    fs::write(scope.join("codex/package.json"), r#"{"version": "0.177.3"}"#).unwrap();
    script(folder.path().join("ip"), "echo '2: eth0: <UP>'");
    script(folder.path().join("true"), "");

    // The second starts its program in the namespace that it is in.
    let cases =
        [("echo 'not permitted' >&2; exit 1", "not permitted"), ("shift 3; exec \"$@\"", "interface is up")];
    for (unshare, cause) in cases {
        script(folder.path().join("unshare"), unshare);
        let mut command = bench(&toolyard());
        let said =
            refusal(command.args(["--peers", "--npm-prefix"]).arg(folder.path()).env("PATH", folder.path()));
        assert!(said.contains("so Codex is not run") && said.contains(cause), "{said}");
        assert!(!codex.with_extension("ran").exists());
    }
}

#[test]
fn a_thread_that_gets_the_worst_inputs_leaves_the_others_running() {
    let output =
        Command::new(XTASK).args(["bench", "--crowded", "3", "--program"]).arg(toolyard()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let table = String::from_utf8(output.stdout).unwrap();
    assert!(table.contains("| 999000 |") && table.contains("| 1900000 |"), "{table}");
}
