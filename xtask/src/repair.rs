//! A scripted model mends a bug in a real project, through `toolyard run` with default settings and nobody to ask.

mod command;
mod model;
mod projects;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use toolyard_testkit::ScriptedServer;

use self::command::output;
use self::model::{Model, Tools};
use self::projects::Project;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The `toolyard` to try, in place of a debug build.
    #[arg(long)]
    program: Option<PathBuf>,
}

const MESSAGE: &str = "Mend the comparison";
const USER: &str = "Sam Doe";

pub(crate) fn run(options: &Options) -> Result<()> {
    let program = match &options.program {
        Some(program) => program.canonicalize().context("cannot find the program")?,
        None => crate::interop::toolyard::build()?.0,
    };
    // Outside the checkout, whose workspace and repository a project would otherwise join.
    let scratch = tempfile::tempdir()?;
    for project in [projects::same_file(scratch.path())?, projects::idna(scratch.path())?] {
        for tools in [Tools::Patches, Tools::Files] {
            let (started, name) = (Instant::now(), format!("{} with {tools:?}", project.name));
            attempt(&program, &project, tools).with_context(|| name.clone())?;
            println!("{name}: found, mended, tested and committed in {:.1?}", started.elapsed());
        }
    }
    Ok(())
}

fn attempt(program: &Path, project: &Project, tools: Tools) -> Result<()> {
    let (home, parent) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (work, git_settings) = (parent.path().join("project"), parent.path().join("gitconfig"));
    output(Command::new("cp").arg("-R").arg(&project.source).arg(&work))?;
    let sound = fs::read_to_string(work.join(project.file))?;
    ensure!(sound.matches(project.right).count() == 1, "{} is not as it was pinned", project.file);
    fs::write(work.join(project.file), sound.replace(project.right, project.wrong))?;
    let has_identity = tools == Tools::Patches;
    let identity = format!("[user]\nname = {USER}\nemail = sam@example.com\n");
    fs::write(&git_settings, if has_identity { &identity } else { "" })?;
    let as_user = |program: &Path| {
        let mut command = Command::new(program);
        command.current_dir(&work).env("GIT_CONFIG_GLOBAL", &git_settings).env_remove("CARGO_TARGET_DIR");
        command
    };
    let git = |words: &str| output(as_user("git".as_ref()).args(words.split(' ')));
    git("init -q")?;
    git("add .")?;
    git("-c user.name=Upstream -c user.email=upstream@example.com commit -qm Import")?;

    let model = Model::new(project, tools, MESSAGE);
    let server = ScriptedServer::responses([model.replies()])?;
    let config = format!(
        "model = 'scripted'\nmodel_provider = 'scripted'\nmodel_info.file_tools = {}\n\
         model_providers.scripted.base_url = '{}'\n",
        tools == Tools::Files,
        server.base_url()
    );
    fs::write(home.path().join("config.toml"), config)?;
    // With no terminal, whatever needs approval is refused, and so fails its step.
    let mut toolyard = as_user(program);
    toolyard.env("TOOLYARD_HOME", home.path()).env("NO_PROXY", "127.0.0.1");
    output(toolyard.args(["run", "The tests fail. Mend that, and commit."]))?;
    model.verdict()?;

    ensure!(git(&format!("show HEAD:{}", project.file))? == sound, "the commit does not mend the file");
    let commit = git("show --format=%s --name-only")?;
    ensure!(commit == format!("{MESSAGE}\n\n{}\n", project.file), "the last commit is another:\n{commit}");
    let author = git("log -1 --format=%an")?;
    ensure!(!has_identity || author.trim() == USER, "the commit is by {author}");
    Ok(())
}
