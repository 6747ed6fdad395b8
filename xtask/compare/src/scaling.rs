//! What ten times the steps, tools or threads costs. Each sample is a process, so that it has a peak of its own.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, stream};
use tokio::runtime::Builder;
use tokio::sync::Barrier;
use toolyard::{
    Agent, Completion, FileStore, ModelClient, ModelError, ModelErrorKind, ModelEvent, ModelInfo,
    ModelStream, PayloadKind, Prompt, ProviderInfo, ResponseItem, StopReason, ToolShapes, async_trait,
};

use crate::work::{self, ANSWER};
use crate::{ours, table};

const ROUNDS: usize = 7;
const TOOLS: usize = 10;
const STEPS: usize = 10;

/// The name that `sample` takes, the table's label and the sizes.
const SERIES: [(&str, &str, [usize; 3]); 5] = [
    ("steps", "Steps of one turn", [100, 1000, 10_000]),
    ("tools", "Tools: build and first turn", [1000, 10_000, 100_000]),
    ("later", "Tools: 100 later turns", [1000, 10_000, 100_000]),
    ("threads", "Threads at once", [10, 100, 1000]),
    ("logged", "Threads at once, with logs", [10, 100, 1000]),
];

pub fn print() -> Result<()> {
    table::head("Growth", &["What grows", "Size", "Time", "× the row above", "Added peak memory"]);
    for (series, label, sizes) in SERIES {
        let mut samples = sizes.map(|size| (size, Vec::new()));
        for _ in 0..ROUNDS {
            for (size, samples) in &mut samples {
                samples.push(sample_in_child(series, *size)?);
            }
        }
        let mut previous = None;
        for (size, samples) in samples {
            let time = table::median(samples.iter().map(|(time, _)| *time));
            let kib = table::median(samples.iter().map(|(_, kib)| *kib));
            let growth = previous.replace(time).map(|previous| table::ratio(time, previous));
            let memory = format!("{:.1} MiB", kib as f64 / 1024.0);
            table::row(&[
                label.into(),
                size.to_string(),
                table::time(time),
                growth.unwrap_or_default(),
                memory,
            ]);
        }
    }
    Ok(())
}

fn sample_in_child(series: &str, size: usize) -> Result<(Duration, u64)> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.args(["sample", series, &size.to_string()]).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "`sample {series} {size}` failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Prints one sample's time and added KiB as JSON. This is also the command to give a profiler.
pub fn print_sample(series: &str, size: usize) -> Result<()> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    // Pays for what a process does once, such as paging in the code.
    runtime.block_on(sample(series, 1))?;
    let before = peak_kib()?;
    let time = runtime.block_on(sample(series, size))?;
    println!("{}", serde_json::to_string(&(time, peak_kib()?.saturating_sub(before)))?);
    Ok(())
}

async fn sample(series: &str, size: usize) -> Result<Duration> {
    let logs = tempfile::tempdir()?;
    let (tools, steps, threads) = match series {
        "steps" => (TOOLS, size, 1),
        "tools" | "later" => (size, STEPS, 1),
        "threads" | "logged" => (TOOLS, STEPS, size),
        _ => bail!("there is no series `{series}`; there are {:?}", SERIES.map(|(name, ..)| name)),
    };
    let mut start = Instant::now();
    let mut agent = ours::agent(Stepper::new(tools, steps, threads), tools).max_steps(steps.try_into()?);
    if series == "logged" {
        agent = agent.thread_store(FileStore::new(logs.path()));
    }
    let agent = agent.build()?;
    turns_at_once(&agent, threads).await?;
    if series == "later" {
        start = Instant::now();
        for _ in 0..100 {
            turns_at_once(&agent, threads).await?;
        }
    }
    Ok(start.elapsed())
}

async fn turns_at_once(agent: &Agent, threads: usize) -> Result<()> {
    let turns = (0..threads).map(|_| {
        let agent = agent.clone();
        tokio::spawn(async move { ours::turn(&agent).await })
    });
    futures::future::try_join_all(turns).await?.into_iter().collect()
}

fn peak_kib() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status").context("peak memory is read on Linux only")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("/proc/self/status has no VmHWM")?.trim().parse()?)
}

/// A model that makes one call a step and answers in the last. Unlike a scripted one it keeps nothing and reads only
/// the newest item, so all growth is Toolyard's.
struct Stepper {
    info: ModelInfo,
    provider: ProviderInfo,
    tools: usize,
    steps: usize,
    /// No thread is answered before all have sent their last request, so all are alive at the peak.
    last_step: Barrier,
}

impl Stepper {
    fn new(tools: usize, steps: usize, threads: usize) -> Self {
        let (info, provider) = (ModelInfo::new("stepper"), ProviderInfo::new("stepper", ToolShapes::Native));
        Self { info, provider, tools, steps, last_step: Barrier::new(threads) }
    }
}

#[async_trait]
impl ModelClient for Stepper {
    fn model(&self) -> &ModelInfo {
        &self.info
    }

    fn provider(&self) -> &ProviderInfo {
        &self.provider
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        let done = prompt.input.len() / 2;
        let answered = done.checked_sub(1).is_none_or(|id| {
            let expected =
                ResponseItem::output(PayloadKind::Function, format!("call_{id}"), work::output(id));
            prompt.input.items().next_back() == Some(&expected)
        });
        if !answered || prompt.tools.len() != self.tools {
            let message = format!("request {} lacks its tools or the last call's output", done + 1);
            return Err(ModelError::new(ModelErrorKind::InvalidRequest, message));
        }
        let item = if done + 1 < self.steps {
            let arguments = work::arguments(done, 0).to_string();
            ResponseItem::function_call(format!("call_{done}"), work::tool_name(0), arguments)
        } else {
            self.last_step.wait().await;
            ResponseItem::assistant(ANSWER)
        };
        let events = [ModelEvent::Item(item), ModelEvent::Completed(Completion::new(StopReason::Finished))];
        Ok(stream::iter(events).map(Ok).boxed())
    }
}
