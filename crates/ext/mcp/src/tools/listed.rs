use serde_json::Value;

/// A tool as its server lists it, for the host's filter.
///
/// The hints are the server's own word, so trust them only as far as you trust the server.
#[derive(Clone, Debug)]
pub struct McpTool {
    server: String,
    name: String,
    raw: Value,
}

impl McpTool {
    pub(super) fn read(server: &str, raw: Value) -> Option<Self> {
        let name = raw["name"].as_str().filter(|name| !name.is_empty())?.to_owned();
        Some(Self { server: server.to_owned(), name, raw })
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
        self.raw["description"].as_str().unwrap_or_default()
    }

    /// Whether it says that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.hint("readOnlyHint") == Some(true)
    }

    /// Whether it may destroy something. As in MCP, a tool that says nothing may.
    pub fn is_destructive(&self) -> bool {
        !self.is_read_only() && self.hint("destructiveHint") != Some(false)
    }

    /// Whether it may reach outside systems. As in MCP, a tool that says nothing may.
    pub fn is_open_world(&self) -> bool {
        self.hint("openWorldHint") != Some(false)
    }

    fn hint(&self, key: &str) -> Option<bool> {
        self.raw["annotations"][key].as_bool()
    }

    pub(super) fn title(&self) -> &str {
        self.raw["title"].as_str().or(self.raw["annotations"]["title"].as_str()).unwrap_or_default()
    }

    pub(super) fn is_for_model(&self) -> bool {
        self.raw["_meta"]["ui"]["visibility"]
            .as_array()
            .is_none_or(|readers| readers.contains(&"model".into()))
    }

    pub(super) fn runs_only_as_task(&self) -> bool {
        self.raw["execution"]["taskSupport"] == "required"
    }

    /// The entry as listed.
    pub(super) fn raw(&self) -> &Value {
        &self.raw
    }
}
