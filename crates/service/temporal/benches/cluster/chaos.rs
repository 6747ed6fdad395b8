//! Turns on three workers, among faults.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::{sleep, timeout};
use toolyard_temporal::{Standing, TemporalError};
use toolyard_testkit::Decision;

use crate::audit::{Told, audit};
use crate::fleet::Fleet;
use crate::shop::{Effect, Kind, Sabotage};

const TURNS_AT_ONCE: usize = 24;
/// Only a turn that is stuck takes this long.
const PATIENCE: Duration = Duration::from_secs(300);
/// Longer than the heartbeat's time-out and the lease, so that the worker wakes to find its threads taken.
const FREEZE: Duration = Duration::from_secs(16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Freeze,
    Database,
    Stop,
}

pub(crate) async fn run(turns: usize, seed: u64, sabotage: Option<Sabotage>) -> Result<()> {
    let (fleet, started) = (Fleet::start(sabotage).await?, Instant::now());
    let (done, is_over) = (RefCell::new(BTreeMap::new()), Cell::new(false));
    let playing = async {
        let turns = stream::iter(0..turns).map(|number| timeout(PATIENCE, play(&fleet, number, seed)));
        let turns =
            turns.buffer_unordered(TURNS_AT_ONCE).map(|ended| ended.context("a turn has not ended")?);
        let told: Result<Vec<_>> = turns.try_collect().await;
        is_over.set(true);
        told
    };
    let (told, ()) = tokio::try_join!(playing, disturb(&fleet, seed, &done, &is_over))?;
    println!("{turns} turns ended in {:.0?}, among these faults: {:?}", started.elapsed(), done.borrow());
    let losses =
        [Fault::Kill, Fault::Freeze].iter().filter_map(|fault| done.borrow().get(fault).copied()).sum();
    audit(&told.concat(), &fleet.ledger()?, losses)?;
    ensure!(done.borrow().len() == 4, "the turns ended before each kind of fault had come; run more");
    Ok(())
}

async fn play(fleet: &Fleet, number: usize, seed: u64) -> Result<Vec<Told>> {
    let mut rng = Rng::with_seed(seed ^ (number as u64) << 20);
    let effect = |step| Effect {
        kind: [Kind::Pay, Kind::Pay, Kind::Pay, Kind::Refund, Kind::Transfer][rng.usize(..5)],
        key: format!("t{number}-{step}"),
        millis: rng.u64(..600),
    };
    let effects: Vec<_> = (0..5).map(effect).collect();
    let (turn, mut answers) = (fleet.turn(&format!("t{number}"), &effects).await?, BTreeMap::new());
    let result = loop {
        let calls = match turn.standing().await? {
            Standing::Answered(result) => break result,
            Standing::Waiting(calls) => calls,
        };
        for key in calls.into_iter().map(|call| call.question.call_id) {
            // A worker whose copy of the workflow is behind may list a question that has had its answer.
            let is_known = answers.contains_key(&key);
            let allows = *answers.entry(key.clone()).or_insert_with(|| rng.u8(..5) > 0);
            let decision = if allows { Decision::Allow } else { Decision::Deny("no".into()) };
            // Until it is refused, as by a client that never heard whether it arrived.
            let (mut is_taken, mut may_be_taken) = (is_known, false);
            loop {
                match turn.answer(&key, decision.clone()).await {
                    Ok(()) => ensure!(!std::mem::replace(&mut is_taken, true), "{key} took a second answer"),
                    Err(TemporalError::Server(_)) => may_be_taken = true,
                    Err(refusal) => {
                        break ensure!(is_taken || may_be_taken, "{key} was listed, and then: {refusal}");
                    }
                }
            }
        }
    };
    let outputs: Vec<String> = serde_json::from_str(&result.text)?;
    ensure!(outputs.len() == effects.len(), "t{number} has the outputs {outputs:?}");
    let told = |(effect, output): (Effect, String)| Told {
        allowed: answers.get(&effect.key).copied(),
        effect,
        output,
    };
    Ok(effects.into_iter().zip(outputs).map(told).collect())
}

async fn disturb(
    fleet: &Fleet,
    seed: u64,
    done: &RefCell<BTreeMap<Fault, usize>>,
    is_over: &Cell<bool>,
) -> Result<()> {
    let (mut rng, mut workers) = (Rng::with_seed(seed), [fleet.worker()?, fleet.worker()?, fleet.worker()?]);
    let (mut frozen, mut leaving) = (None::<(usize, Instant)>, Vec::new());
    for fault in [Fault::Kill, Fault::Freeze, Fault::Database, Fault::Stop, Fault::Kill].into_iter().cycle() {
        sleep(Duration::from_millis(rng.u64(2_000..6_000))).await;
        if let Some((place, _)) = frozen.take_if(|(_, since)| since.elapsed() > FREEZE || is_over.get()) {
            workers[place].signal("CONT")?;
        }
        if is_over.get() {
            break;
        } else if fleet.ledger()?.is_empty() {
            continue;
        }
        // Right after an effect, so that some call is under way.
        let (effects, since) = (fleet.ledger()?.len(), Instant::now());
        while fleet.ledger()?.len() == effects && since.elapsed() < Duration::from_secs(5) {
            sleep(Duration::from_millis(10)).await;
        }
        let place = frozen.map_or(rng.usize(..3), |(place, _)| (place + rng.usize(1..3)) % 3);
        match fault {
            Fault::Kill => workers[place] = fleet.worker()?,
            Fault::Freeze if frozen.is_some() => continue,
            Fault::Freeze => {
                workers[place].signal("STOP")?;
                frozen = Some((place, Instant::now()));
            }
            Fault::Database => {
                fleet.database.crash()?;
                sleep(Duration::from_millis(rng.u64(..2_000))).await;
                fleet.database.resume()?;
            }
            Fault::Stop => {
                workers[place].signal("TERM")?;
                leaving.push(std::mem::replace(&mut workers[place], fleet.worker()?));
            }
        }
        *done.borrow_mut().entry(fault).or_default() += 1;
        for worker in &mut workers {
            ensure!(worker.0.try_wait()?.is_none(), "a worker has ended by itself");
        }
    }
    // A worker that has just woken gets its chance to do harm.
    sleep(Duration::from_secs(3)).await;
    Ok(())
}
