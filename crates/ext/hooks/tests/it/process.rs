use std::io::Read;
use std::path::{Path, PathBuf};

use toolyard_extension_api::{CallOutcome, CancellationToken};

use crate::*;

#[tokio::test]
async fn large_input_may_be_ignored_or_read_after_large_output() {
    let chatty = "head -c 300000 /dev/zero >&2; test $(wc -c) -gt 4000000";
    let probe = probe(hooks("PreToolUse", &["true", chatty]));
    assert!(say(&probe, &"x".repeat(4_000_000)).await.starts_with("xxx"));
    assert_eq!(outcomes(&probe), [HookOutcome::Passed; 2]);
}

/// A FIFO, and a hook with a child that holds it open. Reading it ends only when that child has died.
fn lingering(folder: &Path, timeout: u32) -> (PathBuf, Probe) {
    let fifo = folder.join("fifo");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let command = format!("sleep 3000 > {} & wait", fifo.display());
    let hook = json!({"type": "command", "command": command, "timeout": timeout});
    (fifo, probe(configured(json!({"PreToolUse": [{"hooks": [hook]}]}))))
}

async fn opened(fifo: PathBuf) -> std::fs::File {
    tokio::task::spawn_blocking(|| std::fs::File::open(fifo)).await.unwrap().unwrap()
}

#[tokio::test]
async fn a_time_out_blocks_the_call_and_ends_the_group() {
    let folder = tempfile::tempdir().unwrap();
    let (fifo, probe) = lingering(folder.path(), 1000);
    let expire = async {
        let file = opened(fifo).await;
        tokio::time::pause();
        file
    };
    let (text, mut file) = tokio::join!(say(&probe, "hi"), expire);
    assert_eq!(text, "Tool call blocked: the hook `sleep` failed: it timed out after 1000s");
    assert_eq!(file.read(&mut [0]).unwrap(), 0);
}

#[tokio::test]
async fn a_cancel_ends_the_group_and_the_run_has_its_event() {
    let folder = tempfile::tempdir().unwrap();
    let (fifo, probe) = lingering(folder.path(), 1000);
    let token = CancellationToken::new();
    let cancel = async {
        let file = opened(fifo).await;
        token.cancel();
        file
    };
    let (report, mut file) =
        tokio::join!(probe.thread().call("echo", r#"{"text": "hi"}"#, token.clone()), cancel);
    assert_eq!(
        (report.unwrap().outcome, outcomes(&probe)),
        (CallOutcome::Aborted, vec![HookOutcome::Failed])
    );
    assert_eq!(file.read(&mut [0]).unwrap(), 0);
}

#[tokio::test]
async fn a_guard_in_bash_syntax_guards() {
    for guard in [
        "if [[ $(cat) == *touch* ]]; then exit 2; fi",
        "words=(rm touch); grep -q ${words[1]} && exit 2; true",
        "input=$(cat); if grep -q touch <<< \"$input\"; then exit 2; fi",
        "set -o pipefail; if (( $(grep -c touch) > 0 )); then exit 2; fi",
    ] {
        let probe = probe(hooks("PreToolUse", &[guard]));
        assert_eq!(say(&probe, "look").await, "look", "{guard}");
        assert!(say(&probe, "touch").await.starts_with("Tool call blocked by"), "{guard}");
    }
}

#[tokio::test]
async fn the_user_and_not_the_model_reads_the_stderr_of_a_hook_that_passes() {
    let commands = ["if no-such-judge; then exit 2; fi", "echo Checked; echo 'no rules file' >&2"];
    let probe = probe(hooks("PreToolUse", &commands));
    assert_eq!(say(&probe, "hi").await, "hi");
    let message = |kind| if let EventKind::HookRan(ran) = kind { ran.message } else { None };
    let messages: Vec<_> = probe.events().into_iter().filter_map(|event| message(event.kind)).collect();
    assert!(messages[0].contains("no-such-judge"), "{messages:?}");
    assert_eq!(messages[1], "Checked: no rules file");
}
