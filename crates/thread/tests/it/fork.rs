use serde_json::json;
use toolyard_protocol::{Grant, GrantScope, SandboxMode, TokenUsage, TurnOutcome};
use toolyard_thread::{Lineage, Next, Record, Setting, ThreadState, ThreadStatus, TurnRules, fork};

use crate::support::*;

/// The copy's state, and how many turns it holds.
fn copy(records: &[Record], turns: usize) -> (ThreadState, usize) {
    let copy = fork("original", &log_of(records), turns).unwrap();
    (state_of(&copy.records), copy.turns)
}

#[test]
fn a_copy_holds_as_many_finished_turns_as_are_wanted() {
    let records = [completed("One."), completed("Two."), waiting("Three.", "c1")].concat();
    let all = ["One.", "Done.", "Two.", "Done."];
    for (wanted, held) in [(0, 0), (1, 1), (2, 2), (3, 2), (usize::MAX, 2)] {
        let (state, turns) = copy(&records, wanted);
        assert_eq!((outline(&state), turns), (all[..2 * held].iter().map(|&s| s.into()).collect(), held));
        assert_eq!((state.next(), state.can_go_on(), state.questions()), (Next::Idle, false, vec![]));
    }
}

#[test]
fn a_turn_that_new_input_ended_is_copied_with_its_call_refused() {
    let (state, turns) = copy(&[waiting("One.", "c1"), waiting("Two.", "c2")].concat(), usize::MAX);
    assert_eq!(outline(&state), ["One.", "call c1", "c1: Tool call not run"]);
    assert_eq!((turns, state.status(), state.may_start("c1")), (1, ThreadStatus::Completed, false));
}

#[test]
fn a_copy_of_a_copy_has_the_same_turns() {
    let records = [completed("One."), waiting("Two.", "c1"), waiting("Three.", "c2")].concat();
    let first = fork("original", &log_of(&records), usize::MAX).unwrap();
    assert_eq!(copy(&first.records, usize::MAX), (state_of(&first.records), 2));
}

#[test]
fn a_cancelled_turn_that_went_on_is_copied_as_it_was_cancelled() {
    let resumed = Record::TurnResumed { at: 0, rules: TurnRules::default() };
    let records =
        [turn("One."), ended(TurnOutcome::Cancelled), resumed, Record::Requested { overhead: 0 }, said("Ha")];
    let (state, turns) = copy(&records, 1);
    assert_eq!((outline(&state), turns), (vec!["One.".into()], 1));
}

#[test]
fn a_repeated_start_is_no_turn() {
    let mut first = completed("One.");
    first[0] = turn_with_id("One.", "a");
    let (state, turns) = copy(&[first, vec![turn_with_id("One.", "a")], completed("Two.")].concat(), 2);
    assert_eq!((outline(&state).join(" "), turns), ("One. Done. Two. Done.".into(), 2));
}

#[test]
fn input_that_still_waited_can_be_given_to_the_copy() {
    let taken = Record::Taken { index: 0, message: "Read.".into() };
    let before = vec![posted("Read.", Some("read")), posted("Read.", Some("read")), taken];
    let (state, _) = copy(&[before, completed("One."), vec![posted("Unread.", Some("unread"))]].concat(), 1);
    assert_eq!((state.inbox().len(), state.has_input("read"), state.has_input("unread")), (0, true, false));
}

#[test]
fn a_copy_keeps_saved_state_and_the_newest_restrictions_but_no_grant_parent_child_or_usage() {
    let mut strict = Setting::default();
    strict.restrictions.sandbox_mode = Some(SandboxMode::ReadOnly);
    let before = vec![
        Record::Child(Lineage { parent: "parent".into(), role: "worker".into(), depth: 1 }),
        Record::Granted { grant: Grant::new("tool", json!("pay")), scope: GrantScope::Thread },
        Record::State { key: "plan".into(), value: json!(1) },
        Record::ChildWaits { thread: "child".into(), questions: vec![question("child/c1")] },
        Record::Usage(TokenUsage::new(10, 1)),
        Record::OutsideContent,
    ];
    let records =
        [before, completed("One."), completed("Two."), vec![Record::Setting(strict.clone())]].concat();
    let (state, _) = copy(&records, 1);
    assert_eq!(
        (state.saved("plan"), state.setting(), state.has_outside_content()),
        (Some(&json!(1)), &strict, true)
    );
    assert_eq!(
        (state.lineage(), state.grants(GrantScope::Thread), state.questions()),
        (None, &[][..], vec![])
    );
    assert_eq!(state.summary("copy").usage, TokenUsage::default());
}
