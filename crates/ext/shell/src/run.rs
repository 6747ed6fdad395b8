//! The handlers: start a command or find it, wait, and report.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use toolyard_extension_api::{
    Assessment, Effect, Environment, Environments, FileKind, FunctionCallError, PatchEngine, Secrets,
    ShellCommand, ToolInvocation, ToolOutput, preview,
};

use crate::Shell;
use crate::arguments::{Input, Launch};
use crate::background;
use crate::bare_patch;
use crate::buffer::Buffer;
use crate::heredoc::patch_script;
use crate::report::{Report, patch_chunk, patch_finished};
use crate::session::Session;
use crate::sessions::{Lease, Sessions};

const CTRL_C: &str = "\u{3}";

type Handled<T = ToolOutput> = Result<T, FunctionCallError>;

pub(crate) async fn exec_command(shell: &Shell, call: &ToolInvocation) -> Handled {
    let arguments: Launch = call.arguments()?;
    let (lease, session) = match launch(shell, call, &arguments).await? {
        Launched::Patch(output, wall_time) => return Ok(patch_chunk(output, wall_time)),
        Launched::Process(lease, session) => (lease, session),
    };
    let started = Instant::now();
    wait(call, &session, arguments.yield_time(), session.ended()).await;
    let report = Report::take(call, &session, started.elapsed(), arguments.max_output_tokens);
    let id = report.exit_code.is_none().then(|| lease.keep());
    Ok(report.chunk(call, id))
}

pub(crate) async fn shell_command(shell: &Shell, call: &ToolInvocation) -> Handled {
    let arguments: Launch = call.arguments()?;
    let (_lease, session) = match launch(shell, call, &arguments).await? {
        Launched::Patch(output, wall_time) => return Ok(patch_finished(output, wall_time)),
        Launched::Process(lease, session) => (lease, session),
    };
    let (started, timeout) = (Instant::now(), arguments.timeout().unwrap_or(shell.default_timeout));
    wait(call, &session, timeout, session.ended()).await;
    let expired = (!session.has_ended()).then_some(timeout);
    session.stop().await;
    Ok(Report::take(call, &session, started.elapsed(), None).finished(call, expired))
}

pub(crate) async fn write_stdin(shell: &Shell, call: &ToolInvocation) -> Handled {
    let input: Input = call.arguments()?;
    let sessions = Sessions::of(call);
    let Some((id, session)) = input.id().and_then(|id| Some((id, sessions.get(id)?))) else {
        return Err(failed(call, format!("Unknown process id {}. {}", input.session_id, sessions.listing())));
    };
    if session.has_ended() && call.call_id() == background::call_id(id) {
        return Ok(background::result(&session));
    }
    let typed = match input.chars() {
        CTRL_C if !session.tty => {
            session.interrupt();
            ""
        }
        chars if chars.is_empty() || session.tty => chars,
        _ => {
            let advice = "rerun exec_command with tty=true to keep stdin open";
            return Err(failed(call, format!("stdin is closed for this session; {advice}")));
        }
    };
    refuse_mask(call, typed)?;
    refuse_patch_if(call, bare_patch::is_in(typed))?;
    let (lease, started) = (sessions.lease(id), Instant::now());
    // A command that does not read fills its terminal, so the write shares the call's time.
    let mut unsent = (!typed.is_empty()).then(|| "the command is not reading it".to_owned());
    let write_and_wait = async {
        if !typed.is_empty() {
            unsent = session.write(typed.as_bytes()).await.err().map(|error| error.to_string());
        }
        session.ended().await;
    };
    wait(call, &session, input.yield_time(shell.max_wait), write_and_wait).await;
    let mut report = Report::take(call, &session, started.elapsed(), input.max_output_tokens);
    let id = report.exit_code.is_none().then(|| lease.keep());
    if let Some(why) = unsent.filter(|_| id.is_some()) {
        report.add_note(format!("Not all of the input was written: {why}."));
    }
    Ok(report.chunk(call, id))
}

/// Written back, as by `cat > .env`, it would take the place of a key that may have no other copy.
fn refuse_mask(call: &ToolInvocation, text: &str) -> Handled<()> {
    if !text.contains(Secrets::MASK) {
        return Ok(());
    }
    let advice =
        "only stands for a secret that you are not shown. Leave its line as it is, and change the others";
    Err(failed(call, format!("nothing was run: `{}` {advice}", Secrets::MASK)))
}

fn refuse_patch_if(call: &ToolInvocation, is_patch: bool) -> Handled<()> {
    if !is_patch {
        return Ok(());
    }
    let advice = match patch_engine(call) {
        Some(_) => {
            "Send it to the `apply_patch` tool, or as the script `apply_patch <<'EOF'`, the patch, and `EOF`"
        }
        None => "It is for `apply_patch`, which you do not have here",
    };
    Err(failed(
        call,
        format!("nothing was run: this is a patch, and a shell would run each of its lines. {advice}."),
    ))
}

fn patch_engine(call: &ToolInvocation) -> Option<Arc<dyn PatchEngine>> {
    call.capability().filter(|_| call.step().settings().role.allows(&"apply_patch".into()))
}

/// Awaits `work` for at most `limit`. A cancel ends the command.
async fn wait(call: &ToolInvocation, session: &Session, limit: Duration, work: impl Future<Output = ()>) {
    call.cancellation().run_until_cancelled(tokio::time::timeout(limit, work)).await;
    if call.cancellation().is_cancelled() {
        session.stop().await;
    }
}

enum Launched {
    Process(Lease, Arc<Session>),
    /// The script was a patch, which took this long.
    Patch(ToolOutput, Duration),
}

/// What a script comes to.
enum Intent<'a> {
    Patch { engine: Arc<dyn PatchEngine>, cwd: PathBuf, patch: &'a str },
    Command(ShellCommand),
}

/// What `exec_command` or `shell_command` would do.
pub(crate) async fn assess(call: &ToolInvocation) -> Handled<Assessment> {
    let arguments: Launch = call.arguments()?;
    let environment = Environments::reach(call, arguments.environment_id.as_deref()).await?;
    match intent(call, &*environment, &arguments).await? {
        Intent::Patch { engine, cwd, patch } => engine.assess(call, environment, &cwd, patch).await,
        Intent::Command(command) => Ok(Assessment::new()
            .does(Effect::Command(command), environment.info().id)
            .with_rewording(failure)),
    }
}

/// Typed text may be a command, so the host's rules on commands hold for it.
pub(crate) fn assess_typing(call: &ToolInvocation) -> Handled<Assessment> {
    let (input, assessment): (Input, _) = (call.arguments()?, Assessment::new().with_rewording(failure));
    Ok(match input.chars() {
        "" | CTRL_C => assessment,
        typed => {
            refuse_patch_if(call, bare_patch::is_in(typed))?;
            let session = input.id().and_then(|id| Sessions::of(call).get(id));
            if call.step().is_planning() && session.is_some_and(|session| !session.is_of_plan_mode) {
                let why = "this session was started outside plan mode, and could change things";
                return Err(failed(call, format!("nothing was typed: {why}. Start a new one.")));
            }
            let mut command = ShellCommand::new(typed, "");
            command.tty = true;
            assessment.amounts_to(Effect::Command(command))
        }
    })
}

async fn intent<'a>(
    call: &ToolInvocation,
    environment: &dyn Environment,
    arguments: &'a Launch,
) -> Handled<Intent<'a>> {
    // Typed, a diff may be meant for `git apply`.
    refuse_patch_if(call, bare_patch::is_in(&arguments.cmd) || bare_patch::is_diff(&arguments.cmd))?;
    let workdir = folder(call, environment, environment.cwd(), arguments.workdir.as_deref()).await?;
    if let Some(engine) = patch_engine(call)
        && let Some(script) = patch_script(&arguments.cmd)
    {
        if !script.alone {
            // A shell would not find `apply_patch`, and would run the rest on files that are not patched.
            let advice = "Send the patch alone, with its closing line, and other commands apart";
            return Err(failed(call, format!("nothing was run. {advice}")));
        }
        let cwd = folder(call, environment, &workdir, script.folder).await?;
        return Ok(Intent::Patch { engine, cwd, patch: script.patch });
    }
    let command = environment.settle(arguments.command(&workdir)?);
    refuse_mask(call, &command.script)?;
    Ok(Intent::Command(command))
}

async fn launch(shell: &Shell, call: &ToolInvocation, arguments: &Launch) -> Handled<Launched> {
    let environment = Environments::reach(call, arguments.environment_id.as_deref()).await?;
    let command = match intent(call, &*environment, arguments).await? {
        Intent::Command(command) => command,
        Intent::Patch { engine, cwd, patch } => {
            let started = Instant::now();
            let output = engine.apply(call, environment, &cwd, patch).await?;
            return Ok(Launched::Patch(output, started.elapsed()));
        }
    };
    let tty = command.tty;
    let lease =
        Sessions::of(call).reserve(&command.script, shell.max_processes).map_err(|why| failed(call, why))?;
    let process = unless_cancelled(call, environment.spawn(call, command)).await?;
    let buffer = Buffer::new(shell.max_buffer_bytes, &call.thread().secrets());
    let session = Arc::new(Session::start(process, tty, call.step().is_planning(), buffer));
    lease.fill(&session);
    Ok(Launched::Process(lease, session))
}

/// The folder that `path` names from `base`, or `base` itself.
async fn folder(
    call: &ToolInvocation,
    environment: &dyn Environment,
    base: &Path,
    path: Option<&str>,
) -> Handled<PathBuf> {
    let Some(path) = path.filter(|path| !path.is_empty()) else { return Ok(base.into()) };
    let path = base.join(path);
    let fault = match unless_cancelled(call, environment.metadata(&path)).await? {
        Some(found) if found.kind == FileKind::Directory => return Ok(path),
        Some(_) => "is not a folder",
        None => "does not exist",
    };
    let path = preview(&path.to_string_lossy());
    Err(failed(call, format!("`{path}` {fault}. Name an existing folder to run in.")))
}

async fn unless_cancelled<T>(
    call: &ToolInvocation,
    work: impl Future<Output = Result<T, impl Display>>,
) -> Handled<T> {
    match call.cancellation().run_until_cancelled(work).await {
        Some(result) => result.map_err(|error| failed(call, error)),
        None => Err(failed(call, "it was cancelled before the command started")),
    }
}

fn failed(call: &ToolInvocation, why: impl Display) -> FunctionCallError {
    FunctionCallError::respond(failure(&call.tool().to_string(), &why.to_string()))
}

fn failure(tool: &str, why: &str) -> String {
    format!("{tool} failed: {why}")
}
