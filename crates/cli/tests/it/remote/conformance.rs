//! The one suite, on both environments and on broken ones.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use toolyard::approvals::Verdict;
use toolyard::environments::{FileChange, FileHits, FileQuery, ShellCommand};
use toolyard::sandbox::LocalEnvironment;
use toolyard::{
    Action, Environment, EnvironmentError, EnvironmentInfo, FileMetadata, Process, ToolInvocation,
    async_trait,
};
use toolyard_testkit::check_environment;

use super::{Far, agent, in_call};
use crate::support::Yard;

fn local(yard: &Yard) -> LocalEnvironment {
    LocalEnvironment::new(yard.work()).unwrap().journal_dir(yard.home())
}

#[tokio::test]
async fn the_local_environment_conforms() {
    let yard = Yard::new();
    check_environment(local(&yard)).await.unwrap();
    assert_eq!(fs::read_dir(yard.work()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_remote_environment_conforms_over_one_link() {
    for config in ["", "approval_policy = 'untrusted'"] {
        let far = Far::new(config);
        check_environment(far.builder().build().unwrap()).await.unwrap();
        assert_eq!(far.links().len(), 1);
    }
}

/// It reads past the limit, overlooks globs, commits one change at a time, restores no mode, drops standard error, and
/// runs what it says needs approval.
struct Careless(LocalEnvironment);

#[async_trait]
impl Environment for Careless {
    fn info(&self) -> EnvironmentInfo {
        self.0.info()
    }

    fn cwd(&self) -> &Path {
        self.0.cwd()
    }

    async fn judge(&self, call: &ToolInvocation, action: Action<'_>) -> Verdict {
        self.0.judge(call, action).await
    }

    async fn spawn(
        &self,
        call: &ToolInvocation,
        asked: ShellCommand,
    ) -> Result<Box<dyn Process>, EnvironmentError> {
        let mut command = ShellCommand::new(format!("exec 2>/dev/null; {}", asked.script), asked.workdir);
        command.tty = asked.tty;
        self.0.spawn(call, command).await
    }

    async fn metadata(&self, path: &Path) -> Result<Option<FileMetadata>, EnvironmentError> {
        self.0.metadata(path).await
    }

    async fn read(&self, path: &Path, _max_bytes: u64) -> Result<Vec<u8>, EnvironmentError> {
        self.0.read(path, u64::MAX).await
    }

    async fn search(&self, mut query: FileQuery) -> Result<FileHits, EnvironmentError> {
        query.glob = None;
        self.0.search(query).await
    }

    async fn commit(&self, call: &ToolInvocation, changes: Vec<FileChange>) -> Result<(), EnvironmentError> {
        for change in changes {
            let change = match change {
                FileChange::Restore { path, new, .. } => FileChange::Create { path, new },
                other => other,
            };
            self.0.commit(call, vec![change]).await?;
        }
        Ok(())
    }
}

#[tokio::test]
async fn the_suite_finds_each_fault_of_a_broken_environment() {
    let yard = Yard::new();
    let error = check_environment(Careless(local(&yard))).await.unwrap_err();
    assert_eq!(
        error.failed_checks(),
        ["read-limit", "changes", "all-or-none", "restore", "prune", "search", "output", "refused-command"],
        "{error}"
    );

    let absent = toolyard::remote::RemoteEnvironment::builder("box", ["false"]).build().unwrap();
    assert_eq!(check_environment(absent).await.unwrap_err().failed_checks(), ["start"]);
}

#[tokio::test]
async fn a_large_file_with_a_name_that_is_not_utf_8_goes_both_ways() {
    let far = Far::new("");
    let (remote, path) = (far.builder().build().unwrap(), far.0.work().join(OsStr::from_bytes(b"\xff.png")));
    let content = (0..=250).collect::<Vec<u8>>().repeat((50 << 20) / 251);
    let change = FileChange::Create { path: path.clone(), new: content.clone() };
    let writer = remote.clone();
    let written = in_call(agent(&remote), move |call| {
        let (writer, change) = (writer.clone(), change.clone());
        async move { format!("{:?}", writer.commit(&call, vec![change]).await) }
    });
    assert_eq!(written.await, "Ok(())");
    assert!(fs::read(&path).unwrap() == content);
    assert!(remote.read(&path, 50 << 20).await.unwrap() == content);
}
