//! Short ways to write records and logs.

use toolyard_protocol::{Asks, OpenQuestion, PayloadKind, ResponseItem, StopReason, TurnOutcome};
use toolyard_thread::{Proposal, Record, Response, ThreadState, TurnStart, header_line, record_line};

pub(crate) fn turn(input: &str) -> Record {
    Record::TurnStarted(TurnStart::new(format!("turn of {input}"), input))
}

pub(crate) fn turn_with_id(input: &str, id: &str) -> Record {
    let mut start = TurnStart::new(format!("turn of {input}"), input);
    start.input_id = Some(id.into());
    Record::TurnStarted(start)
}

pub(crate) fn ended(outcome: TurnOutcome) -> Record {
    Record::TurnEnded { at: 0, outcome, error: None }
}

pub(crate) fn posted(text: &str, id: Option<&str>) -> Record {
    Record::Posted { message: text.into(), id: id.map(Into::into) }
}

pub(crate) fn said(text: &str) -> Record {
    Record::Item(Proposal::of(ResponseItem::assistant(text)))
}

pub(crate) fn responded(stop: StopReason) -> Record {
    Record::Responded(Response::new(stop))
}

pub(crate) fn approval() -> Asks {
    Asks::Approval { reasons: vec!["it costs".into()], subjects: Vec::new(), standing: None }
}

pub(crate) fn question(call_id: &str) -> OpenQuestion {
    OpenQuestion::new(call_id, "pay", "{}", approval())
}

pub(crate) fn output(call_id: &str, text: &str) -> Record {
    Record::Output { entry: ResponseItem::output(PayloadKind::Function, call_id, text).into(), failure: None }
}

/// A turn that has its answer after one step.
pub(crate) fn completed(input: &str) -> Vec<Record> {
    let step = [Record::Requested { overhead: 0 }, said("Done."), responded(StopReason::Finished)];
    [&[turn(input)], &step[..], &[ended(TurnOutcome::Completed)]].concat()
}

/// A turn that stops at the question of its one call.
pub(crate) fn waiting(input: &str, call_id: &str) -> Vec<Record> {
    vec![
        turn(input),
        Record::Requested { overhead: 0 },
        Record::Item(Proposal::of(ResponseItem::function_call(call_id, "pay", "{}"))),
        responded(StopReason::Finished),
        Record::Asked { question: question(call_id), masked: false },
        ended(TurnOutcome::Waiting),
    ]
}

pub(crate) fn log_of(records: &[Record]) -> Vec<u8> {
    let lines = records.iter().map(|record| record_line(record).unwrap());
    [header_line()].into_iter().chain(lines).collect::<String>().into()
}

pub(crate) fn state_of(records: &[Record]) -> ThreadState {
    let mut state = ThreadState::default();
    records.iter().for_each(|record| state.apply(record.clone()));
    state
}

/// Each entry of the history in a few words.
pub(crate) fn outline(state: &ThreadState) -> Vec<String> {
    let history = state.history();
    let line = |entry: &toolyard_protocol::HistoryEntry| match (&entry.item, entry.item.call_id()) {
        (ResponseItem::Message(message), _) => message.text(),
        (item, Some(id)) if item.call_kind().is_some() => format!("call {id}"),
        (_, Some(id)) => format!("{id}: {}", entry.output_text().split([':', '.']).next().unwrap()),
        _ => "reasoning".into(),
    };
    history.iter().map(line).collect()
}
