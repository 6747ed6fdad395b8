//! What happens between turns: input, answers, restarts and forks.

use serde_json::json;
use toolyard_protocol::{Asks, Decision, ModelInfo, Resolution};
use toolyard_thread::{Record, Setting, ThreadStatus, WindowLimits, fork};

use super::driver::{compact, go_on, start};
use super::journal::Journal;
use super::trace::{Event, Trace};
use super::world::{Upset, World};

const ACTS: usize = 10;
/// Each round answers every question, and a step has at most five calls of two questions each.
const CALM_ROUNDS: usize = 15;

pub(crate) fn simulate(seed: u64) -> Trace {
    let (mut world, mut logs) = (World::new(seed), Vec::new());
    if let Err(why) = play(&mut world, &mut logs) {
        world.witness(Event::Stalled(why));
    }
    logs.push(world.log);
    let events = world.events.into_iter().map(|(_, event)| event).collect();
    Trace { seed, events, calls: world.calls, logs }
}

fn play(world: &mut World, logs: &mut Vec<Journal>) -> Result<(), String> {
    let mut model = ModelInfo::new("small");
    model.auto_compact_token_limit = world.rng.bool().then(|| world.rng.u64(10..600));
    world.commit(Record::Window(WindowLimits::of(&model)));
    for _ in 0..ACTS {
        match act(world, logs) {
            Err(Upset::Stall(why)) => return Err(why),
            Err(_) => crash(world)?,
            Ok(()) => {}
        }
    }
    world.is_calm = true;
    complete(world)?;
    // Its request reads whatever input is left.
    start(world).map_err(|_| "a calm turn was upset")?;
    complete(world)
}

fn act(world: &mut World, logs: &mut Vec<Journal>) -> Result<(), Upset> {
    match world.rng.u8(..20) {
        0 => world.post(),
        1 if !world.state().has_questions() => compact(world),
        2 => return Err(Upset::Crash),
        3 if world.rng.bool() => logs.extend(go_to_fork(world)),
        4 => {
            let mut setting = Setting::default();
            setting.folder = Some(format!("/work/{}", world.rng.u8(..2)));
            world.commit(Record::Setting(setting));
        }
        5..17 if world.state().can_go_on() => {
            (0..world.rng.u8(..4)).for_each(|_| world.answer_any());
            return go_on(world);
        }
        _ => return start(world),
    }
    Ok(())
}

/// Loses any number of the bytes that are not synced.
fn crash(world: &mut World) -> Result<(), String> {
    let whole = world.log.bytes.len();
    let len = if world.rng.bool() { whole } else { world.rng.usize(world.log.synced..=whole) };
    let live = world.log.live_at(len).clone();
    let replayed = world.log.crash(len);
    world.events.retain(|(at, event)| *at <= len || !event.is_only_on_record());
    let damage = replayed.as_ref().err().map(|damage| format!("its log is damaged: {damage:?}"));
    world.witness(Event::Recovered(Box::new((live, replayed))));
    if world.state().is_mid_step() {
        world.commit(Record::Halted);
    }
    damage.map_or(Ok(()), Err)
}

/// Gives the log that is left behind.
fn go_to_fork(world: &mut World) -> Option<Journal> {
    let copy = fork("thread", &world.log.bytes, world.rng.usize(1..5)).ok()?;
    let original = std::mem::replace(&mut world.log, Journal::new());
    copy.records.into_iter().for_each(|record| world.commit(record));
    world.log.sync();
    // No crash of the copy undoes what happened before it.
    world.events.iter_mut().for_each(|(at, _)| *at = 0);
    world.witness(Event::Forked);
    Some(original)
}

/// With every answer given and no limit in the way, a turn has to complete.
fn complete(world: &mut World) -> Result<(), String> {
    for _ in 0..CALM_ROUNDS {
        for question in world.state().questions() {
            let resolution = match question.asks {
                Asks::Result => Resolution::Result(json!(1).into()),
                _ => Decision::Allow.into(),
            };
            world.answer(question.call_id, resolution);
        }
        if let Err(Upset::Stall(why)) = go_on(world) {
            return Err(why);
        }
        if matches!(world.state().status(), ThreadStatus::New | ThreadStatus::Completed) {
            return Ok(());
        }
    }
    Err(format!("it stays {}", world.state().status()))
}
