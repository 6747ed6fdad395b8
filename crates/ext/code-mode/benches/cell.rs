//! What it costs to start a cell, and what a nested call adds, with one tool planned and with 10,000, in
//! this process and in workers.

use std::error::Error;
use std::time::{Duration, Instant};

use toolyard_code_mode::{CodeMode, Workers};
use toolyard_testkit::{
    Agent, CallOutcome, CancellationToken, Feature, JsonSchema, Probe, Thread, schemars, tool_fn,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CALLS: u32 = 500;
const ROUNDS: usize = 201;
/// Threads whose first cell is timed.
const NEW_THREADS: usize = 31;
/// Time for a spare worker to start, as it has while a model writes.
const PAUSE: Duration = Duration::from_millis(30);

struct Way {
    name: &'static str,
    code_mode: CodeMode,
    max_start: Duration,
    max_call: Duration,
}

#[derive(serde::Deserialize, JsonSchema)]
struct Count {
    n: u32,
}

fn main() -> Result<()> {
    let in_workers = CodeMode::new().workers(Workers::of_this_program());
    let ways = [("in process", CodeMode::new(), 1, 50), ("in workers", in_workers, 2, 150)];
    let mut missed = Vec::new();
    for (name, code_mode, start, call) in ways {
        let (max_start, max_call) = (Duration::from_millis(start), Duration::from_micros(call));
        let way = Way { name, code_mode, max_start, max_call };
        if !meets_targets(&way)? {
            missed.push(format!(
                "{name}, the targets are {max_start:?} for a cell and {max_call:?} for a call"
            ));
        }
    }
    if missed.is_empty() { Ok(()) } else { Err(missed.join("; ").into()) }
}

fn meets_targets(way: &Way) -> Result<bool> {
    let mut met = true;
    for (flavour, mut builder) in [
        ("current-thread", tokio::runtime::Builder::new_current_thread()),
        ("multi-thread", tokio::runtime::Builder::new_multi_thread()),
    ] {
        let runtime = builder.enable_all().build()?;
        for tools in [1, 10_000] {
            print!("{}, {flavour} runtime, {tools} tools: ", way.name);
            met &= runtime.block_on(measure(way, tools))?;
        }
    }
    Ok(met)
}

/// Prints the medians, and says whether they meet the targets.
async fn measure(way: &Way, tools: usize) -> Result<bool> {
    let agent = agent(way, tools)?;
    let thread = agent.thread();
    let empty = format!("text({CALLS});");
    let in_turn =
        format!("let n = 0; for (let i = 0; i < {CALLS}; i++) n = await tools.next_0({{n}}); text(n);");
    let at_once = format!(
        "const all = await Promise.all(Array.from({{length: {CALLS}}}, (_, n) => tools.next_0({{n}}))); text(all.at(-1));"
    );
    // Taking turns spreads the machine's noise over all three.
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        for (times, script) in times.iter_mut().zip([&empty, &in_turn, &at_once]) {
            times.push(exec(&thread, script).await?);
        }
    }
    let [start, in_turn, at_once] = times.map(median);
    let [in_turn, at_once] = [in_turn, at_once].map(|time| time.saturating_sub(start) / CALLS);
    let mut firsts = Vec::new();
    for _ in 0..NEW_THREADS {
        tokio::time::sleep(PAUSE).await;
        firsts.push(exec(&agent.thread(), &empty).await?);
    }
    let first = median(firsts);
    println!(
        "a cell {start:.1?}, a thread's first {first:.1?}, an awaited call {in_turn:.1?}, a call in Promise.all \
         {at_once:.1?}"
    );
    Ok(start.max(first) < way.max_start && in_turn.max(at_once) < way.max_call)
}

/// All tools but the first are deferred, as those of MCP servers are.
fn agent(way: &Way, tools: usize) -> Result<Agent> {
    let agent = Probe::agent().extension(way.code_mode.clone()).feature(Feature::CODE_MODE_ONLY, true);
    let agent = (0..tools).fold(agent, |agent, index| {
        let next = |args: Count, _call| async move { Ok(serde_json::json!(args.n + 1)) };
        let tool = tool_fn(format!("next_{index}"), "Adds one.", next).parallel();
        if index == 0 { agent.tool(tool) } else { agent.tool(tool.deferred()) }
    });
    Ok(agent.build()?)
}

/// Times one `exec` through the whole pipeline. Every script must arrive at the same number.
async fn exec(thread: &Thread, script: &str) -> Result<Duration> {
    let start = Instant::now();
    let report = thread.call("exec", script, CancellationToken::new()).await?;
    let time = start.elapsed();
    if report.outcome != CallOutcome::Completed || !report.text().trim_end().ends_with(&CALLS.to_string()) {
        return Err(format!("the script gave: {}", report.text()).into());
    }
    Ok(time)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
