use serde_json::{Value, json};
use toolyard_protocol::{Decision, History, Resolution, StopReason, TurnOutcome};
use toolyard_thread::{Note, Record, Replacement, ThreadStatus, Transcript, TranscriptItem, TurnRules, fork};

use crate::support::*;

fn transcript(records: &[Record]) -> Transcript {
    Transcript::of("thread", &log_of(records)).unwrap()
}

/// The texts of each turn.
fn texts(records: &[Record]) -> Vec<String> {
    let text = |item: &TranscriptItem| match item {
        TranscriptItem::Input { text } | TranscriptItem::Message { text } => text.clone(),
        TranscriptItem::Call { call_id, .. } => call_id.clone(),
        _ => "compacted".into(),
    };
    transcript(records)
        .turns
        .iter()
        .map(|turn| turn.items.iter().map(text).collect::<Vec<_>>().join(" "))
        .collect()
}

fn first_call(records: &[Record]) -> Value {
    json!(transcript(records).turns[0].items[1])
}

fn answered(resolution: impl Into<Resolution>) -> Record {
    Record::Answered { call_id: "c1".into(), resolution: resolution.into() }
}

#[test]
fn it_keeps_what_a_compaction_replaced_and_leaves_out_notes() {
    let note = Record::Entry { entry: Note::Situation.saying("It rains.").into() };
    let compacted = Record::History { entries: History::new(), cause: Replacement::Compacted };
    let records = [completed("One."), vec![note, compacted], completed("Two.")].concat();
    assert_eq!(texts(&records), ["One. Done. compacted", "Two. Done."]);
}

#[test]
fn it_leaves_out_a_reply_that_was_taken_back() {
    let (request, resumed) =
        (Record::Requested { overhead: 0 }, Record::TurnResumed { at: 0, rules: TurnRules::default() });
    let broken = [request.clone(), said("Bro"), Record::Withdrawn, responded(StopReason::Interrupted)];
    let crashed = [request.clone(), said("Cra"), Record::Halted, resumed];
    assert_eq!(
        texts(&[&[turn("One.")], &broken[..], &crashed, &[request, said("Whole.")]].concat()),
        ["One. Whole."]
    );
}

#[test]
fn a_call_that_waits_has_its_question_and_no_output() {
    let records = waiting("One.", "c1");
    let Transcript { turns, questions, .. } = transcript(&records);
    assert_eq!((turns[0].status, questions), (ThreadStatus::Waiting, vec![question("c1")]));
    assert_eq!(first_call(&records)["output"], Value::Null);
}

#[test]
fn it_shows_the_answer_and_the_output_that_held() {
    let answers = vec![
        answered(Resolution::Result(json!(1).into())),
        answered(Decision::Allow),
        answered(Decision::Deny("No.".into())),
    ];
    let call = first_call(
        &[waiting("One.", "c1"), answers, vec![output("c1", "paid"), output("c1", "late")]].concat(),
    );
    assert_eq!((&call["answer"], &call["output"]), (&json!({"decision": "allow"}), &json!("paid")));
}

#[test]
fn a_repeated_start_is_no_turn() {
    assert_eq!(texts(&[turn_with_id("One.", "a"), turn_with_id("One.", "a")]), ["One."]);
}

#[test]
fn input_that_came_between_two_turns_belongs_to_the_later() {
    let early = vec![posted("Early.", None), Record::Taken { index: 0, message: "Early.".into() }];
    assert_eq!(
        texts(&[completed("One."), early, completed("Two.")].concat()),
        ["One. Done.", "Early. Two. Done."]
    );
}

#[test]
fn a_turn_keeps_its_error_and_status_in_a_copy() {
    let failed = Record::TurnEnded { at: 0, outcome: TurnOutcome::Failed, error: Some("no model".into()) };
    let copy = fork("thread", &log_of(&[vec![turn("One."), failed], completed("Two.")].concat()), 1).unwrap();
    let turns = transcript(&[copy.records, completed("Three.")].concat()).turns;
    let ends: Vec<_> = turns.iter().map(|turn| (turn.status, turn.error.as_deref())).collect();
    assert_eq!(ends, [(ThreadStatus::Failed, Some("no model")), (ThreadStatus::Completed, None)]);
}
