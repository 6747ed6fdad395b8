//! `toolyard demo`

use std::fmt::Display;

use toolyard_testkit::Script;

use super::run::{self, Format};
use crate::args::Options;
use crate::failure::Failure;
use crate::host::{self, Model};
use crate::terminal;

const CONFIG: &str = include_str!("../../demo/config.toml");
const SCRIPT: &str = include_str!("../../demo/script.json");
const PROMPT: &str = "Find out what time it is and how much context you have left.";

/// The temporary folder is the home too, so the user's configuration and state are left alone.
pub(super) async fn execute(options: &Options) -> Result<(), Failure> {
    let folder = tempfile::Builder::new().prefix("toolyard-demo-").tempdir().map_err(unprepared)?;
    let (home, work) = (folder.path().join("home"), folder.path().join("work"));
    [&home, &work].into_iter().try_for_each(std::fs::create_dir).map_err(unprepared)?;
    std::fs::write(home.join("config.toml"), CONFIG).map_err(unprepared)?;

    let script = Script::parse(SCRIPT).map_err(unprepared)?;
    let options = Options { directory: Some(work), ..options.clone() };
    let agent = host::agent(&options, &home, Model::Scripted(script))?;

    terminal::note("The model in this demo is scripted. The pipeline, the tools and their results are real.");
    terminal::note(&format!("Prompt: {PROMPT}"));
    terminal::note("");
    run::turn(&agent.thread(), PROMPT.into(), Format::Text).await?;
    terminal::note("");
    terminal::note("Next, try `toolyard tools`, or `toolyard run --model NAME PROMPT` with a real model.");
    Ok(())
}

fn unprepared(error: impl Display) -> Failure {
    Failure::Failed(format!("cannot prepare the demo: {error}"))
}
