//! The extension and its settings.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{ApprovalPolicy, Extension, Extensions, HostPath, ToolName};

use crate::config::{Config, HooksError};
use crate::files;
use crate::hook::CommandHook;
use crate::inspect::{HookStatus, inspect};
use crate::moment::MomentHook;
use crate::point::Point;
use crate::settings::Settings;
use crate::view::Round;

/// Shell commands that run around tool calls and at the moments of a thread, on the host and outside any sandbox.
///
/// Put all of an agent's commands in one value, and add it after any other hook that rewrites input: a command is
/// asked again only after a rewrite by one of its own set.
#[derive(Clone)]
pub struct CommandHooks {
    config: Config,
    settings: Settings,
}

impl CommandHooks {
    /// No hooks yet.
    pub fn new() -> Self {
        let approval = ApprovalPolicy::default();
        let settings = Settings { withheld: Vec::new(), max_output_bytes: 16 << 20, approval };
        Self { config: Config::default(), settings }
    }

    /// Adds the hooks of a `hooks.json`.
    pub fn file(mut self, path: impl AsRef<Path>) -> Result<Self, HooksError> {
        self.config.add_file(path.as_ref())?;
        Ok(self)
    }

    /// Adds hooks in the form that `hooks.json` has under `hooks`. Errors and warnings call their source `origin`.
    pub fn events(mut self, events: &Value, origin: &str) -> Result<Self, HooksError> {
        self.config.add_tree(events, origin)?;
        Ok(self)
    }

    /// Keeps these environment variables from hooks, whatever their commands say.
    ///
    /// Others that [look secret](toolyard_extension_api::looks_secret) reach only a hook whose command names them.
    #[must_use]
    pub fn withhold_variables(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.withheld.extend(names.into_iter().map(Into::into));
        self
    }

    /// How much a run may write to each of stdout and stderr before it counts as broken. The default is 16 MiB.
    #[must_use]
    pub fn max_output_bytes(mut self, bytes: usize) -> Self {
        self.settings.max_output_bytes = bytes;
        self
    }

    /// The host's policy, which hooks read as `permission_mode`, unless a thread has its own in its data.
    #[must_use]
    pub fn approval_policy(mut self, policy: ApprovalPolicy) -> Self {
        self.settings.approval = policy;
        self
    }

    /// A line for each event, hook or key that was read and has no effect. Show them to the user.
    pub fn warnings(&self) -> &[String] {
        &self.config.warnings
    }

    /// Whether any matcher names more than commands and patches, so that [`Self::check`] could fault it.
    pub fn names_tools(&self) -> bool {
        self.config
            .handlers
            .iter()
            .any(|handler| handler.point.is_about_tools() && handler.matcher.names_other_tools())
    }

    /// Checks the matchers against all the tools that a host may have. `namespace.*` stands for those yet to be listed.
    ///
    /// It fails on a matcher that narrowly misses one, and gives a warning for each other that matches none.
    pub fn check(&self, tools: &[ToolName]) -> Result<Vec<String>, HooksError> {
        self.config.check(tools)
    }

    /// Lists the hooks, each with whether its command could start in `project`. It runs none of them.
    ///
    /// The shell reads each command, and looks for its first program and for that one's script.
    pub async fn inspect(&self, project: &Path) -> Vec<HookStatus> {
        let mut all = Vec::new();
        for handler in &self.config.handlers {
            all.push(inspect(handler, project, &self.settings).await);
        }
        all
    }

    /// The existing files that the commands name, for hooks that run in `project`. The model cannot change them.
    pub fn files(&self, project: &Path) -> Vec<PathBuf> {
        let named = self.config.handlers.iter().flat_map(|handler| files::named(&handler.command, project));
        named.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

impl Default for CommandHooks {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CommandHooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels: Vec<_> = self.config.handlers.iter().map(|handler| &handler.label).collect();
        f.debug_struct("CommandHooks").field("hooks", &labels).field("settings", &self.settings).finish()
    }
}

impl Extension for CommandHooks {
    fn install(self, extensions: &mut Extensions) {
        let hooks = self.clone();
        extensions
            .host_paths(move |project| hooks.files(project).into_iter().map(HostPath::protected).collect());
        let settings = Arc::new(self.settings);
        let mut rechecks = Vec::new();
        for (index, handler) in self.config.handlers.into_iter().enumerate() {
            if !handler.point.is_about_tools() {
                extensions.thread_hook(MomentHook { handler, settings: Arc::clone(&settings) });
                continue;
            }
            let hook = CommandHook { handler, settings: Arc::clone(&settings), index, round: Round::First };
            if hook.handler.point == Point::Pre {
                rechecks.push(CommandHook { round: Round::Recheck, ..hook.clone() });
            }
            extensions.hook(hook);
        }
        for hook in rechecks {
            extensions.hook(hook);
        }
    }
}
