//! The official clients, through `toolyard mcp serve`, to the official servers.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};
use toml::toml;

use super::node::{EVERYTHING, FILESYSTEM, Packages};
use crate::python::Python;

const PYTHON_SDK: &str = "mcp==2.4.1";
const TOKEN: &str = "interop-token-0123456789";

pub(super) fn run(binary: &Path, packages: &Packages, target: &Path) -> Result<()> {
    let python = Python::install(&target.join("interop-python-mcp"), &[PYTHON_SDK])?;
    let script = packages.script("gateway_client.mts", include_str!("gateway_client.mts"))?;
    let (home, files) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let folder = files.path().canonicalize()?.display().to_string();
    let everything = [packages.arguments(EVERYTHING), vec!["stdio".into()]].concat();
    let filesystem = [packages.arguments(FILESYSTEM), vec![folder.clone()]].concat();
    let config = toml! {
        [mcp_servers.everything]
        command = "node"
        args = everything
        startup_timeout_sec = 60

        [mcp_servers.files]
        command = "node"
        args = filesystem
        startup_timeout_sec = 60
        roots = false
    };
    fs::write(home.path().join("config.toml"), config.to_string())?;
    let at_home = |command: &mut Command| {
        command.current_dir(&home).env("TOOLYARD_HOME", home.path()).env("TOOLYARD_MCP_TOKEN", TOKEN);
        command.env("NO_PROXY", "127.0.0.1,localhost");
    };
    let clients = |transport: &str, server: &str| {
        for (sdk, generation) in [
            ("Python", "2026-07-28"),
            ("Python", "2025-11-25"),
            ("TypeScript", "2026-07-28"),
            ("TypeScript", "2025-11-25"),
        ] {
            let mut client = python.script(include_str!("gateway_client.py"));
            if sdk == "TypeScript" {
                client = Command::new("node");
                client.args(["--experimental-strip-types", "--no-warnings"]).arg(&script);
            }
            at_home(&mut client);
            let output = client
                .args([server, generation, &format!("{folder}/{sdk}-{generation}-{transport}.txt")])
                .output()?;
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            ensure!(
                output.status.success() && said.contains("all is well"),
                "the {sdk} client failed on {transport}, {generation}:\n{said}"
            );
            println!(
                "gateway, {sdk} client on {transport}, {generation}: searches, calls, denies and approves"
            );
        }
        Ok(())
    };
    clients("stdio", &binary.display().to_string())?;

    let mut serve = Command::new(binary);
    at_home(&mut serve);
    let mut gateway = serve.args(["mcp", "serve", "--http", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn()?;
    let mut said = BufReader::new(gateway.stderr.take().context("the gateway has no output")?);
    let url = (&mut said)
        .lines()
        .map_while(Result::ok)
        .find_map(|line| Some(line[line.find("http://")?..].to_owned()));
    std::thread::spawn(move || io::copy(&mut said, &mut io::stderr()));
    let result = url.context("the gateway ended before it listened").and_then(|url| clients("HTTP", &url));
    #[cfg(unix)]
    kill_process(Pid::from_child(&gateway), Signal::TERM)?;
    #[cfg(windows)]
    gateway.kill()?;
    gateway.wait()?;
    result
}
