//! What the program asks of the system for itself.

use std::process::Command;

use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use serde_json::json;

use crate::support::{Ran, Yard};

const UNCONFINED: &str = "sandbox_mode = 'danger-full-access'";

/// Runs a shell line, in which `$0` is the program.
fn shell(yard: &Yard, line: &str) -> Ran {
    let mut command = Command::new("sh");
    command.args(["-c", line, env!("CARGO_BIN_EXE_toolyard")]).env_clear();
    Ran::of(command.env("TOOLYARD_HOME", yard.home()).current_dir(yard.work()))
}

#[test]
fn an_unconfined_command_cannot_read_the_hosts_variables() {
    // For root. Anyone else is refused this, and has none of them.
    for capability in [CapabilitySet::SYS_PTRACE, CapabilitySet::SYS_ADMIN, CapabilitySet::PERFMON] {
        let _ = remove_capability_from_bounding_set(capability);
    }
    let line = r#"OPENAI_API_KEY=sesame exec "$0" call exec_command "{\"cmd\": \"cat /proc/$$/environ\"}""#;
    let ran = shell(&Yard::with_config(UNCONFINED), line);
    assert!(ran.stdout.contains("Permission denied") && !ran.stdout.contains("sesame"), "{ran:#?}");
}

#[test]
fn a_write_past_the_limit_on_a_files_size_fails_the_turn() {
    let yard = Yard::with_config("features.goals = false");
    yard.script(json!([{"items": [{"text": "Done."}]}]));
    yard.write("prompt", "word ".repeat(100_000));
    let ran = shell(&yard, r#"ulimit -f 200; exec "$0" run - --script script.json < prompt"#);
    assert_eq!(ran.says(&["File too large"]).status, Some(1));
}

#[test]
fn commands_are_not_bound_by_the_hosts_soft_limit_on_open_files_and_keep_it() {
    let yard = Yard::with_config(UNCONFINED);
    let call = json!({"call": "exec_command", "arguments": {"cmd": "ulimit -Sn >> limits; exec sleep 600", "yield_time_ms": 250}});
    let count = "until [ $(wc -l < limits) = 40 ]; do sleep 0.01; done";
    let wait = json!({"call": "exec_command", "arguments": {"cmd": count, "yield_time_ms": 30000}});
    yard.script(json!([{"items": vec![call; 40]}, {"items": [wait]}, {"items": [{"text": "Done."}]}]));
    shell(&yard, r#"ulimit -Sn 64; exec "$0" run Go --script script.json"#).ok();
    assert_eq!(std::fs::read_to_string(yard.work().join("limits")).unwrap(), "64\n".repeat(40));
}
