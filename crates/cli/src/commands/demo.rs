//! `toolyard demo`

use std::fmt::Display;

use toolyard::sandbox::LocalEnvironment;
use toolyard_config::Config;
use toolyard_testkit::Script;

use super::run;
use crate::failure::Failure;
use crate::options::{Options, with_script};
use crate::terminal;

const CONFIG: &str = include_str!("../../demo/config.toml");
const SCRIPT: &str = include_str!("../../demo/script.json");
const PROMPT: &str = "A test fails. Find out why, and fix it.";
const PROJECT: [(&str, &str); 2] = [
    ("total.sh", include_str!("../../demo/project/total.sh")),
    ("test.sh", include_str!("../../demo/project/test.sh")),
];

/// The temporary folder is the home too, so the user's configuration and state are left alone.
pub(super) async fn execute(options: &Options) -> Result<(), Failure> {
    let folder = tempfile::Builder::new().prefix("toolyard-demo-").tempdir().map_err(unprepared)?;
    let (home, work) = (folder.path().join("home"), folder.path().join("work"));
    [&home, &work].into_iter().try_for_each(std::fs::create_dir).map_err(unprepared)?;
    std::fs::write(home.join("config.toml"), CONFIG).map_err(unprepared)?;
    PROJECT.iter().try_for_each(|(name, text)| std::fs::write(work.join(name), text)).map_err(unprepared)?;

    let script = Script::parse(SCRIPT).map_err(unprepared)?;
    let confinement =
        LocalEnvironment::new(&work).map_err(unprepared)?.confinement().map_err(|why| why.to_string());
    let mut options = Options { directory: Some(work), ..options.clone() };
    if let Err(reason) = confinement {
        // The commands are the bundled ones, so there is nothing to approve.
        terminal::warning(&format!(
            "commands cannot be confined on this machine ({reason}), so the demo runs its own without a sandbox"
        ));
        options.overrides.insert(0, "sandbox_mode=danger-full-access".into());
    }
    let host = options.load(&with_script(options.laid_over(Config::in_home(&home)), script).ephemeral())?;

    terminal::note("The model in this demo is scripted. The pipeline, the tools and their results are real.");
    terminal::note(&format!("Prompt: {PROMPT}"));
    terminal::note("");
    host.closing(async { run::turn(&host.thread_options().await?.start(), PROMPT).await }).await?;
    terminal::note("");
    terminal::note("Next, try `toolyard tools`, or `toolyard run --model NAME PROMPT` with a real model.");
    Ok(())
}

fn unprepared(error: impl Display) -> Failure {
    Failure::Failed(format!("cannot prepare the demo: {error}"))
}
