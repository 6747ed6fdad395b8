//! Whole turns against each library's own mock model.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};
use toolyard::Limits;

use crate::rig::{self, Mode};
use crate::work::Shape;
use crate::{ours, table};

const ROUNDS: usize = 31;
/// The turns of each agent, the first included.
const TURNS: usize = 10;

struct Sample {
    /// Building the agent, and its first turn.
    first: Duration,
    /// The median of its other turns.
    later: Duration,
}

pub fn print() -> Result<()> {
    print_on("Scripted turns, on one thread", &Builder::new_current_thread().enable_all().build()?)?;
    let workers = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    print_on("Scripted turns, from the main thread of a runtime with two workers", &workers)
}

fn print_on(title: &str, runtime: &Runtime) -> Result<()> {
    table::head(
        title,
        &["Tools", "Calls", "Turn", "Toolyard", "rig `run`", "rig `stream`", "Best rig ÷ Toolyard"],
    );
    for (tools, calls) in [(10, 1), (10, 32), (1000, 1), (1000, 32)] {
        let shape = Shape { tools, calls };
        let mut sides = [None, Some(Mode::Run), Some(Mode::Stream)].map(|mode| (mode, Vec::new()));
        for round in 0..ROUNDS {
            for place in 0..sides.len() {
                let (mode, samples) = &mut sides[(round + place) % sides.len()];
                samples.push(match *mode {
                    None => runtime.block_on(of_ours(shape))?,
                    Some(mode) => runtime.block_on(of_rig(shape, mode))?,
                });
            }
        }
        let row = |turn: &str, pick: fn(&Sample) -> Duration| {
            let [ours, run, stream] =
                sides.each_ref().map(|(_, samples)| table::median(samples.iter().map(pick)));
            table::row(&[
                tools.to_string(),
                calls.to_string(),
                turn.into(),
                table::time(ours),
                table::time(run),
                table::time(stream),
                table::ratio(run.min(stream), ours),
            ]);
        };
        row("build and first", |sample| sample.first);
        row("later", |sample| sample.later);
    }
    Ok(())
}

async fn of_ours(shape: Shape) -> Result<Sample> {
    let model = ours::mock(shape, TURNS);
    let build = || Ok(ours::agent(model.clone(), shape.tools).build()?);
    let sample = measure(build, ours::turn).await?;
    ours::check(&model.requests(), shape)?;
    Ok(sample)
}

async fn of_rig(shape: Shape, mode: Mode) -> Result<Sample> {
    let model = rig::mock(shape, TURNS, mode)?;
    let concurrency = Limits::default().max_calls_in_flight;
    let build = || rig::agent(model.clone(), shape.tools);
    let sample = measure(build, async |agent| rig::turn(agent, mode, concurrency).await).await?;
    rig::check(&model, shape)?;
    Ok(sample)
}

async fn measure<Agent>(
    build: impl FnOnce() -> Result<Agent>,
    turn: impl AsyncFn(&Agent) -> Result<()>,
) -> Result<Sample> {
    let start = Instant::now();
    let agent = build()?;
    turn(&agent).await?;
    let first = start.elapsed();
    let mut later = Vec::new();
    for _ in 1..TURNS {
        let start = Instant::now();
        turn(&agent).await?;
        later.push(start.elapsed());
    }
    Ok(Sample { first, later: table::median(later) })
}
