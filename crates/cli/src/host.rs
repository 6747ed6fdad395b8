//! Makes the agent that the configuration describes.

use std::path::Path;
use std::sync::Arc;

use toolyard::{
    Agent, ModelClient, ModelError, ModelErrorKind, ModelInfo, ModelStream, Prompt, ProviderInfo, async_trait,
};
use toolyard_testkit::{Script, ScriptedModel};

use crate::args::Options;
use crate::config::provider::Choice;
use crate::failure::Failure;
use crate::{config, extensions, terminal};

/// Who answers requests. The tools are planned for the configured model and provider in every case.
pub(crate) enum Model {
    Configured,
    Scripted(Script),
    /// Nobody, so no key or model name is needed.
    Absent,
}

/// Reads the configuration, warns of unknown keys, and moves to the folder of `-C`.
pub(crate) fn agent(options: &Options, home: &Path, model: Model) -> Result<Agent, Failure> {
    let mut keys = config::load(options, home)?;
    let info = config::model::take(&mut keys)?;
    let provider = Choice::take(&mut keys)?;

    let absent: Arc<dyn ModelClient> = Arc::new(Absent { model: info.clone(), provider: provider.info() });
    let client: Result<Arc<dyn ModelClient>, Failure> = match model {
        Model::Configured => provider.client(info, keys.file()),
        Model::Scripted(script) => {
            Ok(Arc::new(ScriptedModel::new(script).with_info(info).with_provider(provider.info())))
        }
        Model::Absent => Ok(Arc::clone(&absent)),
    };

    let mut agent = Agent::builder(Arc::clone(client.as_ref().unwrap_or(&absent)));
    if let Some(instructions) = keys.take::<String>("instructions")? {
        agent = agent.instructions(instructions);
    }
    if let Some(mode) = keys.take("collaboration_mode")? {
        agent = agent.collaboration_mode(mode);
    }
    agent = config::limits::apply(&mut keys, agent)?;

    if let Some(directory) = &options.directory {
        std::env::set_current_dir(directory).map_err(|error| {
            Failure::Usage(format!("cannot work in {}: {error}; -C takes a folder", directory.display()))
        })?;
    }
    agent = extensions::install(&mut keys, home, agent)?;
    agent = config::tools::apply(&mut keys, agent)?;

    // The warnings come first: a misspelt key is the likeliest reason why there is no client.
    keys.unknown().iter().for_each(|warning| terminal::warning(warning));
    client?;
    agent.build().map_err(|error| Failure::Usage(error.to_string()))
}

struct Absent {
    model: ModelInfo,
    provider: ProviderInfo,
}

#[async_trait]
impl ModelClient for Absent {
    fn model(&self) -> &ModelInfo {
        &self.model
    }

    fn provider(&self) -> &ProviderInfo {
        &self.provider
    }

    async fn stream(&self, _prompt: &Prompt) -> Result<ModelStream, ModelError> {
        Err(ModelError::new(ModelErrorKind::InvalidRequest, "this command has no model; use `toolyard run`"))
    }
}
