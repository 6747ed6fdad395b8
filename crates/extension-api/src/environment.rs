//! The machines that tools act on. Tools reach processes and files only through these traits.

mod files;
mod find;
mod guarded;
mod host_paths;
mod process;
mod search;
mod set;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use toolyard_protocol::{Action, EnvironmentInfo, FileChange, ShellCommand};
use toolyard_tools::{ToolInvocation, Verdict};

pub use files::{FileAttributes, FileKind, FileMetadata};
pub use find::{FoundFile, find_file};
pub use host_paths::HostPath;
pub use process::{Process, ProcessEvent};
pub use search::{FileHit, FileHits, FileQuery};
pub use set::Environments;

/// A machine that tools act on: this one, a container, or a remote host.
///
/// It judges what tools would do on it, and confines them. The methods that can do harm get the call, through which
/// they [enforce](ToolInvocation::enforce) their verdict and read the thread's [`Grants`](crate::Grants).
///
/// Paths are absolute, and are the environment's own.
#[async_trait]
pub trait Environment: Send + Sync + 'static {
    /// Its id and state. It is read at every step, so it must be quick.
    fn info(&self) -> EnvironmentInfo;

    /// The folder that relative paths start from. It may be `.` until it has first been [ready](Self::ready).
    fn cwd(&self) -> &Path;

    /// Keys and values for the trace spans of calls that act on it, such as its sandbox and policy.
    fn telemetry_tags(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// The values that it keeps from commands, to be masked wherever they turn up all the same.
    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }

    /// Keeps these from all later commands and file changes. One that cannot reach the host's files does nothing.
    fn guard_host_paths(&self, paths: Vec<HostPath>) {
        let _ = paths;
    }

    /// Waits until it has started, or is connected. It is awaited before each call, so then it must be quick.
    async fn ready(&self) -> Result<(), EnvironmentError> {
        Ok(())
    }

    /// The command as it would run it, without the wishes that it ignores. Policies and approvers are shown this.
    fn settle(&self, command: ShellCommand) -> ShellCommand {
        command
    }

    /// Where a path leads now, through symbolic links. An approval ends if that changes. It must be quick.
    fn resolve(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    /// What it would make of an action now, so that the question can come before the call starts. It changes nothing.
    async fn judge(&self, call: &ToolInvocation, action: Action<'_>) -> Verdict {
        let _ = (call, action);
        Verdict::Allow
    }

    /// Starts a command, once it has any approval that it needs.
    async fn spawn(
        &self,
        call: &ToolInvocation,
        command: ShellCommand,
    ) -> Result<Box<dyn Process>, EnvironmentError>;

    /// What is at `path`, through symbolic links. `None` if nothing is.
    async fn metadata(&self, path: &Path) -> Result<Option<FileMetadata>, EnvironmentError>;

    /// What a regular file has beside its content, to give it back by [`Self::commit_restoring`]. `None` if files have
    /// nothing of the kind here. By default it is the mode that [`Self::metadata`] gives.
    async fn attributes(&self, path: &Path) -> Result<Option<FileAttributes>, EnvironmentError> {
        Ok(self.metadata(path).await?.and_then(|found| found.mode).map(FileAttributes::new))
    }

    /// The whole of a regular file. One of more than `max_bytes` is refused before it is read.
    async fn read(&self, path: &Path, max_bytes: u64) -> Result<Vec<u8>, EnvironmentError>;

    /// The files that can be read whose paths differ from `path` only as a reader would overlook, such as in the kind
    /// of a space. Tools use [`find_file`].
    async fn look_alikes(&self, path: &Path) -> Result<Vec<PathBuf>, EnvironmentError> {
        let _ = path;
        Ok(Vec::new())
    }

    /// Searches the files that [`Self::read`] would give, apart from those that ignore files name. Dropping the future
    /// stops it.
    async fn search(&self, query: FileQuery) -> Result<FileHits, EnvironmentError> {
        let _ = query;
        Err(io::Error::new(io::ErrorKind::Unsupported, "this environment cannot search; use a command")
            .into())
    }

    /// Makes all of these changes or none, once it has any approval that they need.
    ///
    /// Each starts from the files as they were before the commit. A path is in two of them only if one frees it (a
    /// deletion, or a move away) and the other fills it, so free paths first: two files may swap places.
    ///
    /// If `call` is cancelled before the first write, nothing changes. After that, it runs to its end.
    async fn commit(&self, call: &ToolInvocation, changes: Vec<FileChange>) -> Result<(), EnvironmentError>;

    /// [`Self::commit`], in which each file of a [`FileChange::Restore`] appears with the `attributes` under its path.
    /// Those that may not be set are left out, and fail nothing. Implement it together with [`Self::attributes`].
    async fn commit_restoring(
        &self,
        call: &ToolInvocation,
        changes: Vec<FileChange>,
        attributes: BTreeMap<PathBuf, FileAttributes>,
    ) -> Result<(), EnvironmentError> {
        let _ = attributes;
        self.commit(call, changes).await
    }
}

#[async_trait]
impl<E: Environment + ?Sized> Environment for Arc<E> {
    fn info(&self) -> EnvironmentInfo {
        (**self).info()
    }

    fn cwd(&self) -> &Path {
        (**self).cwd()
    }

    fn telemetry_tags(&self) -> Vec<(&'static str, String)> {
        (**self).telemetry_tags()
    }

    fn secrets(&self) -> Vec<String> {
        (**self).secrets()
    }

    fn guard_host_paths(&self, paths: Vec<HostPath>) {
        (**self).guard_host_paths(paths);
    }

    async fn ready(&self) -> Result<(), EnvironmentError> {
        (**self).ready().await
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        (**self).resolve(path)
    }

    fn settle(&self, command: ShellCommand) -> ShellCommand {
        (**self).settle(command)
    }

    async fn judge(&self, call: &ToolInvocation, action: Action<'_>) -> Verdict {
        (**self).judge(call, action).await
    }

    async fn spawn(
        &self,
        call: &ToolInvocation,
        command: ShellCommand,
    ) -> Result<Box<dyn Process>, EnvironmentError> {
        (**self).spawn(call, command).await
    }

    async fn metadata(&self, path: &Path) -> Result<Option<FileMetadata>, EnvironmentError> {
        (**self).metadata(path).await
    }

    async fn attributes(&self, path: &Path) -> Result<Option<FileAttributes>, EnvironmentError> {
        (**self).attributes(path).await
    }

    async fn read(&self, path: &Path, max_bytes: u64) -> Result<Vec<u8>, EnvironmentError> {
        (**self).read(path, max_bytes).await
    }

    async fn look_alikes(&self, path: &Path) -> Result<Vec<PathBuf>, EnvironmentError> {
        (**self).look_alikes(path).await
    }

    async fn search(&self, query: FileQuery) -> Result<FileHits, EnvironmentError> {
        (**self).search(query).await
    }

    async fn commit(&self, call: &ToolInvocation, changes: Vec<FileChange>) -> Result<(), EnvironmentError> {
        (**self).commit(call, changes).await
    }

    async fn commit_restoring(
        &self,
        call: &ToolInvocation,
        changes: Vec<FileChange>,
        attributes: BTreeMap<PathBuf, FileAttributes>,
    ) -> Result<(), EnvironmentError> {
        (**self).commit_restoring(call, changes, attributes).await
    }
}

/// Why an environment did not do what it was asked. A model reads the text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnvironmentError {
    /// The policy or the user said no, and nothing was done.
    #[error("{0}")]
    Refused(String),
    /// It was tried, and failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}
