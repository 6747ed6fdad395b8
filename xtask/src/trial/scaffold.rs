//! Runs `new-extension` in a copy of the workspace's settings, and holds the crate to the workspace's checks.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::outside::{pass_tests, point_at_checkout, read, succeed};
use crate::{cargo, new_extension, tidy, workspace_root, write};

const NAME: &str = "trial-order-book";

pub(super) fn check(copy: &Path) -> Result<()> {
    let root = workspace_root();
    for file in ["Cargo.lock", "justfile", ".clippy.toml", ".rustfmt.toml"] {
        write(&copy.join(file), &read(&root.join(file))?)?;
    }
    // The other crates stay where they are: built from a copy, they would replace the checkout's own builds.
    let mut manifest: toml::Value = toml::from_str(&read(&root.join("Cargo.toml"))?)?;
    point_at_checkout(&mut manifest, "");
    manifest["workspace"]["members"] = vec!["crates/ext/*"].into();
    let lints =
        manifest["workspace"]["lints"]["rust"].as_table_mut().context("the workspace has no lints")?;
    lints.insert("warnings".into(), "deny".into());
    write(&copy.join("Cargo.toml"), &toml::to_string(&manifest)?)?;
    fs::create_dir_all(copy.join("crates/ext"))?;

    new_extension::run(copy, NAME)?;

    let tests = read(&copy.join("crates/ext").join(NAME).join("tests/it/main.rs"))?;
    let mut just = Command::new("just");
    // Clippy compiles the new crate, because `cargo clippy` would go through every dependency again.
    just.args(["test", "-p", NAME]).current_dir(copy).env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver");
    let passed = pass_tests(&mut just, &tests)?;
    succeed(cargo(copy).args(["fmt", "--check"]))?;
    tidy::run(copy)?;
    println!("trial: a new extension passes its {passed} tests, rustfmt, clippy and tidy");
    Ok(())
}
