//! The time from asking for `true` to its exit code, in a small host and in a large one.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use toolyard_extension_api::{
    Environment, NoArguments, ProcessEvent, SandboxMode, ShellCommand, ToolError, ToolInvocation, json,
    tool_fn,
};
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::Probe;

const RUNS: usize = 301;
const BALLAST_MIB: usize = 500;
/// Confined against unconfined, and a large host against a small one.
const BUDGETS: [f64; 2] = [2.0, 1.25];

/// Unconfined, confined, and confined with a terminal. They take turns, so that all meet the same machine.
async fn medians(call: &ToolInvocation) -> Result<[Duration; 3], ToolError> {
    let open = LocalEnvironment::new(".")?.sandbox_mode(SandboxMode::DangerFullAccess);
    let confined = LocalEnvironment::new(".")?;
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..RUNS {
        for ((local, tty), times) in
            [(&open, false), (&confined, false), (&confined, true)].into_iter().zip(&mut times)
        {
            let mut command = ShellCommand::new("true", local.cwd());
            command.tty = tty;
            let start = Instant::now();
            let process = local.spawn(call, command).await?;
            while let ProcessEvent::Output(_) = process.next().await? {}
            drop(process);
            times.push(start.elapsed());
        }
    }
    Ok(times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let tool = tool_fn("measure", "Time commands.", |_: NoArguments, call| async move {
        let small = medians(&call).await?;
        let _ballast = std::hint::black_box(vec![1_u8; BALLAST_MIB << 20]);
        let large = medians(&call).await?;
        for (host, [open, confined, terminal]) in [("small host", small), ("large host", large)] {
            println!(
                "{host}: unconfined {open:.2?}, confined {confined:.2?}, with a terminal {terminal:.2?}"
            );
        }
        let ratios = [small[1].div_duration_f64(small[0]), large[1].div_duration_f64(small[1])];
        let holds = ratios.iter().zip(BUDGETS).all(|(ratio, budget)| *ratio <= budget);
        Ok(format!(
            "{}: the ratios are {ratios:.2?}, and may be {BUDGETS:?}",
            if holds { "ok" } else { "over" }
        ))
    });
    let verdict = Probe::of_tool(tool).call("measure", json!({})).await.text().to_string();
    println!("{verdict}");
    if verdict.starts_with("ok") { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
