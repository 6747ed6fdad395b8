//! `[environments.NAME]`: other machines, and what the model is told of them.
//!
//! # Keys
//!
//! - `environments.NAME.command` (list; required): Starts `toolyard environment` there.
//! - `environments.NAME.env_vars` (list): Your own variables to pass to that command.
//! - `environments.NAME.connect_timeout_ms` (integer; 30000): Time to connect.
//! - `environments.NAME.silence_timeout_ms` (integer; 20000): Silence after which the link counts as lost.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use toolyard::remote::{Allowance, RemoteBuilder, RemoteEnvironment, RemoteError};
use toolyard::tools::preview;
use toolyard::{Environment, SandboxMode};
use toolyard_base::lock;

use crate::config::Warn;
use crate::error::ConfigError;
use crate::keys::{Keys, set};
use crate::limits::millis;

const TABLE: &str = "environments";
const LOCAL: &str = "local";
/// How long a thread's start waits for a link. One that is slower goes on connecting, and a call waits for it.
const STARTUP_WAIT: Duration = Duration::from_secs(5);

/// An unknown key is an error, since it may be meant as a restriction.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `command`")]
struct Link {
    command: Vec<String>,
    #[serde(default)]
    env_vars: Vec<String>,
    connect_timeout_ms: Option<NonZeroU64>,
    silence_timeout_ms: Option<NonZeroU64>,
}

impl Link {
    fn builder(&self, id: &str) -> RemoteBuilder {
        let mut builder = RemoteEnvironment::builder(id, &self.command).pass_variables(&self.env_vars);
        builder = set(builder, self.connect_timeout_ms.map(millis), RemoteBuilder::connect_timeout);
        set(builder, self.silence_timeout_ms.map(millis), RemoteBuilder::silence_timeout)
    }
}

/// Threads that are allowed the same share their links.
type Made = Vec<(Allowance, Vec<RemoteEnvironment>)>;

#[derive(Clone)]
pub(crate) struct Remotes {
    links: BTreeMap<String, Link>,
    project: Vec<PathBuf>,
    /// A machine that is down holds up only the first thread.
    has_waited: Arc<AtomicBool>,
    made: Arc<Mutex<Made>>,
    warn: Warn,
}

impl Remotes {
    /// `project` is the folders that the model can write in.
    pub(crate) fn take(keys: &mut Keys, project: Vec<PathBuf>) -> Result<Self, ConfigError> {
        let links: BTreeMap<String, Link> = keys.take(TABLE)?.unwrap_or_default();
        for (id, link) in &links {
            if id == LOCAL {
                return Err(keys.invalid(&[TABLE, id], "`local` is this machine; choose another name"));
            }
            link.builder(id).build().map_err(|error| match error {
                RemoteError::InvalidId => keys.invalid(&[TABLE, id], &error.to_string()),
                _ => keys.invalid(&[TABLE, id, "command"], &error.to_string()),
            })?;
        }
        Ok(Self { links, project, has_waited: Arc::default(), made: Arc::default(), warn: keys.warn.clone() })
    }

    /// The files that the commands name. They run unconfined, so the model must not change these.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        let words = self.links.values().flat_map(|link| &link.command);
        let paths =
            words.flat_map(|word| [Some(&**word), word.split_once('=').map(|(_, value)| value)]).flatten();
        paths.map(Path::new).filter(|path| path.is_absolute() && path.is_file())
    }

    /// The environments of a thread with this allowance. Their programs do not see the `withheld` variables.
    pub(crate) fn under(&self, allowance: Allowance, withheld: &[String]) -> Vec<RemoteEnvironment> {
        let mut made = lock(&self.made);
        if let Some((_, remotes)) = made.iter().find(|(other, _)| *other == allowance) {
            return remotes.clone();
        }
        let build = |(id, link): (&String, &Link)| {
            let builder = link.builder(id).allowance(allowance.clone());
            // `take` has refused those that do not build.
            self.project
                .iter()
                .fold(builder.withhold_variables(withheld), RemoteBuilder::project)
                .build()
                .ok()
        };
        let remotes: Vec<_> = self.links.iter().filter_map(build).collect();
        made.push((allowance, remotes.clone()));
        remotes
    }

    pub(crate) async fn close(&self) {
        let made = lock(&self.made).clone();
        futures::future::join_all(made.iter().flat_map(|(_, remotes)| remotes).map(RemoteEnvironment::close))
            .await;
    }
}

/// Connects, and gives what follows the note on the local environment. The user is warned of a link that fails.
pub(crate) async fn describe(all: &Remotes, remotes: &[RemoteEnvironment]) -> String {
    if remotes.is_empty() {
        return String::new();
    }
    let wait = if all.has_waited.load(Ordering::Relaxed) { Duration::ZERO } else { STARTUP_WAIT };
    let attempts = remotes.iter().map(|remote| tokio::time::timeout(wait, remote.ready()));
    for attempt in futures::future::join_all(attempts).await {
        match attempt {
            Ok(Err(error)) => (all.warn)(&error.to_string()),
            Err(_) => all.has_waited.store(true, Ordering::Relaxed),
            Ok(Ok(())) => {}
        }
    }
    let others: String = remotes.iter().map(describe_one).collect();
    format!("\nThat is the environment `{LOCAL}`, the default. Name another by its id to act there.{others}")
}

/// In the host's words alone, since the model takes this text for the developer's.
fn describe_one(remote: &RemoteEnvironment) -> String {
    let info = remote.info();
    let start = format!("\nThe environment `{}` is another machine", info.id);
    let Some(allowance) = remote.allowance() else {
        return format!("{start}, which has not answered yet. A call tries to reach it.");
    };
    let network = if allowance.network { "with" } else { "without" };
    let sandbox = match allowance.sandbox_mode {
        SandboxMode::DangerFullAccess => "It has no sandbox.".into(),
        SandboxMode::WorkspaceWrite => {
            format!("Its sandbox lets you write in that folder, {network} the open network.")
        }
        _ => "Its sandbox is read-only.".into(),
    };
    let approval = match (info.untrusted, info.never_asks) {
        (true, true) => " Patches and most commands are refused.",
        (true, false) => " Patches and most commands need the user's approval.",
        _ if info.unconfined => "",
        (false, true) => " Requests for more access are refused.",
        (false, false) => " More access needs the user's approval.",
    };
    let cwd = preview(&remote.cwd().to_string_lossy());
    format!("{start}, with the working folder {cwd:?}. {sandbox}{approval}")
}
