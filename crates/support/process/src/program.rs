use std::collections::BTreeMap;
use std::ffi::OsString;
#[cfg(unix)]
use std::io;
use std::path::{Path, PathBuf};

#[cfg(unix)]
use rustix::process::{Rlimit, getrlimit};

use crate::Resource;
use crate::variables::{is_the_hosts, same_variable};

/// What to run. It leads a session of its own, with default signal actions and only its three standard descriptors.
#[derive(Clone)]
#[non_exhaustive]
pub struct Program {
    /// A path, or a name to look for in the absolute folders of its own `PATH`.
    pub name: OsString,
    /// Its arguments, without its name.
    pub args: Vec<OsString>,
    /// All its variables. By default the host's, without its trace context and its collector's headers.
    pub env: BTreeMap<OsString, OsString>,
    /// Where it starts. By default where the host is.
    pub cwd: Option<PathBuf>,
    /// Whether its standard input is a terminal that it should control.
    pub terminal: bool,
    /// Limits that it cannot raise.
    pub limits: Vec<(Resource, u64)>,
}

impl Program {
    /// A program with no arguments.
    pub fn new(name: impl Into<OsString>) -> Self {
        let (args, env, limits) = Default::default();
        Self { name: name.into(), args, env, cwd: None, terminal: false, limits }
            .envs(std::env::vars_os().filter(|(name, value)| !is_the_hosts(name, value)))
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets variables.
    #[must_use]
    pub fn envs(
        mut self,
        pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        for (name, value) in pairs {
            let name = name.into();
            if cfg!(windows) {
                self.env.retain(|other, _| !same_variable(other, &name));
            }
            // Windows spells it `Path`.
            self.env.insert(if same_variable(&name, "PATH") { "PATH".into() } else { name }, value.into());
        }
        self
    }

    /// Keeps only some of the folders in its `PATH`. A relative one never stays: it would be the working folder's.
    pub fn retain_path(&mut self, keep: impl Fn(&Path) -> bool) {
        let kept = self.path().filter(|folder| keep(folder)).collect::<Vec<_>>();
        // An empty `PATH` also stands for the working folder.
        let joined = std::env::join_paths(kept).ok().filter(|joined| !joined.is_empty());
        self.env.insert("PATH".into(), joined.unwrap_or_else(|| DEFAULT_PATH.into()));
        #[cfg(windows)]
        self.env.insert("NoDefaultCurrentDirectoryInExePath".into(), "1".into());
    }

    pub(crate) fn path(&self) -> impl Iterator<Item = PathBuf> {
        let path =
            self.env.get(std::ffi::OsStr::new("PATH")).map_or(DEFAULT_PATH.as_ref(), OsString::as_os_str);
        std::env::split_paths(path).filter(|folder| folder.is_absolute())
    }

    #[cfg(unix)]
    pub(crate) fn locate(&self) -> io::Result<PathBuf> {
        if self.name.as_encoded_bytes().contains(&b'/') {
            return Ok(self.name.clone().into());
        }
        let runs =
            |path: &PathBuf| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
        self.path().map(|folder| folder.join(&self.name)).find(runs).ok_or(rustix::io::Errno::NOENT.into())
    }

    #[cfg(unix)]
    pub(crate) fn rlimits(&self) -> Vec<(Resource, Rlimit)> {
        let own = self.limits.iter().map(|&(resource, limit)| {
            let limit = Some(limit.min(getrlimit(resource).maximum.unwrap_or(u64::MAX)));
            (resource, Rlimit { current: limit, maximum: limit })
        });
        crate::open_files::limit_for_children()
            .map(|limit| (Resource::Nofile, limit))
            .into_iter()
            .chain(own)
            .collect()
    }
}

const DEFAULT_PATH: &str =
    if cfg!(windows) { r"C:\Windows\System32" } else { "/usr/local/bin:/usr/bin:/bin" };
