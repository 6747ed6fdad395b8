//! `cargo check` for macOS and Windows, from Linux.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// conda-forge has no older standard library for macOS.
const RUST: &str = "1.96.0";
const TARGETS: [&str; 2] = ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"];
/// A check links nothing, so no C is compiled. Build scripts only want their archives to exist.
const ARCHIVER: &str = r#"#!/bin/sh
for word; do case $word in -out:*) : > "${word#-out:}";; *.a) : >> "$word";; esac; done
"#;

pub(crate) fn run() -> Result<()> {
    let folder = crate::target_folder()?.join("platforms");
    let (toolchain, archiver) = (folder.join(format!("rust-{RUST}")), folder.join("ar"));
    install(&toolchain)?;
    crate::write(&archiver, ARCHIVER)?;
    succeed(Command::new("chmod").arg("+x").arg(&archiver))?;

    // One at a time, or the features that one target turns on would hide their lack on the other.
    for target in TARGETS {
        let mut check = Command::new(toolchain.join("bin/cargo"));
        check.args(["check", "--workspace", "--locked", "--keep-going", "--quiet", "--target", target]);
        check.env("RUSTC", toolchain.join("bin/rustc")).env("CARGO_TARGET_DIR", folder.join("build"));
        check.env(format!("CC_{target}"), "true").env(format!("AR_{target}"), &archiver);
        let output = check.current_dir(crate::workspace_root()).output().context("cannot run cargo")?;
        // All that a quiet cargo says is an error or a warning.
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success() && said.is_empty(), "the check for {target} fails:\n{said}");
        println!("{target}: no error or warning");
    }
    Ok(())
}

fn install(toolchain: &Path) -> Result<()> {
    let mark = toolchain.join("installed");
    if mark.exists() {
        return Ok(());
    }
    let mut create = Command::new("micromamba");
    create.args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]).arg(toolchain);
    create.arg(format!("rust={RUST}")).args(TARGETS.map(|target| format!("rust-std-{target}={RUST}")));
    succeed(&mut create)?;
    crate::write(&mark, "")
}

fn succeed(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {name}"))?;
    ensure!(status.success(), "{name} failed");
    Ok(())
}
