//! The reference servers. Tools are called by name only: one of the others goes to the internet, and one prints the
//! server's environment.

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use toml::{Table, toml};

use super::node::{EVERYTHING, FILESYSTEM, Packages};
use super::toolyard::Toolyard;

pub(super) fn everything_on_stdio(binary: &Path, packages: &Packages) -> Result<()> {
    let mut args = packages.arguments(EVERYTHING);
    args.push("stdio".into());
    everything(&Toolyard::with_server(binary, stdio(args))?, "stdio")
}

pub(super) fn everything_on_http(binary: &Path, packages: &Packages) -> Result<()> {
    let mut node = Command::new("node");
    node.args(packages.arguments(EVERYTHING)).arg("streamableHttp").env("PORT", "0");
    let mut server = Running(node.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
    let mut output = BufReader::new(server.0.stdout.take().context("the server has no output")?);
    let port = output
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .find_map(|line| Some(line.strip_prefix("bound 127.0.0.1:")?.to_owned()))
        .context("server-everything ended before it listened")?;
    // It logs each request, and would stall on a full pipe.
    std::thread::spawn(move || io::copy(&mut output, &mut io::sink()));

    let url = format!("http://127.0.0.1:{port}/mcp");
    everything(&Toolyard::with_server(binary, toml! { url = url })?, "HTTP")
}

fn everything(toolyard: &Toolyard<'_>, transport: &str) -> Result<()> {
    let planned = toolyard.planned()?;
    ensure!(
        planned == 15,
        "server-everything has 15 tools for a client that takes questions, but {planned} are planned"
    );
    let found = toolyard.json(&["search", "--json", "add two numbers"])?;
    ensure!(found[0]["name"] == "get_sum", "search should find get_sum first: {found}");

    toolyard.call("mcp__peer.echo", json!({"message": "naïve 你好"}), 0, &["Echo: naïve 你好"])?;
    toolyard.call("mcp__peer.get_tiny_image", json!({}), 0, &["MCP logo", "[image"])?;
    toolyard.call(
        "mcp__peer.get_structured_content",
        json!({"location": "Chicago"}),
        0,
        &["\"humidity\":"],
    )?;
    toolyard.call(
        "mcp__peer.get_resource_reference",
        json!({"resourceId": -1}),
        1,
        &["Invalid resourceId"],
    )?;

    let events =
        toolyard.turn("mcp__peer.trigger_long_running_operation", json!({"duration": 0.6, "steps": 3}))?;
    let progress = events.iter().filter(|event| event["type"] == "progress" && event["call_id"].is_string());
    let steps: Vec<_> = progress.filter_map(|event| event["progress"].as_f64()).collect();
    // The last notice races the result.
    ensure!(steps.starts_with(&[1.0, 2.0]), "the call's progress should count from 1 to 3: {steps:?}");

    let uri = "demo://resource/static/document/architecture.md";
    toolyard.call("list_mcp_resources", json!({}), 0, &[uri])?;
    toolyard.call("list_mcp_resource_templates", json!({"server": "peer"}), 0, &["{resourceId}"])?;
    toolyard.call("read_mcp_resource", json!({"server": "peer", "uri": uri}), 0, &["# Everything Server"])?;

    let shown = toolyard.call_at_terminal("mcp__peer.trigger_elicitation_request", &["1", "Ada Lovelace"])?;
    let parts = ["The MCP server `peer` asks", r#""action": "accept""#, r#""name": "Ada Lovelace""#];
    ensure!(parts.iter().all(|part| shown.contains(part)), "the form should have been filled in: {shown}");
    let prompt = toolyard.text(&["mcp", "prompt", "peer", "args-prompt", "city=Zürich"], 0)?;
    ensure!(prompt.contains("Zürich"), "the prompt should hold its argument: {prompt}");
    println!(
        "server-everything on {transport}: search, text, image, structure, error, progress, resources, a form and a prompt pass"
    );
    Ok(())
}

pub(super) fn filesystem(binary: &Path, packages: &Packages) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let root = folder.path().canonicalize()?;
    let mut args = packages.arguments(FILESYSTEM);
    args.push(root.display().to_string());
    let (note, text) = (root.join("note.txt"), "one\ntwo\n");
    let write = json!({"path": note, "content": text});

    let mut server = stdio(args);
    let unattended = Toolyard::with_server(binary, server.clone())?;
    unattended.call("mcp__peer.write_file", write.clone(), 1, &["approval"])?;
    ensure!(!note.exists(), "write_file ran without approval");

    server.extend(toml! { tools.write_file.approval_mode = "approve" });
    let toolyard = Toolyard::with_server(binary, server)?;
    let planned = toolyard.planned()?;
    ensure!(planned == 14, "server-filesystem has 14 tools, but {planned} are planned");
    toolyard.call("mcp__peer.write_file", write, 0, &["note.txt"])?;
    ensure!(fs::read_to_string(&note)? == text, "write_file wrote something else");
    toolyard.call("mcp__peer.read_text_file", json!({"path": note}), 0, &["one", "two"])?;
    toolyard.call("mcp__peer.read_text_file", json!({"path": root.join("none.txt")}), 1, &["ENOENT"])?;
    println!("server-filesystem on stdio: approval, write, read and error pass");
    Ok(())
}

fn stdio(args: Vec<String>) -> Table {
    toml! {
        command = "node"
        args = args
    }
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
