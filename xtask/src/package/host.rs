//! Builds the README's example as a new crate, and runs it against a scripted server.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use toolyard_testkit::{Reply, ScriptedServer, json};

use super::release::{Release, succeed};
use crate::write;

const NAME: &str = "readme-host";
const ANSWER: &str = "It is on its way.";

/// The crate depends on `toolyard = { KEY = "VALUE" }`.
pub(super) fn check(release: &Release, package: &Path, key: &str, value: &str) -> Result<()> {
    let value = toml::Value::from(value);
    // With `signal`, Tokio is built as for the command, and so is not built again.
    let manifest = format!(
        r#"[package]
name = "{NAME}"
edition = "2024"

[dependencies]
toolyard = {{ {key} = {value} }}
serde = {{ version = "1", features = ["derive"] }}
tokio = {{ version = "1", features = ["macros", "rt-multi-thread", "signal"] }}
"#
    );
    write(&package.join("Cargo.toml"), &manifest)?;
    write(&package.join("Cargo.lock"), &release.read("Cargo.lock")?)?;
    write(&package.join("src/main.rs"), &example(&release.read("README.md")?)?)?;
    succeed(release.cargo(package).arg("build"))?;
    run(&release.built(NAME), package)
}

/// The page's first block of Rust.
fn example(page: &str) -> Result<String> {
    let mut lines = page.lines();
    lines.find(|line| line.starts_with("```rust")).context("the README has no Rust example")?;
    Ok(lines.take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect())
}

fn run(host: &Path, folder: &Path) -> Result<()> {
    let server =
        ScriptedServer::responses([Reply::call("find_order", json!({"id": 42})), Reply::text(ANSWER)])?;
    let output = Command::new(host)
        .current_dir(folder)
        .env_clear()
        .env("OPENAI_API_KEY", "dummy-key")
        .env("OPENAI_BASE_URL", server.base_url())
        // Should the example ever ignore the address, its request still goes nowhere else.
        .env("ALL_PROXY", server.base_url())
        .output()
        .with_context(|| format!("cannot run {}", host.display()))?;
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    ensure!(
        output.status.success() && stdout.trim() == ANSWER,
        "the README's host should print the model's answer. It printed:\n{stdout}{stderr}"
    );
    let request = server.last_request();
    let result = request.output("call_1");
    ensure!(result == "Order 42 has shipped.", "the model should get the tool's result, and got {result:?}");
    Ok(())
}
