//! What the thread log adds to a step with one call and an output of 1 kB, the turn's one sync aside.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use toolyard_agent::FileStore;
use toolyard_testkit::*;

const STEPS: usize = 50;

/// The median time from one call to the next.
async fn step_time(store: Option<FileStore>) -> Result<Duration, Box<dyn Error>> {
    let steps = (0..STEPS).map(|_| Reply::call("mark", json!({})).usage(100, 10));
    let marks = Arc::new(Mutex::new(Vec::new()));
    let marking = Arc::clone(&marks);
    let mark = tool_fn("mark", "Note the time.", move |_: NoArguments, _| {
        marking.lock().into_iter().for_each(|mut marks| marks.push(Instant::now()));
        async { Ok("x".repeat(1000)) }
    });
    let agent = Agent::builder(ScriptedModel::new(steps.chain([Reply::text("Done.")]))).tool(mark);
    store.into_iter().fold(agent, AgentBuilder::thread_store).build()?.thread().run("Go.").await?;
    let marks = marks.lock().map_err(|error| error.to_string())?;
    let mut times: Vec<_> = marks.windows(2).map(|pair| pair[1] - pair[0]).collect();
    times.sort();
    Ok(times[times.len() / 2])
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let dir = tempfile::tempdir()?;
    let (mut plain, mut logged) = (Duration::MAX, Duration::MAX);
    for _ in 0..20 {
        plain = plain.min(step_time(None).await?);
        logged = logged.min(step_time(Some(FileStore::new(dir.path()))).await?);
    }
    let cost = logged.saturating_sub(plain);
    println!("a step takes {plain:.1?}, and {logged:.1?} with a log, which adds {cost:.1?}");
    if cost > Duration::from_micros(200) { Err("the log adds over 0.2 ms to a step".into()) } else { Ok(()) }
}
