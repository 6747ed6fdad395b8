use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf, is_separator};
use std::time::Duration;

use super::environment::RemoteEnvironment;
use super::far::FarSide;
use super::launch::Launch;
use crate::allowance::Allowance;

/// Why a [`RemoteEnvironment`] cannot be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RemoteError {
    /// A model could not write the id in a call or a patch.
    #[error("an environment's id must have 1 to 64 letters, digits, `_`, `-` or `.`")]
    InvalidId,
    /// The command names no program.
    #[error(r#"the command is empty; give a program and its arguments, as in ["ssh", "HOST", "toolyard", "environment"]"#)]
    EmptyCommand,
    /// The program's path is relative, though it does not start in the host's folder.
    #[error("the command's program has a relative path; give its name alone, or its full path")]
    RelativeProgram,
}

/// Describes a [`RemoteEnvironment`].
#[must_use]
pub struct RemoteBuilder {
    id: String,
    allowance: Allowance,
    launch: Launch,
}

impl RemoteEnvironment {
    /// An environment that a model picks by `id`, and to which `command` leads: a program and its arguments.
    ///
    /// The program starts in `/`, with no terminal, and without the variables that
    /// [look secret](toolyard_extension_api::looks_secret).
    pub fn builder(
        id: impl Into<String>,
        command: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> RemoteBuilder {
        let launch = Launch {
            command: command.into_iter().map(Into::into).collect(),
            withheld: Vec::new(),
            passed: Vec::new(),
            project: Vec::new(),
            connect_timeout: Duration::from_secs(30),
            silence_timeout: Duration::from_secs(20),
        };
        RemoteBuilder { id: id.into(), allowance: Allowance::default(), launch }
    }
}

impl RemoteBuilder {
    /// Sets the most that the host allows there. The far side may allow less.
    pub fn allowance(mut self, allowance: Allowance) -> Self {
        self.allowance = allowance;
        self
    }

    /// Keeps these variables from the program too.
    pub fn withhold_variables(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.launch.withheld.extend(names.into_iter().map(Into::into));
        self
    }

    /// Gives the program these variables although they are secret, such as the credentials of a cluster.
    pub fn pass_variables(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.launch.passed.extend(names.into_iter().map(Into::into));
        self
    }

    /// Names the folder of this machine in which a model may write. What leads there is left out of the program's `PATH`.
    ///
    /// Call it for each folder that the model can write in.
    pub fn project(mut self, folder: impl Into<PathBuf>) -> Self {
        self.launch.project.push(folder.into());
        self
    }

    /// Sets how long the far side has to greet. The default is 30 s.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.launch.connect_timeout = timeout;
        self
    }

    /// Sets how long either side may miss the other's heartbeats before it gives the link up. The default is 20 s.
    pub fn silence_timeout(mut self, timeout: Duration) -> Self {
        self.launch.silence_timeout = timeout;
        self
    }

    /// Makes the environment. Nothing is started yet.
    pub fn build(self) -> Result<RemoteEnvironment, RemoteError> {
        let is_plain = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        if !(1..=64).contains(&self.id.chars().count()) || !self.id.chars().all(is_plain) {
            return Err(RemoteError::InvalidId);
        }
        let program = self.launch.command.first().map(|name| name.to_string_lossy()).unwrap_or_default();
        if program.trim().is_empty() {
            return Err(RemoteError::EmptyCommand);
        }
        // One with a space is a whole command line, which its start explains.
        if program.contains(is_separator) && !Path::new(&*program).has_root() && !program.contains(' ') {
            return Err(RemoteError::RelativeProgram);
        }
        let far = FarSide::new(self.id, self.launch.command.clone(), self.allowance);
        Ok(RemoteEnvironment::new(self.launch, far))
    }
}

impl fmt::Debug for RemoteBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteBuilder").field("id", &self.id).finish_non_exhaustive()
    }
}
