//! Seeded turns through the real agent, with every kind of fault, judged from outside.
//!
//! The seed fixes what each conversation attempts. How its tasks interleave is left to the machine.

mod audit;
mod conversation;
mod disk;
mod host;
mod leaks;
mod ledger;
mod model;
mod player;
mod relay;
mod sabotage;
mod script;
mod tally;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::FutureExt;
use tokio::runtime::Runtime;
use toolyard_base::lock;

use self::host::Host;
use self::leaks::Holdings;
use self::ledger::Ledger;
use self::sabotage::{Sabotage, Saboteur};
use self::script::{Conversation, TURNS};
use self::tally::{Breach, Tally};

/// Conversations in flight. Most are waiting for a timer or a process.
const AT_ONCE: usize = 48;
/// Conversations between two counts of leaks, each of which needs the process at rest.
const ROUND: u64 = 1000;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many turns to run, rounded up to whole conversations of 5. Under 2,000, a kind of fault may not occur.
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..))]
    turns: u32,
    /// Decides every call and fault.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Start with the conversation that holds this turn, to try a failure again. No kind of fault is then required.
    #[arg(long, value_name = "TURN")]
    from: Option<u32>,
    /// After how many seconds a conversation has hung, or what is still held has leaked.
    #[arg(long, value_name = "SECONDS", default_value_t = 90, value_parser = clap::value_parser!(u64).range(1..=240))]
    patience: u64,
    /// Do this wrong, in the harness, to show that the run then fails.
    #[arg(long = "break", value_name = "WHAT")]
    sabotage: Option<Sabotage>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_keep_alive(Duration::from_millis(200))
        .enable_all()
        .build()?;
    let result = soak(options, &runtime);
    // A task that hangs must not keep the verdict from being given.
    runtime.shutdown_timeout(Duration::from_secs(2));
    result
}

fn soak(options: &Options, runtime: &Runtime) -> Result<()> {
    let (started, patience) = (Instant::now(), Duration::from_secs(options.patience));
    let host = Arc::new(Host::new(Saboteur::new(options.sabotage))?);
    let panics = record_panics();
    let at_rest = Holdings::now(runtime).context("cannot count what this process holds; that needs Linux")?;
    let first = u64::from(options.from.unwrap_or(0)) / TURNS;
    let end = first + u64::from(options.turns).div_ceil(TURNS);

    let mut tally = Tally::default();
    for start in (first..end).step_by(ROUND as usize) {
        let round = start..end.min(start + ROUND);
        let turns = round.start * TURNS..round.end * TURNS;
        let at_end = run_round(runtime, &host, options.seed, round, patience, &mut tally)?;
        for panic in lock(&panics).drain(..) {
            tally.breach(Breach::UnplannedPanic, turns.clone(), panic);
        }
        if at_end {
            for (breach, what) in at_rest.leaks(runtime, patience)? {
                tally.breach(breach, turns.clone(), what);
            }
        }
        if !tally.is_clean() {
            break;
        }
        if turns.end < end * TURNS {
            eprintln!("{} turns in {:.0?}", tally.turns, started.elapsed());
        }
    }

    println!(
        "Seed {}: {} turns and {} calls in {:.1?}\n",
        options.seed,
        tally.turns,
        tally.calls,
        started.elapsed()
    );
    print!("{tally}");
    if let Some(failures) = tally.failures(options.seed) {
        bail!(failures);
    }
    let missing = tally.missing_faults();
    ensure!(
        missing.is_empty() || options.from.is_some(),
        "these faults never occurred, so run more turns: {}",
        missing.join("; ")
    );
    Ok(())
}

/// Whether every conversation came to its end. This thread is outside the runtime, so it sees a deadlock there too.
fn run_round(
    runtime: &Runtime,
    host: &Arc<Host>,
    seed: u64,
    mut round: Range<u64>,
    patience: Duration,
    tally: &mut Tally,
) -> Result<bool> {
    let (done, results) = mpsc::channel();
    let mut running = BTreeMap::new();
    loop {
        for index in round.by_ref().take(AT_ONCE - running.len()) {
            let (host, done, ledger) = (Arc::clone(host), done.clone(), Ledger::new(index * TURNS));
            running.insert(index, (Instant::now(), ledger.clone()));
            runtime.spawn(async move {
                let held = async { conversation::hold(&host, Conversation::new(seed, index), &ledger).await };
                let result = AssertUnwindSafe(held).catch_unwind().await;
                _ = done.send((index, result.unwrap_or_else(|_| Err(anyhow!("it panicked")))));
            });
        }
        let Some((since, oldest)) = running.values().next() else { return Ok(true) };
        let Ok((index, result)) = results.recv_timeout(patience.saturating_sub(since.elapsed())) else {
            oldest.hung(patience, running.len() - 1);
            tally.add(oldest.take_tally());
            return Ok(false);
        };
        result.with_context(|| format!("seed {seed}: the conversation from turn {}", index * TURNS))?;
        if let Some((_, ledger)) = running.remove(&index) {
            tally.add(ledger.take_tally());
        }
    }
}

/// The agent catches panics, its own too. Planned ones bypass the hook, so whatever reaches it is a defect.
fn record_panics() -> Arc<Mutex<Vec<String>>> {
    let panics = Arc::<Mutex<Vec<String>>>::default();
    let (record, print) = (Arc::clone(&panics), std::panic::take_hook());
    std::panic::set_hook(Box::new(move |panic| {
        lock(&record).push(panic.to_string());
        print(panic);
    }));
    panics
}
