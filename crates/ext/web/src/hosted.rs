//! Web search that the provider runs.

use std::any::TypeId;

use serde::Deserialize;
use toolyard_extension_api::{
    Catalog, Contribution, ExposurePolicy, Extension, Extensions, PlannedTool, Rank, ResponseItem, Revision,
    StepContext, ToolContributor, ToolError, ToolExposure, ToolName, ToolShapes, WebSearchSpec, async_trait,
};

/// Offers the provider's own `web_search`, unless `web.run` is planned.
///
/// Add it after any policy that removes `web.run`, so that it sees the result.
///
/// ```
/// use toolyard_testkit::{Agent, Probe, ScriptedModel, ToolShapes};
/// use toolyard_web::HostedSearch;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let model = ScriptedModel::new([]).with_tool_shapes(ToolShapes::Native);
/// let agent = Agent::builder(model).extension(HostedSearch::Live);
/// assert_eq!(Probe::new(agent).plan().await.visible(), ["web_search"]);
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HostedSearch {
    /// Not offered.
    #[default]
    Disabled,
    /// The provider answers from its cache.
    Cached,
    /// The provider may fetch live pages.
    Live,
}

impl Extension for HostedSearch {
    fn install(self, extensions: &mut Extensions) {
        extensions.contributor(Hosted(self));
        if self != Self::Disabled {
            extensions.policy(Hosted(self));
        }
    }
}

struct Hosted(HostedSearch);

#[async_trait]
impl ToolContributor for Hosted {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        let provider = &step.settings().provider;
        if self.0 == HostedSearch::Disabled {
            tools.withhold(WebSearchSpec::NAME, "`web_search` is `disabled`, and not `cached` or `live`");
        } else if provider.tool_shapes != ToolShapes::Native {
            let reason = format!("the provider `{}` cannot carry hosted tools", provider.id);
            tools.withhold(WebSearchSpec::NAME, reason);
        } else {
            let mut spec = WebSearchSpec::default();
            spec.external_web_access = Some(self.0 == HostedSearch::Live);
            tools.add_hosted(spec);
        }
    }

    fn name(&self) -> &str {
        "HostedSearch"
    }

    /// Last: hosted tools follow all that run here.
    fn rank(&self) -> Rank {
        Rank(20)
    }

    /// An agent marks the thread itself. For a host with its own loop, the history is the only sign of a hosted call.
    async fn prepare(&self, step: &StepContext) -> Result<(), ToolError> {
        let has_searched = step.history().fold(&TypeId::of::<Self>(), |seen: &mut bool, entry| {
            *seen |= matches!(entry.item, ResponseItem::WebSearchCall(_));
        });
        if has_searched && !step.thread().has_outside_content() {
            step.thread().mark_outside_content();
        }
        Ok(())
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}

impl ExposurePolicy for Hosted {
    fn apply(&self, _step: &StepContext, catalog: &mut Catalog) {
        let (local, hosted) = (ToolName::from(crate::tool::NAME), ToolName::plain(WebSearchSpec::NAME));
        let replaces =
            |tool: &PlannedTool| *tool.declared_name() == local && tool.exposure() != ToolExposure::Hidden;
        if catalog.tools().any(replaces) {
            let reason = "`web.run` is planned, and takes its place";
            catalog.remove(reason, |tool| tool.is_hosted() && *tool.declared_name() == hosted);
        }
    }

    fn name(&self) -> &str {
        "HostedSearch"
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
