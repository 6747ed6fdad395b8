//! The time from asking for `true` to its exit code.

use std::time::Instant;

use toolyard_extension_api::{
    Environment, NoArguments, ProcessEvent, SandboxMode, ShellCommand, ToolInvocation, json, tool_fn,
};
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::Probe;

const RUNS: usize = 101;

async fn measure(call: &ToolInvocation) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    let mut report = String::new();
    for (name, mode, tty, login) in [
        ("unconfined", SandboxMode::DangerFullAccess, false, false),
        ("confined", SandboxMode::WorkspaceWrite, false, false),
        ("confined, terminal", SandboxMode::WorkspaceWrite, true, false),
        ("confined, login", SandboxMode::WorkspaceWrite, false, true),
    ] {
        let local = LocalEnvironment::new(".")?.sandbox_mode(mode).login_shell(login);
        let mut command = ShellCommand::new("true", local.cwd());
        (command.tty, command.login) = (tty, login);
        let mut times = Vec::new();
        for _ in 0..RUNS {
            let start = Instant::now();
            let process = local.spawn(call, command.clone()).await?;
            while let ProcessEvent::Output(_) = process.next().await? {}
            drop(process);
            times.push(start.elapsed());
        }
        times.sort();
        report += &format!("{name}: median {:.1?}\n", times[RUNS / 2]);
    }
    Ok(report)
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let tool = tool_fn("measure", "Time commands.", |_: NoArguments, call| async move {
        let measure = async || measure(&call).await.unwrap_or_else(|error| error.to_string());
        let small = measure().await;
        let ballast = std::hint::black_box(vec![1_u8; 500 << 20]);
        Ok(format!("{small}\nWith {} MiB more in the host:\n{}", ballast.len() >> 20, measure().await))
    });
    println!("{}", Probe::of_tool(tool).call("measure", json!({})).await.text());
}
