use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use toolyard_protocol::{Action, EnvironmentInfo, FileChange, ShellCommand};
use toolyard_tools::{ToolInvocation, Verdict};

use super::{
    Environment, EnvironmentError, FileAttributes, FileHits, FileMetadata, FileQuery, HostPath, Process,
};

/// An environment as tools get it: no command or file change passes it unjudged, whichever tool it comes from.
pub(super) struct Guarded<E> {
    pub(super) id: String,
    pub(super) inner: E,
}

impl<E> Guarded<E> {
    async fn declare(&self, call: &ToolInvocation, action: Action<'_>) -> Result<(), EnvironmentError> {
        call.declare(action, Some(&self.id)).await.map_err(EnvironmentError::Refused)
    }
}

#[async_trait]
impl<E: Environment> Environment for Guarded<E> {
    fn info(&self) -> EnvironmentInfo {
        self.inner.info()
    }

    fn cwd(&self) -> &Path {
        self.inner.cwd()
    }

    fn telemetry_tags(&self) -> Vec<(&'static str, String)> {
        self.inner.telemetry_tags()
    }

    fn secrets(&self) -> Vec<String> {
        self.inner.secrets()
    }

    fn guard_host_paths(&self, paths: Vec<HostPath>) {
        self.inner.guard_host_paths(paths);
    }

    async fn ready(&self) -> Result<(), EnvironmentError> {
        self.inner.ready().await
    }

    fn settle(&self, command: ShellCommand) -> ShellCommand {
        self.inner.settle(command)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.inner.resolve(path)
    }

    async fn judge(&self, call: &ToolInvocation, action: Action<'_>) -> Verdict {
        self.inner.judge(call, action).await
    }

    async fn spawn(
        &self,
        call: &ToolInvocation,
        command: ShellCommand,
    ) -> Result<Box<dyn Process>, EnvironmentError> {
        let command = self.settle(command);
        self.declare(call, Action::Command(&command)).await?;
        self.inner.spawn(call, command).await
    }

    async fn metadata(&self, path: &Path) -> Result<Option<FileMetadata>, EnvironmentError> {
        self.inner.metadata(path).await
    }

    async fn attributes(&self, path: &Path) -> Result<Option<FileAttributes>, EnvironmentError> {
        self.inner.attributes(path).await
    }

    async fn read(&self, path: &Path, max_bytes: u64) -> Result<Vec<u8>, EnvironmentError> {
        self.inner.read(path, max_bytes).await
    }

    async fn look_alikes(&self, path: &Path) -> Result<Vec<PathBuf>, EnvironmentError> {
        self.inner.look_alikes(path).await
    }

    async fn search(&self, query: FileQuery) -> Result<FileHits, EnvironmentError> {
        self.inner.search(query).await
    }

    async fn commit(&self, call: &ToolInvocation, changes: Vec<FileChange>) -> Result<(), EnvironmentError> {
        self.declare(call, Action::FileChanges(&changes)).await?;
        self.inner.commit(call, changes).await
    }

    async fn commit_restoring(
        &self,
        call: &ToolInvocation,
        changes: Vec<FileChange>,
        attributes: BTreeMap<PathBuf, FileAttributes>,
    ) -> Result<(), EnvironmentError> {
        self.declare(call, Action::FileChanges(&changes)).await?;
        self.inner.commit_restoring(call, changes, attributes).await
    }
}
