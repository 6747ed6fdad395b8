//! Which threads may hand work to others.

use toolyard_extension_api::{AgentSpawner, AgentVersion, Feature, Rank, StepContext};

/// Before MCP's tools and a host's own, so that none of those takes an agent tool's name.
pub(crate) const RANK: Rank = Rank(-20);

/// Offers agent tools, of the family that the model knows. On by default.
pub const MULTI_AGENT: Feature = Feature::on("multi_agent");
/// Offers the second family of agent tools, whatever the model knows. Off by default.
pub const MULTI_AGENT_V2: Feature = Feature::off("multi_agent_v2");

/// What the host has chosen.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// A thread this deep starts no agents. The root is at 0.
    pub(crate) max_depth: u32,
    /// Agents at once under one root thread, at all depths.
    pub(crate) max_threads: usize,
    /// Agents that one root thread ever starts, which bounds the conversations that are kept.
    pub(crate) max_spawns: usize,
    pub(crate) v2_namespace: String,
    pub(crate) v2_hides_models: bool,
    pub(crate) v2_model_only: bool,
    /// The models that a parent may name for a child.
    pub(crate) models: Vec<String>,
    pub(crate) jobs: crate::jobs::JobLimits,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_depth: 1,
            max_threads: 6,
            max_spawns: 256,
            v2_hides_models: true,
            v2_namespace: "collaboration".to_owned(),
            v2_model_only: false,
            models: Vec::new(),
            jobs: crate::jobs::JobLimits::default(),
        }
    }
}

/// A family of agent tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    V1,
    V2,
}

/// The family that this step may use, or why it may use none. A revision must cover whether it is a worker.
pub(crate) fn collaboration(step: &StepContext, settings: &Settings) -> Result<Family, String> {
    let family = match step.model().multi_agent_version {
        _ if step.enabled(MULTI_AGENT_V2) => Family::V2,
        _ if !step.enabled(MULTI_AGENT) => return Err("the feature `multi_agent` is off".to_owned()),
        AgentVersion::V1 => Family::V1,
        AgentVersion::V2 => Family::V2,
        _ => return Err("the model's `multi_agent_version` is `disabled`".to_owned()),
    };
    let (depth, max_depth) = (step.settings().role.depth(), settings.max_depth);
    if depth >= max_depth {
        return Err(format!("the thread is at depth {depth}, and `agents.max_depth` is {max_depth}"));
    }
    // A worker is no member of the tree, so its agents would escape the cap.
    if crate::jobs::is_worker(step) {
        return Err("the thread is a worker of a CSV job".to_owned());
    }
    if step.capability::<dyn AgentSpawner>().is_none() {
        return Err("the host has lent no `AgentSpawner`".to_owned());
    }
    Ok(family)
}
