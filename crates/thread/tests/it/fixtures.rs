//! Logs as releases have written them. Never edit one to make a test pass: people's threads hold the same bytes.

use serde_json::{Value, json};
use toolyard_protocol::{Cost, GrantScope};
use toolyard_thread::{
    CHECKPOINT_MARK, Damage, Next, Record, SUMMARY_MARK, ThreadStatus, Transcript, header_line, record_line,
    replay, summary_of,
};

use crate::support::outline;

const FORMAT_2: &str = include_str!("../fixtures/format-2.jsonl");
const BOTH_FORMATS: &str = include_str!("../fixtures/format-1-then-2.jsonl");

fn record_lines() -> impl Iterator<Item = &'static str> {
    FORMAT_2
        .lines()
        .skip(1)
        .filter(|line| !line.starts_with(CHECKPOINT_MARK) && !line.starts_with(SUMMARY_MARK))
}

#[test]
fn format_2_replays_to_what_it_always_has() {
    let replayed = replay(FORMAT_2.as_bytes()).unwrap();
    assert_eq!((replayed.warnings, replayed.torn_at, &*replayed.repair), (vec![], None, ""));
    let state = replayed.state;
    let calls = ["call c2", "call c3", "call c4", "call c5", "call c6"];
    let outputs = [
        "c2: Tool call not run",
        "c3: Tool call not run",
        "c4: interrupted, outcome unknown",
        "c5: No such tool",
    ];
    let history =
        [&["So far.", "Pay.", "Soon."], &calls[..], &outputs, &["c6: Tool call not run", "A hook's word."]];
    assert_eq!(outline(&state), history.concat());

    let Next::Run(calls) = state.next() else { panic!("{:?}", state.next()) };
    let calls: Vec<_> =
        calls.iter().map(|call| (&*call.id, &*call.input, state.may_start(&call.id))).collect();
    assert_eq!(calls, [("c2", r#"{"sum":2}"#, true), ("c3", "{}", false), ("c6", "{}", false)]);
    let questions: Vec<_> = state.questions().into_iter().map(|question| question.call_id).collect();
    assert_eq!(questions, ["c3", "child/c1"]);
    assert_eq!(state.working_children().collect::<Vec<_>>(), ["child"]);
    assert_eq!(
        json!([state.grants(GrantScope::Thread)[0].value, state.grants(GrantScope::Turn)[0].value]),
        json!(["look", "pay"])
    );
    assert_eq!(
        (state.inbox()[0].text(), state.has_input("i1"), state.has_input("i2")),
        ("Later.".into(), true, true)
    );
    assert_eq!((state.saved("notes.count"), state.has_outside_content()), (Some(&json!(1)), true));
    let spend = state.spend();
    assert_eq!((spend.calls, spend.millis, Some(spend.cost_usd)), (6, 300, Cost::from_dollars(0.5)));

    let summary = state.summary("thread");
    assert_eq!((&*summary.first_prompt, summary.created_at, summary.updated_at), ("Look.", 1000, 3000));
    assert_eq!((summary.status, summary.turns, summary.usage.total()), (ThreadStatus::Waiting, 2, 145));
    assert_eq!((summary.folder.as_deref(), summary.parent.as_deref()), (Some("/shop"), Some("parent")));
    assert_eq!(summary_of(FORMAT_2.as_bytes()), Some(summary));
}

#[test]
fn its_checkpoint_stands_for_the_records_before_it() {
    let tail = &FORMAT_2[FORMAT_2.find(CHECKPOINT_MARK).unwrap()..];
    let records = header_line() + &record_lines().collect::<Vec<_>>().join("\n");
    assert_eq!(replay(tail.as_bytes()).unwrap().state, replay(records.as_bytes()).unwrap().state);
}

#[test]
fn it_has_every_type_of_record_as_that_is_written_today() {
    let mut types = Vec::new();
    for line in record_lines() {
        let written = record_line(&serde_json::from_str::<Record>(line).unwrap()).unwrap();
        let [written, line] = [&*written, line].map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert_eq!(written, line);
        types.push(line["type"].as_str().unwrap().to_owned());
    }
    // The parser's error lists them, so a new one cannot be forgotten here.
    let error = serde_json::from_str::<Record>(r#"{"type":""}"#).unwrap_err().to_string();
    let known: Vec<_> = error.split('`').skip(3).step_by(2).collect();
    let missing: Vec<_> = known.iter().filter(|known| !types.iter().any(|seen| seen == *known)).collect();
    assert!(known.contains(&"halted") && missing.is_empty(), "{missing:?} of {known:?}");
}

#[test]
fn a_log_of_format_1_goes_on_in_format_2() {
    let old = replay(BOTH_FORMATS.split_once(&header_line()).unwrap().0.as_bytes()).unwrap();
    assert_eq!((old.repair, old.state.may_start("b")), (header_line(), false));

    let replayed = replay(BOTH_FORMATS.as_bytes()).unwrap();
    assert_eq!((&*replayed.repair, replayed.warnings), ("", vec![]));
    let (state, unknown) = (replayed.state, "b: interrupted, outcome unknown");
    assert_eq!(
        outline(&state),
        ["One.", "Done.", "Two.", "call a", "call b", "a: pong", unknown, "Posted.", "Done again."]
    );
    assert_eq!((state.saved("notes.count"), state.has_outside_content()), (Some(&json!(2)), true));
    let turns = Transcript::of("thread", BOTH_FORMATS.as_bytes()).unwrap().turns;
    let turns: Vec<_> = turns.iter().map(|turn| (&*turn.id, turn.status, turn.items.len())).collect();
    assert_eq!(turns, [("turn-1", ThreadStatus::Completed, 2), ("turn-2", ThreadStatus::Completed, 5)]);
}

#[test]
fn a_cut_at_any_byte_of_either_format_costs_one_line_and_can_be_appended_to() {
    let log = BOTH_FORMATS.as_bytes();
    for len in 0..log.len() {
        let replayed = replay(&log[..len]).unwrap();
        let kept = &log[..replayed.torn_at.unwrap_or(len)];
        assert!(!log[kept.len()..len].contains(&b'\n'), "{len}");
        let mended = replay(&[kept, replayed.repair.as_bytes()].concat()).unwrap();
        assert_eq!((mended.state, mended.torn_at, &*mended.repair), (replayed.state, None, ""), "{len}");
    }
}

#[test]
fn damage_that_no_crash_explains_and_a_later_format_are_errors() {
    let damaged = FORMAT_2.replacen(r#""type":"forked""#, r#""type":"forged""#, 1);
    assert!(matches!(replay(damaged.as_bytes()), Err(Damage::Line(3, reason)) if reason.contains("forged")));
    let later = FORMAT_2.to_owned() + &header_line().replace('2', "3");
    assert_eq!(replay(later.as_bytes()).unwrap_err(), Damage::NewerVersion(3));
}
