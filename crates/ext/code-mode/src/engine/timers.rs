//! `setTimeout` and `setInterval`.

use std::time::{Duration, Instant};

use rquickjs::function::Rest;
use rquickjs::{Coerced, FromJs, Result};

use super::args::Args;
use super::pending::Timer;
use super::script::Script;
use crate::message::End;

const MAX_TIMERS: usize = 100_000;
/// Timers live outside the script's heap, so what each holds is bounded too.
const MAX_ARGUMENTS: usize = 16;
const MAX_DELAY_MS: f64 = i32::MAX as f64;
/// The CPU time charged for sleeping until a timer, so that an endless chain of short ones ends.
const ALARM_COST: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    Once,
    Forever,
}

pub(super) fn set<'js>(script: &Script<'js>, args: &Args<'js>, repeat: Repeat) -> Result<f64> {
    let Some(callback) = args.get(0).into_function() else {
        return Err(script.type_error("a timer takes a function and a delay in milliseconds"));
    };
    let arguments = args.from(2).to_vec();
    if arguments.len() > MAX_ARGUMENTS {
        return Err(script.type_error(&format!("a timer passes on at most {MAX_ARGUMENTS} arguments")));
    }
    let Coerced(ms) = Coerced::<f64>::from_js(&script.ctx, args.get(1))?;
    let delay = Duration::from_millis(ms.clamp(0.0, MAX_DELAY_MS) as u64);
    if script.timers.borrow().queue.len() >= MAX_TIMERS {
        let message =
            format!("the script exceeded its limit of {MAX_TIMERS} pending timers. Set fewer at a time.");
        return Err(script.stop(End::Failed(message)));
    }
    let mut timers = script.timers.borrow_mut();
    timers.last_id += 1;
    let id = timers.last_id;
    let period = (repeat == Repeat::Forever).then(|| delay.max(Duration::from_millis(1)));
    timers.insert(id, delay, Timer { callback, arguments, period });
    Ok(id as f64)
}

pub(super) fn clear<'js>(script: &Script<'js>, args: &Args<'js>) -> Result<()> {
    let mut timers = script.timers.borrow_mut();
    if let Some(id) = args.get(0).as_number().map(|id| id as u64)
        && let Some(deadline) = timers.deadlines.remove(&id)
    {
        timers.queue.remove(&(deadline, id));
    }
    Ok(())
}

/// Runs the earliest timer if it is due, and says whether it was.
pub(super) fn fire_next(script: &Script<'_>) -> Result<bool> {
    let timer = {
        let mut timers = script.timers.borrow_mut();
        let due = timers.queue.first_entry().filter(|entry| entry.key().0 <= Instant::now());
        let Some(((deadline, id), timer)) = due.map(|entry| entry.remove_entry()) else { return Ok(false) };
        timers.deadlines.remove(&id);
        if timers.alarm.take_if(|alarm| *alarm == deadline).is_some() {
            script.control.charge(ALARM_COST);
        }
        if let Some(period) = timer.period {
            timers.insert(id, period, timer.clone());
        }
        timer
    };
    timer.callback.call::<_, ()>((Rest(timer.arguments),))?;
    Ok(true)
}

/// When the script, which is about to sleep, must wake for a timer.
pub(super) fn set_alarm(script: &Script<'_>) -> Option<Instant> {
    let mut timers = script.timers.borrow_mut();
    timers.alarm = timers.queue.keys().next().map(|&(deadline, _)| deadline);
    timers.alarm
}
