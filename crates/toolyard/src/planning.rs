//! Which tools a model sees: extensions, contributors, rules and the plan.

pub use toolyard_agent::{Limits, PlannedTools, ToolRouter};
pub use toolyard_extension_api::{
    Catalog, CollaborationMode, Contribution, ExposurePolicy, Extension, Extensions, Feature, Features,
    OmittedTool, Placement, PlannedTool, Rank, Revision, Role, StepSettings, SurfaceContributor, ToolBlock,
    ToolContributor, ToolIndex, ToolRules, ToolSearch, ToolSelector, ToolSet, direct_only_namespaces,
    policy_fn,
};
