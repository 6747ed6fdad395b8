use std::sync::Arc;

use toolyard_extension_api::{
    ActionPolicy, Capabilities, ExposurePolicy, ExtensionData, Secrets, Severity, SurfaceContributor,
    ToolContributor, ToolLayer, ToolSelector,
};

use crate::hook::Hook;
use crate::limits::Limits;
use crate::observers::Observers;
use crate::thread_hooks::ThreadHooks;

/// The extensions of one planner, each in its running order and beside its name.
pub(crate) struct Installed {
    pub(crate) contributors: Vec<(Arc<str>, Arc<dyn ToolContributor>)>,
    pub(crate) policies: Vec<(Arc<str>, Arc<dyn ExposurePolicy>)>,
    pub(crate) surfaces: Vec<(Arc<str>, Arc<dyn SurfaceContributor>)>,
    pub(crate) name_clash: Severity,
    pub(crate) hooks: Vec<Hook>,
    pub(crate) thread_hooks: ThreadHooks,
    pub(crate) action_policies: Vec<Arc<dyn ActionPolicy>>,
    pub(crate) layers: Vec<(ToolSelector, Arc<dyn ToolLayer>)>,
    pub(crate) observers: Observers,
    pub(crate) limits: Limits,
    pub(crate) capabilities: Capabilities,
    pub(crate) secrets: Secrets,
    pub(crate) session: ExtensionData,
}
