//! Follows the guide from the pages' own text: its first tool with its tests, and its service across a restart.

use std::env::consts::EXE_SUFFIX;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::outside::{pass_tests, point_at_checkout, read, succeed};
use crate::{cargo, target_folder, workspace_root, write};

const LINE_BUDGET: usize = 40;

pub(super) fn follow(package: &Path) -> Result<()> {
    let first = page("1-first-tool")?;
    let (library, tests) = (file(&first, "src/lib.rs")?, file(&page("2-testing")?, "tests/refund.rs")?);
    let lines = library.lines().count();
    ensure!(
        lines < LINE_BUDGET,
        "the guide's extension has {lines} lines, and must stay under {LINE_BUDGET}"
    );

    let manifest: toml::Value = toml::from_str(&file(&first, "Cargo.toml")?)?;
    let mut ours: Vec<_> = ["dependencies", "dev-dependencies"]
        .into_iter()
        .filter_map(|table| manifest.get(table)?.as_table())
        .flat_map(toml::Table::keys)
        .filter(|name| name.starts_with("toolyard") && *name != "toolyard-testkit")
        .collect();
    ours.dedup();
    ensure!(ours.len() == 1, "the guide must need one Toolyard crate beside the test kit, not {ours:?}");

    write_manifest(package, manifest.clone())?;
    write(&package.join("Cargo.lock"), &read(&workspace_root().join("Cargo.lock"))?)?;
    write(&package.join("src/lib.rs"), &library)?;
    write(&package.join("tests/refund.rs"), &tests)?;
    let passed = pass_tests(cargo(package).args(["test", "--test", "refund"]), &tests)?;
    println!("trial: the guide's extension has {lines} lines, and its {passed} tests pass");
    run_service(package, manifest)
}

/// It takes arguments and several processes, so no doctest can run it.
fn run_service(package: &Path, mut manifest: toml::Value) -> Result<()> {
    let page = page("6-service")?;
    let dependencies = manifest.get_mut("dependencies").and_then(toml::Value::as_table_mut);
    let changed: toml::Table = toml::from_str(&file(&page, "Cargo.toml")?)?;
    dependencies.context("the guide's manifest has no dependencies")?.extend(changed);
    write_manifest(package, manifest)?;
    write(&package.join("examples/service.rs"), &file(&page, "examples/service.rs")?)?;
    succeed(cargo(package).args(["build", "--example", "service"]))?;

    let program = target_folder()?.join(format!("debug/examples/service{EXE_SUFFIX}"));
    for run in block(&page, "```console")?.split("$ cargo run -q --example service -- ").skip(1) {
        let (arguments, shown) = run.split_once('\n').unwrap_or((run, ""));
        let printed = succeed(Command::new(&program).current_dir(package).args(arguments.split(' ')))?;
        ensure!(printed == shown, "`{arguments}` prints {printed:?}, and the guide shows {shown:?}");
    }
    let requests = package.join("requests.jsonl");
    write(&requests, &block(&page, "```jsonl")?)?;
    let replies =
        succeed(Command::new(&program).current_dir(package).arg("mcp").stdin(File::open(requests)?))?;
    ensure!(replies.contains(r#""structuredContent":{"paid_cents":500}"#), "no receipt over MCP:\n{replies}");
    println!("trial: the guide's service waits across a restart, and serves MCP");
    Ok(())
}

fn write_manifest(package: &Path, mut manifest: toml::Value) -> Result<()> {
    point_at_checkout(&mut manifest, "../toolyard/");
    write(&package.join("Cargo.toml"), &toml::to_string(&manifest)?)
}

fn page(name: &str) -> Result<String> {
    read(&workspace_root().join(format!("docs/guide/{name}.md")))
}

fn file(page: &str, name: &str) -> Result<String> {
    block(page, &format!("`{name}`"))
}

/// The first code block from the line that starts with `caption` on.
fn block(page: &str, caption: &str) -> Result<String> {
    let mut lines = page.lines().skip_while(|line| !line.starts_with(caption));
    lines.find(|line| line.starts_with("```")).with_context(|| format!("the guide shows no {caption}"))?;
    Ok(lines.take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect())
}
