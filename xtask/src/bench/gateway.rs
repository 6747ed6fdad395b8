//! What `toolyard mcp serve` adds to a call: one server, called directly and through the gateway.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toml::toml;

use super::mcp_server::{ANSWER as MCP_ANSWER, tool_name as mcp_tool_name};
use super::options::Options;

/// Untimed calls at the start.
const WARM_UP: usize = 50;

pub(super) struct Peer {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    id: u64,
}

impl Peer {
    pub(super) fn start(command: &mut Command) -> Result<Self> {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start a server")?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).context("the server has no pipes")?;
        let mut peer = Self { child, input, output: BufReader::new(output), id: 0 };
        let client = json!({"name": "bench", "version": "1"});
        peer.request(
            "initialize",
            &json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
        )?;
        writeln!(peer.input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(peer)
    }

    /// The response, and the time from sending the request to having it.
    pub(super) fn request(&mut self, method: &str, params: &Value) -> Result<(String, Duration)> {
        self.id += 1;
        let request =
            format!("{}\n", json!({"jsonrpc": "2.0", "id": self.id, "method": method, "params": params}));
        let (mut line, began) = (String::new(), Instant::now());
        self.input.write_all(request.as_bytes())?;
        while !line.contains("\"result\"") {
            line.clear();
            ensure!(self.output.read_line(&mut line)? > 0, "the server ended during {method}");
            ensure!(!line.contains("\"error\":"), "{method} failed: {line}");
        }
        Ok((line, began.elapsed()))
    }

    fn call(&mut self, params: &Value) -> Result<f64> {
        let (response, time) = self.request("tools/call", params)?;
        ensure!(response.contains(MCP_ANSWER), "a call failed: {response}");
        Ok(time.as_secs_f64() * 1000.0)
    }

    pub(super) fn finish(mut self) -> Result<()> {
        drop(self.input);
        ensure!(self.child.wait()?.success(), "a server ended badly");
        Ok(())
    }
}

pub(super) fn measure(toolyard: &Path, options: &Options) -> Result<()> {
    let (home, tools) = (tempfile::tempdir()?, options.tools.to_string());
    let (server, args) = (std::env::current_exe()?.display().to_string(), vec!["bench-mcp", &tools]);
    let mut direct = Peer::start(Command::new(&server).args(&args))?;
    let config = toml! {
        [mcp_servers.office]
        command = server
        args = args
        startup_timeout_sec = 120
        default_tools_approval_mode = "approve"
    };
    std::fs::write(home.path().join("config.toml"), config.to_string())?;
    let mut gateway = Peer::start(
        Command::new(toolyard).args(["mcp", "serve"]).current_dir(&home).env("TOOLYARD_HOME", home.path()),
    )?;
    let [whole, short] = [&mut direct, &mut gateway].map(|peer| peer.request("tools/list", &json!({})));

    let (name, arguments) = (mcp_tool_name(0), json!({"id": "r-17", "days": 30}));
    let plain = json!({"name": name, "arguments": arguments});
    let wrapped = json!({"name": "call_tool", "arguments": {"name": format!("mcp__office__{name}"), "arguments": arguments}});
    let calls = options.runs.get() * usize::from(options.steps);
    // They take turns, so that a change in the machine's load reaches both.
    let pairs = (0..WARM_UP + calls).map(|_| Ok((direct.call(&plain)?, gateway.call(&wrapped)?)));
    let (directly, through): (Vec<_>, Vec<_>) =
        pairs.collect::<Result<Vec<_>>>()?.into_iter().skip(WARM_UP).unzip();
    direct.finish().and(gateway.finish())?;

    let [directly, through] = [directly, through].map(|mut times| {
        times.sort_by(f64::total_cmp);
        (times[calls / 2], times[calls * 99 / 100])
    });
    println!("{calls} calls on stdio, to a server with {tools} tools\n");
    println!("| | Directly | Through the gateway | Added |\n|---|---|---|---|");
    for (row, directly, through) in
        [("Median call", directly.0, through.0), ("99th percentile", directly.1, through.1)]
    {
        println!("| {row} | {directly:.3} ms | {through:.3} ms | {:.3} ms |", through - directly);
    }
    println!("| `tools/list` | {} bytes | {} bytes | |", whole?.0.len(), short?.0.len());
    Ok(())
}
