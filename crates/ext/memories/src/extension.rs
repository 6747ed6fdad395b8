use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use toolyard_extension_api::{
    Contribution, Extension, Extensions, Feature, HostPath, IntoToolOutput, Revision, StepContext, Tenant,
    ToolContributor, ToolError, ToolInvocation, TypedTool, tool_fn,
};

use crate::settings::{Memories, TENANTS};
use crate::{add, browse, search};

/// Offers the `memories` tools. Off by default.
pub const MEMORIES: Feature = Feature::off("memories");

const LIST: &str = "memories.list";
const READ: &str = "memories.read";
const SEARCH: &str = "memories.search";
const ADD: &str = "memories.add_ad_hoc_note";

impl Extension for Memories {
    fn install(self, extensions: &mut Extensions) {
        // Later threads trust the notes, so only these tools may add one.
        let paths = [HostPath::protected(&self.folder), HostPath::hidden(self.folder.join(TENANTS))]
            .map(HostPath::reserved);
        extensions.host_paths(move |_| paths.to_vec()).contributor(MemoryTools(self));
    }
}

struct MemoryTools(Memories);

impl ToolContributor for MemoryTools {
    fn name(&self) -> &str {
        "Memories"
    }

    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        let Self(memories) = self;
        if !step.enabled(MEMORIES) {
            // By name, so that a host that leaves it off builds no schemas.
            for name in [LIST, READ, SEARCH, ADD] {
                tools.withhold(name, "the feature `memories` is off");
            }
            return;
        }
        tools
            .add(memories.tool(LIST, browse::ABOUT_LIST, browse::list).parallel().read_only())
            .add(memories.tool(READ, browse::ABOUT_READ, browse::read).parallel().read_only())
            .add(memories.tool(SEARCH, search::ABOUT, search::search).parallel().read_only())
            // Serial, so that a call before it in the same response has marked the thread by then.
            .add(memories.tool(ADD, add::ABOUT, add::add));
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}

impl Memories {
    /// A tool whose handler may block, as file access does.
    pub(crate) fn tool<A, O>(
        &self,
        name: &str,
        description: &str,
        handler: fn(&Self, A, &ToolInvocation) -> Result<O, ToolError>,
    ) -> TypedTool<O>
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        O: IntoToolOutput,
    {
        let memories = self.clone();
        tool_fn(name, description, move |args: A, call: ToolInvocation| {
            let memories = memories.of(Tenant::of(call.thread()).as_ref());
            async move { tokio::task::spawn_blocking(move || handler(&memories, args, &call)).await? }
        })
        .with_namespace_description("Notes that last from one conversation to the next.")
    }
}
