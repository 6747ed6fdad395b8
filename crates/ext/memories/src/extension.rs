use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use toolyard_extension_api::{
    Contribution, Feature, IntoToolOutput, Revision, StepContext, Tenant, ToolContributor, ToolError,
    ToolInvocation, TypedTool, tool_fn,
};

use crate::{add, browse, search};

/// Offers the `memories` tools. Off by default.
pub const MEMORIES: Feature = Feature::off("memories");

const LIST: &str = "memories.list";
const READ: &str = "memories.read";
const SEARCH: &str = "memories.search";
const ADD: &str = "memories.add_ad_hoc_note";

/// Tools that list, read, search and add notes in one folder, which all threads share. Each [`Tenant`] has its own below it.
#[derive(Clone, Debug)]
pub struct Memories {
    pub(crate) folder: PathBuf,
    pub(crate) max_note_bytes: usize,
    pub(crate) max_file_bytes: u64,
    pub(crate) max_entries: usize,
}

impl Memories {
    /// Keeps notes in `folder`. Nothing touches it before the first call, and the first note makes it.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            max_note_bytes: 16 << 10,
            max_file_bytes: 8 << 20,
            max_entries: 100_000,
        }
    }

    /// Sets the size of the largest note that may be added. The default is 16 KiB.
    #[must_use]
    pub fn max_note_bytes(self, max_note_bytes: usize) -> Self {
        Self { max_note_bytes, ..self }
    }

    /// Sets the size of the largest file that is read or searched. The default is 8 MiB.
    #[must_use]
    pub fn max_file_bytes(self, max_file_bytes: u64) -> Self {
        Self { max_file_bytes, ..self }
    }

    /// Sets how many files and folders one call may visit. The default is 100,000.
    #[must_use]
    pub fn max_entries(self, max_entries: usize) -> Self {
        Self { max_entries, ..self }
    }

    /// A tenant's folder is hidden, so no path from the shared one leads into it.
    fn of(&self, tenant: Option<&Tenant>) -> Self {
        let mut memories = self.clone();
        if let Some(tenant) = tenant {
            // Capitals too, since a file system may ignore case.
            let escaped = |byte: u8| match byte {
                b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
                _ => format!("%{byte:02x}"),
            };
            let name: String = tenant.id().bytes().map(escaped).collect();
            memories.folder.extend([".tenants", &format!("@{name}")]);
        }
        memories
    }

    /// A tool whose handler may block, as file access does.
    fn tool<A, O>(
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

impl ToolContributor for Memories {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        if !step.enabled(MEMORIES) {
            // By name, so that a host that leaves it off builds no schemas.
            for name in [LIST, READ, SEARCH, ADD] {
                tools.withhold(name, "the feature `memories` is off");
            }
            return;
        }
        tools
            .add(self.tool(LIST, browse::ABOUT_LIST, browse::list).parallel().read_only())
            .add(self.tool(READ, browse::ABOUT_READ, browse::read).parallel().read_only())
            .add(self.tool(SEARCH, search::ABOUT, search::search).parallel().read_only())
            // Serial, so that a call before it in the same response has marked the thread by then.
            .add(self.tool(ADD, add::ABOUT, add::add));
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
