//! What holds for every hook.

use toolyard_extension_api::{ApprovalPolicy, Feature};

/// Runs the configured command hooks. On by default.
pub const HOOKS: Feature = Feature::on("hooks");

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) withheld: Vec<String>,
    pub(crate) max_output_bytes: usize,
    pub(crate) approval: ApprovalPolicy,
}
