use std::path::Path;
use std::process::{Command, Output};

use crate::bench::{script, toolyard};

fn limits(filter: &str, program: &Path) -> (Output, Vec<String>) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    let output = command.args(["limits", filter, "--program"]).arg(program).output().unwrap();
    let table = String::from_utf8_lossy(&output.stdout).into_owned();
    let outcomes = table.lines().skip(2).map(|row| row.split(" | ").nth(2).unwrap().to_owned()).collect();
    (output, outcomes)
}

#[test]
fn a_limit_is_tried_from_both_sides() {
    let (output, outcomes) = limits("nesting", &toolyard());
    assert!(output.status.success(), "{output:?}");
    assert_eq!(outcomes, ["127 levels: works", "128 levels: refused"]);
}

#[test]
fn a_limit_that_is_off_by_one_is_a_miss() {
    let folder = tempfile::tempdir().unwrap();
    let line = format!("exec '{}' -c limits.max_steps=1001 \"$@\"", toolyard().display());
    let (output, outcomes) = limits("steps", &script(folder.path().join("lenient"), &line));
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(outcomes, ["1000 steps: works", "MISSED"]);
}
