//! Makes the agent that a configuration describes.
//!
//! # Keys
//!
//! - `web_search` (string; `"disabled"`): Or `"cached"` or `"live"`: the provider's hosted search.

use std::sync::Arc;

use toolyard::search::Search;
use toolyard::threads::Threads;
use toolyard::web::HostedSearch;
use toolyard::{Agent, AgentBuilder, Defaults, FileStore};

use crate::client::Choice;
use crate::config::{Config, Model};
use crate::error::ConfigError;
use crate::extensions::search::{Ranking, take_learning};
use crate::guards::Guards;
use crate::host::{Host, Parts};
use crate::instructions::Guidance;
use crate::keys::set;
use crate::restrictions::remember;
use crate::sandbox::Sandbox;
use crate::store::{self, StoreChoice};
use crate::{budget, extensions, gateway, layers, limits, tools, workspace};

impl Config {
    /// Reads it, and makes its agent. No process is started yet.
    pub fn load(&self) -> Result<Host, ConfigError> {
        self.load_with(|agent| agent)
    }

    /// [`Self::load`], with whatever `extend` adds to the agent. The configured rules and hooks cover that too.
    pub fn load_with(&self, extend: impl FnOnce(AgentBuilder) -> AgentBuilder) -> Result<Host, ConfigError> {
        let (mut keys, home) = (layers::load(self)?, &self.home);
        let limits = limits::take(&mut keys)?;
        let mut choice = Choice::take(&mut keys, &limits, self.gateway.is_some())?;
        let store = StoreChoice::take(&mut keys, home)?;
        let secrets = [
            std::mem::take(&mut choice.key_variables),
            extensions::key_variables(&keys),
            store.key_variables(),
            vec![Self::MCP_TOKEN_VARIABLE.into()],
        ]
        .concat();
        let client = match &self.model {
            Model::Configured | Model::Late => choice.client(),
            Model::StandIn(make) => Ok(make(choice.model().clone(), choice.provider())),
            Model::Absent => Ok(choice.absent()),
        };

        let mut agent = Agent::builder(client.clone().unwrap_or_else(|_| choice.absent()));
        agent = agent.secrets(secrets.iter().flat_map(std::env::var)).secrets(&choice.written_keys);
        if self.saves_threads {
            agent = agent.thread_store(store.open(&self.warn)?).extension(store.undo());
        }
        let (guidance, mut agent) = Guidance::take(&mut keys, home, agent)?;
        agent = limits::apply(&mut keys, &limits, agent)?.budget(budget::take(&mut keys)?);
        let server = limits::take_server(&mut keys, &limits, home)?;
        let max_stdin_bytes = limits::take_stdin(&mut keys)?;

        let mut stored = self.stored.clone();
        remember(&mut stored, self)?;
        let sandbox = Sandbox::take(&mut keys, self)?;
        let (environment, mut workspace) =
            workspace::take(&mut keys, self.folder.as_deref(), sandbox, secrets, stored.clone())?;
        environment.recover().iter().for_each(|note| keys.warn(note));
        let (gateway_limits, chain) = (gateway::take_limits(&mut keys)?, gateway::chain(self)?);
        let mcp =
            extensions::mcp::take(&mut keys, home, &workspace, &limits, &gateway_limits, chain.as_deref())?;
        workspace.recipe.secrets.extend(mcp.key_variables());
        workspace.recipe.key_files = mcp.key_files();
        let hooks = extensions::hooks::take(
            &mut keys,
            home,
            workspace.freedom.approval,
            workspace.recipe.secrets.clone(),
        )?;
        (workspace.recipe.hooks, workspace.recipe.server_files) = (hooks.clone(), mcp.files());
        let ranking = Ranking::take(&mut keys, home)?;
        agent = agent.extension(workspace.environments(workspace.recipe.guard(environment)));
        let learned = take_learning(&mut keys, home)?;
        let search = if self.may_embed { ranking.search() } else { Search::new() };
        let search = set(search, learned.clone(), Search::learn_in);
        let defaults = Defaults::new().mcp(mcp.clone()).search(search.clone());
        agent = extend(extensions::install(&mut keys, self, choice.endpoint(), defaults, agent)?);
        agent = set(agent, gateway::policy(self), AgentBuilder::policy);
        let tables = tools::take(&mut keys, workspace.freedom.approval)?;
        agent = agent.extension(hooks.clone()).policy(tables.clone());
        // After `[tools]`, which may remove the `web.run` that it gives way to.
        agent = agent.extension(keys.take::<HostedSearch>("web_search")?.unwrap_or_default());

        // The warnings come first: a misspelt key is the likeliest reason why there is no client.
        keys.unknown()?.iter().for_each(|warning| (self.warn)(warning));
        let no_model = match client.err() {
            Some(error) if !matches!(self.model, Model::Late) => return Err(error),
            error => error,
        };
        Ok(Host(Arc::new(Parts {
            agent: agent.build().map_err(|error| ConfigError::new(error.to_string()))?,
            restrictions: workspace.freedom.restrictions(stored),
            guards: Guards::new(tables, hooks, self),
            config: self.clone(),
            acts_on_workspace: Default::default(),
            guidance,
            choice,
            no_model,
            mcp,
            ranking,
            search,
            learned,
            server,
            limits,
            gateway_limits,
            max_stdin_bytes,
            workspace,
        })))
    }

    /// The saved threads. It reads only which store has them.
    pub fn threads(&self) -> Result<Threads, ConfigError> {
        StoreChoice::take(&mut layers::load(self)?, &self.home)?.open(&self.warn).map(Threads::new)
    }

    /// The store in the home folder, whether or not a database is configured.
    pub fn file_store(&self) -> FileStore {
        store::files(&self.home)
    }
}
