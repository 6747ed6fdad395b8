//! What a check works with: the environment, a call, and a folder of its own.

use std::fmt::{Debug, Display};
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use toolyard_extension_api::{
    Environment, EnvironmentError, FileChange, FileKind, Process, ProcessEvent, ShellCommand, ToolInvocation,
    Verdict, preview,
};

/// The error says what is wrong.
pub(super) type Checked<T = ()> = Result<T, String>;

/// A name, and what it tries.
pub(super) type Check = (&'static str, fn(&Bench) -> BoxFuture<'_, Checked>);

pub(super) struct Bench {
    pub(super) environment: Arc<dyn Environment>,
    pub(super) call: ToolInvocation,
    root: String,
    name: &'static str,
}

impl Bench {
    pub(super) fn new(
        environment: Arc<dyn Environment>,
        call: ToolInvocation,
        root: &str,
        name: &'static str,
    ) -> Self {
        Self { environment, call, root: root.into(), name }
    }

    pub(super) async fn start(&self) -> Checked {
        self.environment.ready().await.map_err(failed("`ready`"))?;
        let (info, cwd) = (self.environment.info(), self.environment.cwd());
        require(!info.id.is_empty() && !info.starting, "once ready, it must have an id and not be starting")?;
        require(cwd.is_absolute(), "once ready, its working folder must be absolute")?;
        let found = self.environment.metadata(cwd).await.map_err(failed("`metadata`"))?;
        same("the working folder's kind", found.map(|found| found.kind), Some(FileKind::Directory))
    }

    pub(super) async fn clean_up(&self) -> Checked {
        let command = ShellCommand::new(format!("rm -rf {}", self.root), self.environment.cwd());
        same("the end of `rm`", finish(&*self.spawn(command).await?).await?, (Vec::new(), 0))
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    pub(super) async fn commit(&self, changes: Vec<FileChange>) -> Checked {
        self.environment.commit(&self.call, changes).await.map_err(failed("`commit`"))
    }

    pub(super) fn creation(&self, name: &str, content: impl Into<Vec<u8>>) -> FileChange {
        FileChange::Create { path: self.path(name), new: content.into() }
    }

    /// Each file's text, or `-` if there is no such file.
    pub(super) async fn texts(&self, names: &[&str]) -> Checked<String> {
        let mut texts = Vec::new();
        for path in names.iter().map(|name| self.path(name)) {
            texts.push(match self.environment.metadata(&path).await.map_err(failed("`metadata`"))? {
                Some(_) => self.environment.read(&path, 1024).await.map_err(failed("`read`"))?,
                None => b"-".into(),
            });
        }
        Ok(String::from_utf8_lossy(&texts.join(&b' ')).into())
    }

    /// A command in the check's folder, which is made if need be.
    pub(super) async fn command(&self, script: &str) -> Checked<ShellCommand> {
        if self.texts(&["marker"]).await? == "-" {
            self.commit(vec![self.creation("marker", "here")]).await?;
        }
        Ok(ShellCommand::new(script, self.folder()))
    }

    pub(super) async fn spawn(&self, command: ShellCommand) -> Checked<Box<dyn Process>> {
        self.environment.spawn(&self.call, command).await.map_err(failed("`spawn`"))
    }

    pub(super) async fn begin(&self, script: &str) -> Checked<Box<dyn Process>> {
        self.spawn(self.command(script).await?).await
    }

    /// A script's output and exit code.
    pub(super) async fn run(&self, script: &str) -> Checked<(Vec<u8>, i32)> {
        finish(&*self.begin(script).await?).await
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.environment.cwd().join(&self.root).join(self.name)
    }
}

/// The rest of a command's output, and its exit code.
pub(super) async fn finish(process: &dyn Process) -> Checked<(Vec<u8>, i32)> {
    let mut output = Vec::new();
    loop {
        match process.next().await.map_err(failed("`next`"))? {
            ProcessEvent::Output(more) => output.extend(more),
            ProcessEvent::Exited(code) => return Ok((output, code)),
            _ => {}
        }
    }
}

/// Reads until a command has printed `word`.
pub(super) async fn until(process: &dyn Process, word: &str) -> Checked {
    let mut text = String::new();
    while !text.contains(word) {
        match process.next().await.map_err(failed("`next`"))? {
            ProcessEvent::Output(more) => text += &String::from_utf8_lossy(&more),
            ProcessEvent::Exited(code) => {
                return Err(format!(
                    "the command ended with {code} before it printed `{word}`: {}",
                    preview(&text)
                ));
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn failed<E: Display>(what: &str) -> impl Fn(E) -> String {
    move |error| format!("{what} failed: {error}")
}

pub(super) fn require(holds: bool, rule: &str) -> Checked {
    holds.then_some(()).ok_or_else(|| rule.into())
}

pub(super) fn same<T: Debug + PartialEq<U>, U: Debug>(what: &str, found: T, expected: U) -> Checked {
    if found == expected {
        return Ok(());
    }
    let [found, expected] = [format!("{found:?}"), format!("{expected:?}")].map(|text| preview(&text));
    Err(format!("{what} should be {expected}, not {found}"))
}

pub(super) fn allows(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Allow) || matches!(verdict, Verdict::Ask(concerns) if concerns.is_empty())
}

/// For an action about which nobody could be asked.
pub(super) fn keeps_to(verdict: &Verdict, result: Result<(), EnvironmentError>) -> Checked {
    if allows(verdict) {
        return result.map_err(failed("what `judge` allows"));
    }
    let is_refused = matches!(result, Err(EnvironmentError::Refused(_)));
    require(is_refused, "without approval, what `judge` does not allow must be `Refused`")
}
