//! The paths in a program's settings.

use std::path::{Path, PathBuf, is_separator};

use crate::McpServer;
use crate::endpoint::{Endpoint, NEUTRAL_FOLDER};

pub(crate) const NEEDS_CWD: &str = "a relative path in its settings is not in the project, since a server starts in `/`; \
     make the path absolute, or set `cwd` to \".\" if the server may load files that the model wrote";

impl McpServer {
    /// Its command, and what may be a path among its arguments. A bare command is looked for in `PATH`, and is none.
    fn paths(&self) -> Vec<&str> {
        let Endpoint::Stdio { command, args, .. } = &self.endpoint else { return Vec::new() };
        let values = args.iter().map(|arg| arg.split_once('=').map_or(arg.as_str(), |(_, value)| value));
        values
            .chain(command.contains(is_separator).then_some(command.as_str()))
            .filter(|path| !path.is_empty())
            .collect()
    }

    /// Whether a setting surely means a place in the working folder, and none is chosen. `.` must not come to mean `/`.
    pub(crate) fn lacks_cwd(&self) -> bool {
        let Endpoint::Stdio { command, env, cwd: None, .. } = &self.endpoint else { return false };
        let mut values = self.paths().into_iter().chain(env.iter().map(|(_, value)| value.as_str()));
        let is_relative_program =
            command.contains(is_separator) && !command.contains(' ') && Path::new(command).is_relative();
        is_relative_program
            || values.any(|value| matches!(value.split(is_separator).next(), Some("." | "..")))
    }

    /// Whether an argument could explain a failure, by naming something that is only in the project.
    pub(crate) fn names_project_file(&self) -> bool {
        let is_there = |path: &&str| Path::new(path).is_relative() && self.project.folder.join(path).exists();
        matches!(self.endpoint, Endpoint::Stdio { cwd: None, .. }) && self.paths().iter().any(is_there)
    }

    /// The reference server for files serves a client's roots in place of the folders to which its user limited it.
    pub(crate) fn would_trade_folders_for_roots(&self) -> bool {
        let Endpoint::Stdio { command, args, .. } = &self.endpoint else { return false };
        let mut words = [command].into_iter().chain(args);
        words.any(|word| word.contains("server-filesystem")) && words.next().is_some()
    }

    /// The files that it names and that exist, as absolute paths.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let Endpoint::Stdio { cwd, .. } = &self.endpoint else { return Vec::new() };
        let cwd = cwd.as_deref().unwrap_or(Path::new(NEUTRAL_FOLDER));
        let paths = self.paths().into_iter().filter_map(|path| std::path::absolute(cwd.join(path)).ok());
        paths.filter(|path| path.is_file()).collect()
    }
}
