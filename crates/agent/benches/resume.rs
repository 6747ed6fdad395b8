//! The time and peak memory of resuming a compacted log of 100 MB, with its checkpoints and without. Needs Linux.

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use toolyard_agent::{Compaction, CompactionError, Compactor, FileStore};
use toolyard_testkit::*;
use toolyard_thread::CHECKPOINT_MARK;

const LOG_BYTES: u64 = 100_000_000;
/// A window has this many outputs of 10 kB, which is about 200,000 tokens.
const STEPS: usize = 80;
/// Has this program resume the thread of that name, so that the peak is the resume's own.
const THREAD: &str = "TOOLYARD_BENCH_THREAD";

struct Summary;

#[async_trait]
impl Compactor for Summary {
    async fn compact(&self, _: &Compaction) -> Result<History, CompactionError> {
        Ok([HistoryEntry::new(ResponseItem::user("So far. ".repeat(500)))].into_iter().collect())
    }
}

fn agent(dir: &Path) -> Result<Agent, Box<dyn Error>> {
    let read = tool_fn("read", "Read.", |_: NoArguments, _| async { Ok("a line of text\n".repeat(625)) });
    let agent = Agent::builder(ScriptedModel::default()).tool(read.read_only()).compactor(Summary);
    Ok(agent.thread_store(FileStore::new(dir)).build()?)
}

/// It ends with a full window, which is the worst case.
async fn write_logs(dir: &Path) -> Result<(), Box<dyn Error>> {
    let (thread, log) = (agent(dir)?.thread_options().id("with").start(), dir.join("with.jsonl"));
    while fs::metadata(&log).map_or(0, |log| log.len()) < LOG_BYTES {
        thread.compact().await?;
        let steps = (0..STEPS).map(|_| Reply::call("read", json!({})).usage(100, 10));
        thread.set_model(ScriptedModel::new(steps.chain([Reply::text("Done.")])));
        thread.run("Go.").await?;
    }
    thread.close().await?;
    let mut copy = BufWriter::new(File::create(dir.join("without.jsonl"))?);
    for line in BufReader::new(File::open(log)?).lines() {
        Some(line?)
            .filter(|line| !line.starts_with(CHECKPOINT_MARK))
            .map_or(Ok(()), |line| writeln!(copy, "{line}"))?;
    }
    Ok(copy.flush()?)
}

fn peak_kib() -> Result<u64, Box<dyn Error>> {
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(peak.ok_or("/proc names no peak")?.parse()?)
}

/// The best time of three, what it adds to the peak in KiB, and the entries of the history.
fn measure(dir: &Path, thread: &str) -> Result<(Duration, u64, usize), Box<dyn Error>> {
    let mut runs = Vec::new();
    for _ in 0..3 {
        let output = Command::new(std::env::current_exe()?).env(THREAD, thread).current_dir(dir).output()?;
        let failed = |_| String::from_utf8_lossy(&output.stderr).into_owned();
        runs.push(serde_json::from_slice(&output.stdout).map_err(failed)?);
    }
    let best @ (time, peak, entries) = runs.into_iter().min().unwrap_or_default();
    println!(
        "{thread} checkpoints: {entries} entries in {time:.1?}, which raises the peak by {:.1} MiB",
        peak as f64 / 1024.0
    );
    Ok(best)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    if let Ok(id) = std::env::var(THREAD) {
        let (agent, before, started) = (agent(Path::new("."))?, peak_kib()?, Instant::now());
        let entries = agent.resume(&id).await?.history().len();
        println!("{}", json!((started.elapsed(), peak_kib()? - before, entries)));
        return Ok(());
    }
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    write_logs(dir.path()).await?;
    let (with, without) = (measure(dir.path(), "with")?, measure(dir.path(), "without")?);
    if with.2 != without.2 || with.0 * 10 > without.0 || with.1 * 10 > without.1 {
        return Err("checkpoints must give the same history in a tenth of the time and memory".into());
    }
    Ok(())
}
