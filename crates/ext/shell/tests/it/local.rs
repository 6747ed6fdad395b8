//! Real processes, pipes and terminals.

use std::fs;
use std::time::Duration;

use tempfile::TempDir;
use toolyard_extension_api::SandboxMode;
use toolyard_patch::Patch;
use toolyard_sandbox::LocalEnvironment;

use crate::*;

/// Leaves a child that holds the output open, and then the file `started`.
const WITH_CHILD: &str = "sleep 600 & echo so far; : > started";

fn local(mode: SandboxMode) -> (TempDir, Probe) {
    crate::tags::record();
    let dir = TempDir::new().unwrap();
    let environment = LocalEnvironment::new(dir.path()).unwrap().sandbox_mode(mode).login_shell(false);
    (dir, Probe::new(Probe::agent().extension(environment).extension(Shell::new()).extension(Patch::new())))
}

/// The system gives no notice of these things, so they are polled.
async fn until(done: impl Fn() -> bool) {
    let poll = async {
        while !done() {
            crate::fake::pass(5).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), poll).await.unwrap();
}

async fn child_ends(dir: &TempDir) {
    let folder = dir.path().canonicalize().unwrap();
    let works_there =
        |process: fs::DirEntry| fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == folder);
    until(|| !fs::read_dir("/proc").unwrap().flatten().any(works_there)).await;
}

#[tokio::test]
async fn both_streams_come_in_order_and_the_input_is_at_its_end() {
    let (_dir, probe) = local(SandboxMode::WorkspaceWrite);
    let report = exec(&probe, r"echo a; echo b >&2; cat; printf 'c\377'; exit 3").await;
    assert_eq!((body(&report).as_str(), field(&report, "exit_code")), ("a\nb\nc\u{fffd}", &json!(3)));
    assert_eq!(field(&exec(&probe, "kill -TERM $$").await, "exit_code"), 143);
    let missing = probe.call("exec_command", json!({"cmd": "true", "workdir": "nowhere"})).await;
    assert!(missing.text().contains("/nowhere` does not exist"));
}

#[tokio::test]
async fn a_terminal_echoes_what_is_typed() {
    let (_dir, probe) = local(SandboxMode::WorkspaceWrite);
    let input = json!({"cmd": "read name; echo hello $name", "tty": true, "yield_time_ms": 250});
    let id = field(&probe.call("exec_command", input).await, "session_id").clone();
    let report =
        probe.call("write_stdin", json!({"session_id": id, "chars": "Ada\n", "yield_time_ms": 30000})).await;
    assert_eq!((body(&report).as_str(), field(&report, "exit_code")), ("Ada\r\nhello Ada\r\n", &json!(0)));
}

#[tokio::test]
async fn ctrl_c_interrupts_with_and_without_a_terminal() {
    for tty in [false, true] {
        let (dir, probe) = local(SandboxMode::WorkspaceWrite);
        let input = json!({"cmd": ": > ready; exec sleep 600", "tty": tty, "yield_time_ms": 250});
        let id = field(&probe.call("exec_command", input).await, "session_id").clone();
        until(|| dir.path().join("ready").exists()).await;
        let input = json!({"session_id": id, "chars": "\u{3}", "yield_time_ms": 30000});
        assert_eq!(field(&probe.call("write_stdin", input).await, "exit_code"), 130);
    }
}

#[tokio::test]
async fn an_exit_leaves_no_child() {
    let (dir, probe) = local(SandboxMode::WorkspaceWrite);
    assert_eq!(field(&exec(&probe, WITH_CHILD).await, "exit_code"), 0);
    child_ends(&dir).await;
}

#[tokio::test]
async fn a_time_out_leaves_no_child() {
    let (dir, probe) = local(SandboxMode::WorkspaceWrite);
    let input = json!({"command": format!("{WITH_CHILD}; wait"), "timeout_ms": 3000});
    assert_eq!(
        body(&probe.call("shell_command", input).await),
        "command timed out after 3000 milliseconds\nso far\n"
    );
    child_ends(&dir).await;
}

#[tokio::test]
async fn a_cancel_leaves_no_child() {
    let (dir, probe) = local(SandboxMode::WorkspaceWrite);
    let input = json!({"cmd": format!("{WITH_CHILD}; wait"), "yield_time_ms": 30000});
    let report =
        cancelled(&probe, "exec_command", input, until(|| dir.path().join("started").exists())).await;
    assert!(report.text().ends_with("aborted by user\nOutput:\nso far\n"), "{}", report.text());
    child_ends(&dir).await;
}

#[tokio::test]
async fn a_dropped_thread_leaves_no_child() {
    let (dir, probe) = local(SandboxMode::WorkspaceWrite);
    probe.call("exec_command", json!({"cmd": format!("{WITH_CHILD}; wait"), "yield_time_ms": 250})).await;
    until(|| dir.path().join("started").exists()).await;
    drop(probe);
    child_ends(&dir).await;
}

#[tokio::test]
async fn a_gigabyte_of_output_is_counted_in_flat_memory() {
    let (_dir, probe) = local(SandboxMode::WorkspaceWrite);
    let command = format!("yes {} | head -c 1000000000", "x".repeat(99));
    let text = probe.call("shell_command", json!({"command": command, "timeout_ms": 600_000})).await.text();
    assert!(text.contains("Total output lines: 10000000\n") && text.contains("…249990000 tokens truncated…"));
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap();
    assert!(peak.parse::<u64>().unwrap() < 100_000, "{peak} kB");
}

#[tokio::test]
async fn a_write_that_the_sandbox_denies_is_explained() {
    let (dir, probe) = local(SandboxMode::ReadOnly);
    let report = exec(&probe, "echo a > file").await;
    assert!(report.text().contains(field(&report, "note").as_str().unwrap()));
    assert!(!dir.path().join("file").exists());
}

#[tokio::test]
async fn a_patch_through_the_shell_is_applied_under_the_same_policy() {
    let script =
        "cd sub && apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a\n+$HOME\n*** End Patch\nEOF\n";
    for (mode, content) in [(SandboxMode::WorkspaceWrite, Some("$HOME\n")), (SandboxMode::ReadOnly, None)] {
        let (dir, probe) = local(mode);
        fs::create_dir(dir.path().join("sub")).unwrap();
        assert_eq!(exec(&probe, script).await.entry.failed, content.is_none());
        assert_eq!(fs::read_to_string(dir.path().join("sub/a")).ok().as_deref(), content);
    }
}

#[tokio::test]
async fn a_progress_bar_leaves_its_last_state_on_a_pipe_and_on_a_terminal() {
    let (_dir, probe) = local(SandboxMode::WorkspaceWrite);
    let cmd =
        r"echo start; for n in $(seq 5000); do printf '\rfetching %s/5000' $n; done; printf '\ndone\r\n'";
    for (tty, shown) in
        [(false, "start\nfetching 5000/5000\ndone\r\n"), (true, "start\r\nfetching 5000/5000\r\ndone\r\n")]
    {
        let report = probe.call("exec_command", json!({"cmd": cmd, "tty": tty})).await;
        assert!(
            body(&report).starts_with(&format!("{shown}[Dropped 4999 earlier states")),
            "{}",
            report.text()
        );
    }
}
