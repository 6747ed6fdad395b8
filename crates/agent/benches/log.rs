//! What the thread log adds to a step with one call and an output of 1 kB, the turn's one sync aside.
//!
//! A call that can change things is synced before it starts, so its step is shown beside a bare sync of the same disk.

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use toolyard_agent::FileStore;
use toolyard_testkit::*;

const STEPS: usize = 50;
const MOST_ADDED: Duration = Duration::from_micros(200);

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    ReadOnly,
    Changing,
}

fn median_gap(marks: &[Instant]) -> Duration {
    let mut times: Vec<_> = marks.windows(2).map(|pair| pair[1] - pair[0]).collect();
    times.sort();
    times[times.len() / 2]
}

/// The median time from one call to the next.
async fn step_time(tool: Tool, store: Option<FileStore>) -> Result<Duration, Box<dyn Error>> {
    let steps = (0..STEPS).map(|_| Reply::call("mark", json!({})).usage(100, 10));
    let marks = Arc::new(Mutex::new(Vec::new()));
    let marking = Arc::clone(&marks);
    let mark = tool_fn("mark", "Note the time.", move |_: NoArguments, _| {
        marking.lock().into_iter().for_each(|mut marks| marks.push(Instant::now()));
        async { Ok("x".repeat(1000)) }
    });
    let mark = if tool == Tool::ReadOnly { mark.read_only() } else { mark };
    let agent = Agent::builder(ScriptedModel::new(steps.chain([Reply::text("Done.")]))).tool(mark);
    store.into_iter().fold(agent, AgentBuilder::thread_store).build()?.thread().run("Go.").await?;
    let marks = marks.lock().map_err(|error| error.to_string())?;
    Ok(median_gap(&marks))
}

/// The median time to append and sync about as much as a step does.
fn sync_time(dir: &Path) -> std::io::Result<Duration> {
    let (mut file, mut marks) = (File::create(dir.join("bare"))?, Vec::new());
    for _ in 0..STEPS {
        file.write_all(&[b'x'; 1500])?;
        file.sync_data()?;
        marks.push(Instant::now());
    }
    Ok(median_gap(&marks))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    // The system's folder for such files may be in memory, where a sync is free.
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let store = || Some(FileStore::new(dir.path()));
    let [mut plain, mut reading, mut changing, mut sync] = [Duration::MAX; 4];
    for _ in 0..20 {
        plain = plain.min(step_time(Tool::ReadOnly, None).await?);
        reading = reading.min(step_time(Tool::ReadOnly, store()).await?);
        changing = changing.min(step_time(Tool::Changing, store()).await?);
        sync = sync.min(sync_time(dir.path())?);
    }
    let cost = reading.saturating_sub(plain);
    println!("a step takes {plain:.1?} without a log");
    println!("with a log and a read-only tool it takes {reading:.1?}, which adds {cost:.1?}");
    println!("with a tool that can change things it takes {changing:.1?}; a bare sync takes {sync:.1?}");
    if cost > MOST_ADDED { Err("the log adds over 0.2 ms to a step".into()) } else { Ok(()) }
}
