use std::collections::BTreeSet;

use toolyard_protocol::StepSettings;
use toolyard_tools::{StepContext, ToolExposure};

use crate::{Catalog, Revision};

/// Re-exposes or removes anyone's tools, without their authors' help. Policies run in the order of registration.
///
/// If one panics, the plan has no tools: a restriction must not fail open.
pub trait ExposurePolicy: Send + Sync + 'static {
    /// Reshapes the collected tools. Those of surface contributors, such as search, come later.
    fn apply(&self, step: &StepContext, catalog: &mut Catalog);

    /// Reshapes the tools of one surface contributor, such as `tool_search`. `catalog` holds no others.
    fn apply_to_surface(&self, step: &StepContext, catalog: &mut Catalog) {
        let _ = (step, catalog);
    }

    /// Names it in diagnostics. By default, its type's name.
    fn name(&self) -> &str {
        crate::short_type_name::<Self>()
    }

    /// Lets a plan be reused while this stays the same. With `None`, every step is planned afresh.
    fn revision(&self, step: &StepContext) -> Option<Revision> {
        let _ = step;
        None
    }
}

/// Makes a policy of a function. Its result is reused while the settings and the tools stay the same, so it must
/// depend on nothing else. It does not see the tools of surfaces, such as `tool_search` and `exec`.
///
/// ```
/// use std::time::Duration;
/// use toolyard_extension_api::policy_fn;
///
/// let policy = policy_fn(|_settings, catalog| {
///     catalog.remove("this host sends no mail", |tool| tool.name().namespace() == Some("mail"));
///     if let Some(tool) = catalog.get_mut("crm.export") {
///         tool.set_timeout(Duration::from_secs(30));
///     }
/// });
/// ```
pub fn policy_fn(apply: impl Fn(&StepSettings, &mut Catalog) + Send + Sync + 'static) -> impl ExposurePolicy {
    FnPolicy(apply)
}

struct FnPolicy<F>(F);

impl<F: Fn(&StepSettings, &mut Catalog) + Send + Sync + 'static> ExposurePolicy for FnPolicy<F> {
    fn apply(&self, step: &StepContext, catalog: &mut Catalog) {
        (self.0)(step.settings(), catalog);
    }

    fn name(&self) -> &str {
        "policy_fn"
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}

/// A policy that puts the direct and deferred tools of these namespaces in the tool list, and closes them to scripts.
pub fn direct_only_namespaces<S: Into<String>>(
    namespaces: impl IntoIterator<Item = S>,
) -> impl ExposurePolicy {
    let namespaces: BTreeSet<String> = namespaces.into_iter().map(Into::into).collect();
    policy_fn(move |_, catalog| {
        for tool in catalog.tools_mut().filter(|tool| tool.exposure().is_nestable()) {
            if tool.name().namespace().is_some_and(|namespace| namespaces.contains(namespace)) {
                tool.expose(ToolExposure::DirectModelOnly, "its namespace is configured as direct-only");
            }
        }
    })
}
