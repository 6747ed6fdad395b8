//! A turn: asks the state what has to happen, and does it.

use std::time::Duration;

use serde_json::json;
use toolyard_protocol::{History, Message, ResponseItem, TokenUsage, TurnOutcome};
use toolyard_thread::{Budget, Next, Note, Record, Replacement, TurnRules, TurnStart};

use super::calls::Calls;
use super::model::request;
use super::trace::Event;
use super::world::{Upset, World};
use crate::support::ended;

/// So many steps without a request are a loop.
const IDLE_STEPS: u32 = 100;

pub(super) fn start(world: &mut World) -> Result<(), Upset> {
    let (text, id, event) = world.input();
    let mut start = TurnStart::new(format!("turn of {text}"), text);
    (start.input_id, start.rules, start.at) = (id, rules(world), world.rng.u64(..1 << 31));
    start.output_schema = world.one_in(5).then(|| serde_json::from_value(json!({"type": "object"})).unwrap());
    if matches!(event, Event::Repeated(_)) {
        world.commit_as(Record::TurnStarted(start), [event]);
        return go_on(world);
    }
    empty_window_if_wanted(world);
    if world.rng.bool() {
        take_all(world);
    }
    let overtaken = (0..world.calls.len()).map(Event::Refused);
    world.commit_as(Record::TurnStarted(start), overtaken.chain([event]));
    run(world)
}

pub(super) fn go_on(world: &mut World) -> Result<(), Upset> {
    if !world.state().can_go_on() {
        return Ok(());
    }
    let rules = rules(world);
    world.commit(Record::TurnResumed { at: 1, rules });
    run(world)
}

pub(super) fn compact(world: &mut World) {
    let old = world.state().history();
    // A cut at any place, which may part a call from its output.
    let kept = old.iter().skip(world.rng.usize(old.len() / 2..=old.len())).cloned();
    let entries = [Note::Summary.saying("So far.").into()].into_iter().chain(kept).collect();
    world.witness(Event::Read(old));
    world.commit(Record::Usage(TokenUsage::new(30, 5)));
    world.commit(Record::History { entries, cause: Replacement::Compacted });
}

fn rules(world: &mut World) -> TurnRules {
    let mut rules = TurnRules::default();
    if world.one_in(3) {
        (rules.max_steps, rules.max_repeated_failures) = (world.rng.u32(1..6), world.rng.u32(2..5));
        rules.budget = match world.rng.u8(..5) {
            0 => Budget::tokens(600),
            1 => Budget::dollars(0.1),
            2 => Budget::time(Duration::from_millis(300)),
            _ => Budget::calls(world.rng.u64(..5)),
        };
    }
    rules
}

fn run(world: &mut World) -> Result<(), Upset> {
    let mut calls = Calls::new(world);
    let outcome = match steps(world, &mut calls) {
        Ok(outcome) => outcome,
        Err(Upset::Cancel) => TurnOutcome::Cancelled,
        Err(Upset::Failure) => TurnOutcome::Failed,
        Err(upset) => {
            calls.vanish(world);
            return Err(upset);
        }
    };
    calls.abort(world);
    let is_cancelled = outcome == TurnOutcome::Cancelled;
    if is_cancelled || (outcome == TurnOutcome::Failed && !world.state().has_open_calls()) {
        empty_window_if_wanted(world);
        take_all(world);
    }
    if is_cancelled {
        world.commit(Record::Entry { entry: Note::Aborted.saying("Stopped.").into() });
    }
    world.commit(ended(outcome));
    world.log.summarize();
    if world.one_in(10) {
        return Err(Upset::Crash);
    }
    world.log.sync();
    Ok(())
}

fn steps(world: &mut World, calls: &mut Calls) -> Result<TurnOutcome, Upset> {
    let mut idle = 0;
    loop {
        world.meanwhile()?;
        let next = world.state().next();
        idle = if next == Next::Request && !world.is_calm { 0 } else { idle + 1 };
        match next {
            _ if idle > IDLE_STEPS => return Err(Upset::Stall(format!("it keeps asking for {next:?}"))),
            Next::Idle => return Err(Upset::Stall("it is idle in a turn".into())),
            Next::Finish(Ok(_)) => return Ok(TurnOutcome::Completed),
            Next::Finish(Err(_)) => return Ok(TurnOutcome::Failed),
            Next::NewWindow => empty_window_if_wanted(world),
            Next::Take(message) => take(world, message),
            Next::Compact if world.one_in(4) => {
                let gives_up = world.rng.bool();
                world.commit(Record::NotCompacted { gives_up });
            }
            Next::Compact => compact(world),
            Next::Request => {
                *calls = Calls::new(world);
                request(world, calls)?;
            }
            Next::Run(ready) if ready.is_empty() => return Err(Upset::Stall("it would run no call".into())),
            Next::Run(_) => {
                *calls = Calls::new(world);
                calls.finish(world)?;
            }
            Next::Wait(questions) if questions.is_empty() => world.let_children_go_on(),
            Next::Wait(_) => return Ok(TurnOutcome::Waiting),
        }
    }
}

fn empty_window_if_wanted(world: &mut World) {
    if world.state().wants_new_window() {
        world.commit(Record::History { entries: History::new(), cause: Replacement::NewWindow });
        world.commit(Record::Entry { entry: ResponseItem::user("A new window.").into() });
    }
}

fn take(world: &mut World, message: Message) {
    world.commit(Record::Taken { index: 0, message });
}

fn take_all(world: &mut World) {
    world.state().inbox().clone().into_iter().for_each(|message| take(world, message));
}
