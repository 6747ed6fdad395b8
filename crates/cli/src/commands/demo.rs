//! `toolyard demo`

use std::fmt::Display;
use std::path::Path;

use toolyard::approvals::Asks;
use toolyard::sandbox::LocalEnvironment;
use toolyard::{Decision, Thread, Turn, TurnError};
use toolyard_config::{Config, Host};
use toolyard_testkit::Script;

use crate::failure::Failure;
use crate::options::{Options, with_script};
use crate::terminal::{self, Format};
use crate::turn::{ChildWork, follow};
use crate::{interrupt, saved};

const CONFIG: &str = include_str!("../../demo/config.toml");
const SCRIPT: &str = include_str!("../../demo/script.json");
const SCRIPT_WITHOUT_SHELL: &str = include_str!("../../demo/script-without-shell.json");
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

    let result = run(options, &home, &work).await;
    // Windows cannot remove the folder that a process is in.
    _ = std::env::set_current_dir(std::env::temp_dir());
    result
}

async fn run(options: &Options, home: &Path, work: &Path) -> Result<(), Failure> {
    let script = Script::parse(if cfg!(unix) { SCRIPT } else { SCRIPT_WITHOUT_SHELL }).map_err(unprepared)?;
    let mut options = Options { directory: Some(work.into()), ..options.clone() };
    if let Err(reason) = LocalEnvironment::new(work).map_err(unprepared)?.confinement() {
        // The commands are the bundled ones, so there is nothing to approve.
        terminal::warning(&format!(
            "commands cannot be confined on this machine ({reason}), so the demo runs without a sandbox"
        ));
        options.overrides.insert(0, "sandbox_mode=danger-full-access".into());
    }
    let host = options.load(&with_script(options.laid_over(Config::in_home(home)), script))?;

    terminal::note("The model in this demo is scripted. The pipeline, the tools and their results are real.");
    terminal::note(&format!("Prompt: {PROMPT}"));
    terminal::note("");
    host.closing(play(&host)).await?;
    terminal::note("");
    terminal::note("Next, try `toolyard tools`, or `toolyard run --model NAME PROMPT` with a real model.");
    Ok(())
}

async fn play(host: &Host) -> Result<(), Failure> {
    let thread = host.thread_options().await?.wait_for_answers(true).start();
    let id = thread.id().to_owned();
    let mut waits = show(&thread, || thread.start(PROMPT)).await?;
    thread.close().await.map_err(saved::failure)?;
    while waits {
        terminal::note("The thread is closed, and is now only a file. Any process could go on, days later.");
        let options = host.thread_options().await?.wait_for_answers(true);
        let thread = options.resume(&id).await.map_err(saved::failure)?;
        for question in thread.questions() {
            terminal::note(&format!("The demo resumes it, and approves {}.", question.call_id));
            let answered = thread.answer(question.call_id, Decision::Allow).await;
            answered.map_err(|error| Failure::Failed(error.to_string()))?;
        }
        terminal::note("");
        waits = show(&thread, || thread.go_on()).await?;
        thread.close().await.map_err(saved::failure)?;
    }
    Ok(())
}

/// Prints a turn until it stops, and says whether it waits.
async fn show(thread: &Thread, start: impl FnOnce() -> Turn) -> Result<bool, Failure> {
    let (children, interrupted) = (ChildWork::default(), interrupt::watch()?);
    match follow(thread, start, Format::Text, None, &children, interrupted).await?.result {
        Ok(()) => Ok(false),
        Err(TurnError::Waiting(questions)) => {
            terminal::note("");
            for question in &questions {
                if let Asks::Approval { reasons, .. } = &question.asks {
                    let (id, reasons) = (&question.call_id, reasons.join("; "));
                    terminal::note(&format!("The turn waits for approval of {id}: {reasons}."));
                }
            }
            Ok(!questions.is_empty())
        }
        Err(error) => Err(Failure::Failed(error.to_string())),
    }
}

fn unprepared(error: impl Display) -> Failure {
    Failure::Failed(format!("cannot prepare the demo: {error}"))
}
