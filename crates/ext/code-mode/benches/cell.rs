//! What it costs to start a cell, and what a nested call adds, with one tool planned and with 10,000.

use std::error::Error;
use std::time::{Duration, Instant};

use toolyard_code_mode::CodeMode;
use toolyard_testkit::{
    CallOutcome, CancellationToken, Feature, JsonSchema, Probe, Thread, schemars, tool_fn,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CALLS: u32 = 500;
const ROUNDS: usize = 201;
const MAX_START: Duration = Duration::from_millis(1);
const MAX_CALL: Duration = Duration::from_micros(50);

#[derive(serde::Deserialize, JsonSchema)]
struct Count {
    n: u32,
}

fn main() -> Result<()> {
    let mut met = true;
    for (flavour, mut builder) in [
        ("current-thread", tokio::runtime::Builder::new_current_thread()),
        ("multi-thread", tokio::runtime::Builder::new_multi_thread()),
    ] {
        let runtime = builder.enable_all().build()?;
        for tools in [1, 10_000] {
            print!("{flavour} runtime, {tools} tools: ");
            met &= runtime.block_on(measure(tools))?;
        }
    }
    if !met {
        return Err(format!("the targets are {MAX_START:?} for a cell and {MAX_CALL:?} for a call").into());
    }
    Ok(())
}

/// Prints the medians, and says whether they meet the targets.
async fn measure(tools: usize) -> Result<bool> {
    let thread = thread(tools)?;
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
    println!("a cell {start:.1?}, an awaited call {in_turn:.1?}, a call in Promise.all {at_once:.1?}");
    Ok(start < MAX_START && in_turn.max(at_once) < MAX_CALL)
}

/// All tools but the first are deferred, as those of MCP servers are.
fn thread(tools: usize) -> Result<Thread> {
    let agent = Probe::agent().extension(CodeMode::new()).feature(Feature::CODE_MODE_ONLY, true);
    let agent = (0..tools).fold(agent, |agent, index| {
        let next = |args: Count, _call| async move { Ok(serde_json::json!(args.n + 1)) };
        let tool = tool_fn(format!("next_{index}"), "Adds one.", next).parallel();
        if index == 0 { agent.tool(tool) } else { agent.tool(tool.deferred()) }
    });
    Ok(agent.build()?.thread())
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
