use toolyard_extension_api::Json;

use crate::json::pick;

/// A tool as its server lists it, for the host's filter.
///
/// The hints are the server's own word, so trust them only as far as you trust the server.
#[derive(Clone, Debug)]
pub struct McpTool {
    server: String,
    name: String,
    description: String,
    read_only: Option<bool>,
    destructive: Option<bool>,
    open_world: Option<bool>,
    pub(super) title: String,
    pub(super) is_for_model: bool,
    pub(super) runs_only_as_task: bool,
    pub(super) input_schema: Json,
    pub(super) output_schema: Json,
    /// What a server of ours passes on to its clients.
    pub(super) passed_on: Json,
}

impl McpTool {
    pub(super) fn read(server: &str, listed: &Json) -> Option<Self> {
        let [name, title, description, input, output, hints, meta, execution] = pick(
            listed.view(),
            [
                "name",
                "title",
                "description",
                "inputSchema",
                "outputSchema",
                "annotations",
                "_meta",
                "execution",
            ],
        );
        let [older_title, read_only, destructive, open_world] =
            pick(hints, ["title", "readOnlyHint", "destructiveHint", "openWorldHint"]);
        let readers = meta.at("ui").at("visibility");
        let passed_on = [
            title.as_str().map(|_| ("title", title)),
            hints.is_object().then_some(("annotations", hints)),
            output.is_object().then_some(("outputSchema", output)),
        ];
        Some(Self {
            server: server.to_owned(),
            name: name.as_str().filter(|name| !name.is_empty())?.into(),
            description: description.as_str().unwrap_or_default().into(),
            read_only: read_only.as_bool(),
            destructive: destructive.as_bool(),
            open_world: open_world.as_bool(),
            title: title.as_str().or(older_title.as_str()).unwrap_or_default().into(),
            is_for_model: !readers.is_array() || readers.items().any(|reader| reader == "model"),
            runs_only_as_task: execution.at("taskSupport") == "required",
            input_schema: input.into(),
            output_schema: output.into(),
            passed_on: Json::object(passed_on.into_iter().flatten()),
        })
    }

    /// The name of its server.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Its name on that server, before any cleaning.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Whether it says that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.read_only == Some(true)
    }

    /// Whether it may destroy something. As in MCP, a tool that says nothing may.
    pub fn is_destructive(&self) -> bool {
        !self.is_read_only() && self.destructive != Some(false)
    }

    /// Whether it may reach outside systems. As in MCP, a tool that says nothing may.
    pub fn is_open_world(&self) -> bool {
        self.open_world != Some(false)
    }
}
