//! That the soak can fail. The run that must pass is a step of CI.

use std::process::Command;

/// The standard output and error of a soak that fails.
fn failing(arguments: &str) -> (String, String) {
    let output =
        Command::new(env!("CARGO_BIN_EXE_xtask")).arg("soak").args(arguments.split(' ')).output().unwrap();
    let [table, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(1), "{table}{errors}");
    (table, errors)
}

fn broken_turn(errors: &str) -> &str {
    errors.split_once("Breaking turn ").unwrap().1.split_once(' ').unwrap().0
}

#[test]
fn one_missing_output_fails_the_run_and_names_its_seed_and_turn() {
    let (table, errors) = failing("--seed 7 --from 50 --turns 50 --break pairing");
    assert!(table.contains(" 1  unpaired call\n"), "{table}");
    let turn = broken_turn(&errors);
    assert!(
        errors.contains(&format!("seed 7, turn {turn}: unpaired call: in a request, the call `")),
        "{errors}"
    );
    assert!(errors.contains("cargo xtask soak --seed 7 --from "), "{errors}");
}

#[test]
fn a_turn_that_never_ends_is_a_hang() {
    let (table, errors) = failing("--from 50 --turns 5 --patience 5 --break hang");
    assert!(table.contains(" 1  hang\n"), "{table}");
    assert!(errors.contains(": hang: still waiting for "), "{errors}");
}

#[test]
fn a_task_a_process_and_a_descriptor_that_stay_are_leaks() {
    let (_, errors) = failing("--from 50 --turns 5 --patience 10 --break leaks");
    for leak in ["task or thread: async task", "process", "descriptor"] {
        assert!(errors.contains(&format!("seed 1, turns 50 to 54: leaked {leak}")), "{errors}");
    }
}

#[test]
fn a_run_in_which_a_kind_of_fault_never_occurred_fails() {
    let (_, errors) = failing("--turns 5");
    assert!(errors.contains("never occurred") && errors.contains("MCP server died in a call"), "{errors}");
}

#[test]
fn tools_that_claim_nothing_overlap() {
    let (_, errors) = failing("--from 50 --turns 150 --break claims");
    assert!(errors.contains(": overlap of conflicting claims: <tag "), "{errors}");
}

#[test]
fn a_call_that_never_asks_runs_without_approval() {
    let (_, errors) = failing("--from 50 --turns 50 --break approvals");
    assert!(errors.contains(": execution without approval: <tag "), "{errors}");
}

#[test]
fn a_call_that_is_wrongly_logged_as_safe_runs_twice() {
    let (_, errors) = failing("--turns 600 --break repeats");
    assert!(errors.contains(": repeated execution: <tag "), "{errors}");
}
