//! A network namespace with only loopback, so that a peer can reach the scripted model and nothing else.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

const REFUSAL: &str = "cannot make a network namespace, so Codex is not run; leave out --peers";

/// Runs `program` in a new namespace. The user namespace around it lets anyone make one.
pub(super) fn command(program: &Path) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "--"]).arg(program);
    command
}

pub(super) fn check() -> Result<()> {
    stdout(&mut command(Path::new("true"))).context(REFUSAL).map(drop)
}

/// Makes sure that this process is in a new namespace, where no interface is up, and brings up loopback.
pub(super) fn enter() -> Result<()> {
    let up = ip(&["link", "show", "up"]).context(REFUSAL)?;
    ensure!(up.is_empty(), "a network interface is up, so Codex is not run");
    ip(&["link", "set", "lo", "up"]).context(REFUSAL).map(drop)
}

fn ip(arguments: &[&str]) -> Result<Vec<u8>> {
    // A user's own PATH often lacks the sbin folders.
    let mut path = std::env::var_os("PATH").unwrap_or_default();
    path.push(":/usr/sbin:/sbin");
    stdout(Command::new("ip").env("PATH", path).args(arguments))
}

fn stdout(command: &mut Command) -> Result<Vec<u8>> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run `{name}`"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{name}` ended with {}: {}", output.status, said.trim());
    Ok(output.stdout)
}
