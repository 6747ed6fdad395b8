//! `search_files` beside ripgrep, on a generated tree. It is called over MCP, in the default sandbox.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::gateway::Peer;
use super::options::Options;

const FILES: usize = 20_000;
const MAX_RATIO: f64 = 2.0;
/// A name, a pattern and a glob.
const QUERIES: [(&str, Option<&str>, Option<&str>); 5] = [
    ("A rare word", Some("needle_in_haystack"), None),
    ("A regular expression", Some(r"(?i)fn \w+_7_\d*77\("), None),
    ("A word in every file", Some("module"), None),
    ("A word, with a glob", Some("needle_in_haystack"), Some("*.py")),
    ("A list of files", None, Some("*7.rs")),
];

fn generate(root: &Path) -> Result<()> {
    fs::create_dir_all(root.join(".git"))?;
    fs::write(root.join(".gitignore"), "build/\n*.log\n")?;
    for number in 0..FILES {
        let top = if number % 50 == 49 { "build" } else { "src" };
        let folder = root.join(format!("{top}/part{}/unit{}", number / 1000, number / 25));
        let line =
            |line| format!("fn compute_{line}_{number}(value: u64) -> u64 {{ value * {line} + {number} }}\n");
        let mut text =
            format!("// module {number}\n{}", (0..20 + number % 160).map(line).collect::<String>());
        text.extend((number % 499 == 0).then_some("// needle_in_haystack\n"));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("file{number}.{}", ["rs", "py", "ts"][number % 3])), text)?;
    }
    Ok(())
}

/// How many lines it prints, and how long it takes.
fn ripgrep(root: &Path, pattern: Option<&str>, glob: Option<&str>) -> Result<(usize, Duration)> {
    let mut command = Command::new("rg");
    command.current_dir(root).args(["--no-config", "--line-number", pattern.unwrap_or("--files"), "."]);
    command.args(glob.map(|glob| format!("--glob={glob}")));
    let began = Instant::now();
    let output = command.output().context("cannot run `rg`; install ripgrep")?;
    let time = began.elapsed();
    ensure!(output.status.success(), "`rg` ended with {}", output.status);
    Ok((output.stdout.iter().filter(|byte| **byte == b'\n').count(), time))
}

/// How many hits a response to `tools/call` reports.
fn hits(response: &str) -> Result<usize> {
    let response: serde_json::Value = serde_json::from_str(response)?;
    let text = response["result"]["content"][0]["text"].as_str().context("the answer has no text")?;
    let total = text.split_once("[The first ").and_then(|(_, note)| note.split(' ').nth(2)?.parse().ok());
    Ok(total.unwrap_or_else(|| text.lines().count()))
}

pub(super) fn measure(toolyard: &Path, options: &Options) -> Result<()> {
    let (home, tree) = (tempfile::tempdir()?, tempfile::tempdir()?);
    generate(tree.path())?;
    let mut command = Command::new(toolyard);
    command.args(["mcp", "serve", "--workspace"]).current_dir(&tree).env("TOOLYARD_HOME", home.path());
    let (mut server, runs, mut worst) = (Peer::start(&mut command)?, options.runs.get(), 0.0_f64);

    println!("{FILES} files, the median of {runs} runs\n");
    println!("| | Hits | ripgrep | `search_files` | Ratio |\n|---|---|---|---|---|");
    for (name, pattern, glob) in QUERIES {
        let call = json!({"name": "search_files", "arguments": {"pattern": pattern.unwrap_or(""), "glob": glob.unwrap_or("")}});
        let (mut theirs, mut ours, mut count) = (Vec::new(), Vec::new(), 0);
        // They take turns, so that a change in the machine's load reaches both. The first round fills the caches.
        for _ in 0..=runs {
            let (expected, their_time) = ripgrep(tree.path(), pattern, glob)?;
            let (response, our_time) = server.request("tools/call", &call)?;
            count = hits(&response)?;
            ensure!(count == expected, "{name}: ripgrep has {expected} hits, and `search_files` {count}");
            theirs.push(their_time);
            ours.push(our_time);
        }
        let [theirs, ours] = [theirs, ours].map(|mut times| {
            times[1..].sort();
            times[1 + runs / 2].as_secs_f64() * 1000.0
        });
        worst = worst.max(ours / theirs);
        println!("| {name} | {count} | {theirs:.0} ms | {ours:.0} ms | {:.2} |", ours / theirs);
    }
    server.finish()?;
    ensure!(
        worst <= MAX_RATIO,
        "`search_files` took {worst:.2} times as long as ripgrep; the aim is {MAX_RATIO}"
    );
    Ok(())
}
