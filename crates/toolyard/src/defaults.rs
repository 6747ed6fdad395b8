//! The default composition. An extension joins it with a field, a setter and a line in `install`.

use toolyard_extension_api::{Extension, Extensions};

#[cfg(feature = "agents")]
use crate::agents::Agents;
#[cfg(feature = "builtins")]
use crate::builtins::Builtins;
#[cfg(feature = "code-mode")]
use crate::code_mode::CodeMode;
#[cfg(feature = "dynamic")]
use crate::dynamic::DynamicTools;
#[cfg(feature = "files")]
use crate::files::Files;
#[cfg(feature = "goal")]
use crate::goal::Goals;
#[cfg(feature = "imagegen")]
use crate::imagegen::ImageGen;
#[cfg(feature = "mcp")]
use crate::mcp::Mcp;
#[cfg(feature = "patch")]
use crate::patch::Patch;
#[cfg(feature = "search")]
use crate::search::Search;
#[cfg(feature = "shell")]
use crate::shell::Shell;
#[cfg(feature = "web")]
use crate::web::Web;

/// The extensions that `toolyard run` uses, as far as their cargo features are on.
///
/// As it comes, it reads no file and writes none. Each setter replaces one extension with one that the host has
/// configured. Which of their tools a model sees is then up to the agent's features.
///
/// It holds no environment. The shell, patch, file and image tools appear once the host adds one, such as
/// `sandbox::LocalEnvironment`.
#[derive(Clone, Debug)]
#[must_use]
#[non_exhaustive]
pub struct Defaults {
    #[cfg(feature = "builtins")]
    builtins: Builtins,
    #[cfg(feature = "goal")]
    goals: Goals,
    #[cfg(feature = "shell")]
    shell: Shell,
    #[cfg(feature = "patch")]
    patch: Patch,
    #[cfg(feature = "search")]
    search: Search,
    #[cfg(feature = "mcp")]
    mcp: Mcp,
    #[cfg(feature = "code-mode")]
    code_mode: CodeMode,
    #[cfg(feature = "agents")]
    agents: Agents,
    #[cfg(feature = "dynamic")]
    dynamic: DynamicTools,
    #[cfg(feature = "web")]
    web: Web,
    #[cfg(feature = "imagegen")]
    imagegen: ImageGen,
}

impl Defaults {
    /// Every extension with its own defaults.
    pub fn new() -> Self {
        Self {
            #[cfg(feature = "builtins")]
            builtins: Builtins::new(),
            #[cfg(feature = "goal")]
            goals: Goals::new(),
            #[cfg(feature = "shell")]
            shell: Shell::new(),
            #[cfg(feature = "patch")]
            patch: Patch::new(),
            #[cfg(feature = "search")]
            search: Search::new(),
            #[cfg(feature = "mcp")]
            mcp: Mcp::default(),
            #[cfg(feature = "code-mode")]
            code_mode: CodeMode::new(),
            #[cfg(feature = "agents")]
            agents: Agents::new(),
            #[cfg(feature = "dynamic")]
            dynamic: DynamicTools::new(),
            #[cfg(feature = "web")]
            web: Web::new(),
            #[cfg(feature = "imagegen")]
            imagegen: ImageGen::new(),
        }
    }

    /// Replaces the utility tools.
    #[cfg(feature = "builtins")]
    pub fn builtins(mut self, builtins: Builtins) -> Self {
        self.builtins = builtins;
        self
    }

    /// Replaces the goals, with ones of which the host has kept a clone to read them.
    #[cfg(feature = "goal")]
    pub fn goals(mut self, goals: Goals) -> Self {
        self.goals = goals;
        self
    }

    /// Replaces the shell tools.
    #[cfg(feature = "shell")]
    pub fn shell(mut self, shell: Shell) -> Self {
        self.shell = shell;
        self
    }

    /// Replaces the patch tool.
    #[cfg(feature = "patch")]
    pub fn patch(mut self, patch: Patch) -> Self {
        self.patch = patch;
        self
    }

    /// Replaces tool search, which otherwise ranks by words alone.
    #[cfg(feature = "search")]
    pub fn search(mut self, search: Search) -> Self {
        self.search = search;
        self
    }

    /// Sets the MCP servers that all threads share, of which there are otherwise none. A tenant's need no setting.
    #[cfg(feature = "mcp")]
    pub fn mcp(mut self, mcp: Mcp) -> Self {
        self.mcp = mcp;
        self
    }

    /// Replaces the agent tools.
    #[cfg(feature = "agents")]
    pub fn agents(mut self, agents: Agents) -> Self {
        self.agents = agents;
        self
    }

    /// Replaces code mode, which stays idle until a feature or the model asks for it.
    #[cfg(feature = "code-mode")]
    pub fn code_mode(mut self, code_mode: CodeMode) -> Self {
        self.code_mode = code_mode;
        self
    }

    /// Replaces the dynamic tools, which stay idle until a thread is given declarations.
    #[cfg(feature = "dynamic")]
    pub fn dynamic(mut self, dynamic: DynamicTools) -> Self {
        self.dynamic = dynamic;
        self
    }

    /// Replaces `web.run`, which otherwise reads public pages and cannot search.
    #[cfg(feature = "web")]
    pub fn web(mut self, web: Web) -> Self {
        self.web = web;
        self
    }

    /// Replaces image generation, which otherwise has no key, and so offers no tool.
    #[cfg(feature = "imagegen")]
    pub fn imagegen(mut self, imagegen: ImageGen) -> Self {
        self.imagegen = imagegen;
        self
    }
}

impl Default for Defaults {
    fn default() -> Self {
        Self::new()
    }
}

impl Extension for Defaults {
    #[allow(unused_variables, reason = "a build may have no extension")]
    fn install(self, extensions: &mut Extensions) {
        #[cfg(feature = "builtins")]
        extensions.extension(self.builtins);
        #[cfg(feature = "goal")]
        extensions.extension(self.goals);
        #[cfg(feature = "shell")]
        extensions.extension(self.shell);
        #[cfg(feature = "patch")]
        extensions.extension(self.patch);
        #[cfg(feature = "files")]
        extensions.extension(Files::new());
        #[cfg(feature = "search")]
        extensions.extension(self.search);
        #[cfg(feature = "mcp")]
        extensions.extension(self.mcp);
        #[cfg(feature = "code-mode")]
        extensions.extension(self.code_mode);
        #[cfg(feature = "agents")]
        extensions.extension(self.agents);
        #[cfg(feature = "dynamic")]
        extensions.extension(self.dynamic);
        #[cfg(feature = "web")]
        extensions.extension(self.web);
        #[cfg(feature = "imagegen")]
        extensions.extension(self.imagegen);
    }
}
