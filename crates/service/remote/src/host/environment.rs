use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use toolyard_base::lock;
use toolyard_extension_api::{
    Action, Effect, Environment, EnvironmentError, EnvironmentInfo, Extension, Extensions, FileAttributes,
    FileChange, FileHits, FileMetadata, FileQuery, Process, ShellCommand, ToolInvocation, Verdict,
    async_trait, json,
};

use super::connection::Connection;
use super::exchange::Exchange;
use super::far::FarSide;
use super::launch::Launch;
use super::process::RemoteProcess;
use crate::allowance::Allowance;
use crate::link::Message;
use crate::wire::{MAX_CONTENT_BYTES, Query, Report, Request, WirePath, paths};

/// An environment on another machine. Clones share its link.
///
/// It connects at its first use, and again at the first use after the link is lost. Nothing is ever sent twice.
/// Until it has connected once, its [working folder](Environment::cwd) is `.`. To connect early, await
/// [`Environment::ready`].
///
/// A tool should get it by `Environments::reach`, which waits for the link. Its program has no folder of the
/// project in its `PATH`, and a file that the command names by its full path is read-only to the model.
///
/// A standing approval is kept in the host's thread, and covers only the environment that asked, while its command
/// and folder stay the same. The host's keys reach neither the program nor far commands. The far side sends the
/// values of its secret variables to the host, which masks them.
///
/// # When the link fails
///
/// A thread's start waits up to 5 s for each link, until one has been slower than that, and warns of one that
/// fails. Threads with the same settings share a link.
///
/// | Event | Result |
/// |---|---|
/// | It cannot connect | The call fails with the program's exit code and last lines. A login's banner is skipped |
/// | It dies, falls silent or carries stray bytes | The calls in flight fail, and both sides end its commands. The next call connects again, with a new private `/tmp` |
/// | It dies during a patch | The model reads that the changes may or may not have been applied. They are all or none, and are never sent again |
/// | It comes back in another folder, or with another version of the protocol | It is refused |
///
/// A host that is suspended for longer than `silence_timeout_ms` loses its links too. A far side that is frozen
/// ends its commands when it wakes.
///
/// One link carries 1,024 commands and requests at once, and a read or a commit of up to 256 MiB. Each command has
/// at most 512 KiB of unread output on its way, so one that floods holds up no other.
#[derive(Clone)]
pub struct RemoteEnvironment {
    launch: Arc<Launch>,
    far: Arc<FarSide>,
    connection: Arc<Mutex<Option<Arc<Connection>>>>,
}

impl RemoteEnvironment {
    pub(super) fn new(launch: Launch, far: FarSide) -> Self {
        Self { launch: Arc::new(launch), far: Arc::new(far), connection: Arc::default() }
    }

    /// What both sides allow, once it has connected.
    pub fn allowance(&self) -> Option<Allowance> {
        self.far.allowance()
    }

    /// Ends the link and its commands, and gives the far side a moment to clean up, as dropping it does not.
    pub async fn close(&self) {
        let connection = lock(&self.connection).take();
        if let Some(connection) = connection {
            connection.close().await;
        }
    }

    fn connection(&self) -> Arc<Connection> {
        let mut current = lock(&self.connection);
        current.take_if(|connection| !connection.is_alive());
        let start = || Arc::new(Connection::start(Arc::clone(&self.launch), Arc::clone(&self.far)));
        Arc::clone(current.get_or_insert_with(start))
    }

    /// A request with one answer, which `pick` must know.
    async fn query<T>(
        &self,
        request: Request,
        max_bytes: usize,
        pick: fn(Message<Report>) -> Option<T>,
    ) -> Result<T, EnvironmentError> {
        let mut exchange = Exchange::begin(self.connection(), &request, &[]).await?;
        let Some(answer) = pick(exchange.next(max_bytes).await??) else {
            return Err(exchange.unexpected().await.into());
        };
        Ok(answer)
    }

    async fn verdict(&self, call: &ToolInvocation, action: Action<'_>) -> Result<Verdict, EnvironmentError> {
        let mut exchange = Exchange::about(self.connection(), Request::Judge, call, action).await?;
        let Message::Json(Report::Judged { ruling, leads }) = exchange.next(0).await?? else {
            return Err(exchange.unexpected().await.into());
        };
        if matches!(action, Action::Permissions { .. }) && paths(action).iter().any(|path| !path.has_root()) {
            return Ok(Verdict::Deny(format!(
                "nothing was granted, since the working folder of `{}` was not yet known. Call again.",
                self.far.id
            )));
        }
        self.far.note_leads(action, leads);
        Ok(ruling.into_verdict(&self.far.id, &self.far.place()))
    }

    /// Sends a command or changes to be carried out. If it fails, nothing was.
    async fn begin(
        &self,
        call: &ToolInvocation,
        effect: Effect,
        attributes: BTreeMap<PathBuf, FileAttributes>,
    ) -> Result<Exchange, EnvironmentError> {
        let attributes: Vec<_> =
            attributes.into_iter().map(|(path, like)| (WirePath::of(path), like)).collect();
        let request = |caller, deed| Request::Do(caller, deed, attributes);
        let sent = Exchange::about(self.connection(), request, call, effect.as_action());
        let cancelled = || EnvironmentError::Refused("the call was cancelled, and nothing was done.".into());
        let mut exchange = call.cancellation().run_until_cancelled(sent).await.ok_or_else(cancelled)??;
        exchange.on_behalf_of(call, effect);
        Ok(exchange)
    }
}

/// For a request that was sent, and whose answer never came.
fn in_doubt(error: &io::Error, advice: &str) -> io::Error {
    io::Error::new(error.kind(), format!("{error}. {advice}"))
}

#[async_trait]
impl Environment for RemoteEnvironment {
    fn info(&self) -> EnvironmentInfo {
        self.far.info()
    }

    fn cwd(&self) -> &Path {
        self.far.cwd()
    }

    fn telemetry_tags(&self) -> Vec<(&'static str, String)> {
        let Some(both) = self.allowance() else { return Vec::new() };
        let tags = [("sandbox", json!(both.sandbox_mode)), ("approval_policy", json!(both.approval_policy))];
        tags.map(|(key, name)| (key, name.as_str().unwrap_or_default().to_owned())).into()
    }

    fn secrets(&self) -> Vec<String> {
        [self.far.secrets(), self.launch.passed_secrets()].concat()
    }

    async fn ready(&self) -> Result<(), EnvironmentError> {
        self.connection().link().await?;
        Ok(())
    }

    fn settle(&self, command: ShellCommand) -> ShellCommand {
        self.far.settle(command)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.far.resolve(path)
    }

    async fn judge(&self, call: &ToolInvocation, action: Action<'_>) -> Verdict {
        if action == Action::ToolCall {
            return Verdict::Allow;
        }
        self.verdict(call, action).await.unwrap_or_else(|error| Verdict::Deny(error.to_string()))
    }

    async fn spawn(
        &self,
        call: &ToolInvocation,
        command: ShellCommand,
    ) -> Result<Box<dyn Process>, EnvironmentError> {
        let mut exchange = self.begin(call, Effect::Command(command), BTreeMap::new()).await?;
        exchange
            .done()
            .await
            .map_err(|error| in_doubt(&error, "The command may or may not have started."))??;
        Ok(Box::new(RemoteProcess::new(exchange)))
    }

    async fn metadata(&self, path: &Path) -> Result<Option<FileMetadata>, EnvironmentError> {
        let pick = |answer| match answer {
            Message::Json(Report::Metadata(found)) => Some(found.map(Into::into)),
            _ => None,
        };
        self.query(Request::Metadata(WirePath::of(path)), 0, pick).await
    }

    async fn attributes(&self, path: &Path) -> Result<Option<FileAttributes>, EnvironmentError> {
        let pick = |answer| match answer {
            Message::Json(Report::Attributes(found)) => Some(found),
            _ => None,
        };
        self.query(Request::Attributes(WirePath::of(path)), 0, pick).await
    }

    async fn read(&self, path: &Path, max_bytes: u64) -> Result<Vec<u8>, EnvironmentError> {
        let pick = |answer| match answer {
            Message::Bytes(content) => Some(content),
            Message::Json(_) => None,
        };
        let max_bytes = max_bytes.min(MAX_CONTENT_BYTES as u64);
        self.query(Request::Read { path: WirePath::of(path), max_bytes }, max_bytes as usize, pick).await
    }

    async fn look_alikes(&self, path: &Path) -> Result<Vec<PathBuf>, EnvironmentError> {
        let pick = |answer| match answer {
            Message::Json(Report::Paths(paths)) => Some(paths.into_iter().map(WirePath::into_path).collect()),
            _ => None,
        };
        self.query(Request::LookAlikes(WirePath::of(path)), 0, pick).await
    }

    async fn search(&self, query: FileQuery) -> Result<FileHits, EnvironmentError> {
        let pick = |answer| match answer {
            Message::Json(Report::Found(hits)) => Some(hits.into()),
            _ => None,
        };
        self.query(Request::Search(Query::of(query)), 0, pick).await
    }

    async fn commit(&self, call: &ToolInvocation, changes: Vec<FileChange>) -> Result<(), EnvironmentError> {
        self.commit_restoring(call, changes, BTreeMap::new()).await
    }

    async fn commit_restoring(
        &self,
        call: &ToolInvocation,
        changes: Vec<FileChange>,
        attributes: BTreeMap<PathBuf, FileAttributes>,
    ) -> Result<(), EnvironmentError> {
        let mut exchange = self.begin(call, Effect::FileChanges(changes), attributes).await?;
        let advice = "The changes may or may not have been applied, all or none of them. Read the files before you \
                      send them again.";
        exchange.done().await.map_err(|error| in_doubt(&error, advice))?
    }
}

impl Extension for RemoteEnvironment {
    fn install(self, extensions: &mut Extensions) {
        extensions.environment(self);
    }
}

impl fmt::Debug for RemoteEnvironment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteEnvironment").field("id", &self.far.id).finish_non_exhaustive()
    }
}
