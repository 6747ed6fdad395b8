use serde::Deserialize;
use toolyard_extension_api::{PlannedTool, Schema, ToolName, json};

/// What a search knows of one tool.
///
/// It deserialises from a catalog's entry, `{"namespace", "name", "description", "inputSchema"}`, in which only
/// `name` is required.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Entry")]
pub struct Document {
    name: ToolName,
    description: String,
    schema: Schema,
    source: Option<String>,
    /// The extension that gives a tool which has no other source. It is not indexed.
    origin: Option<Box<str>>,
    keywords: String,
    pub(crate) aliases: Box<[String]>,
    pub(crate) example_queries: Box<[String]>,
}

#[derive(Deserialize)]
#[serde(expecting = "a tool: an object with a `name`")]
struct Entry {
    namespace: Option<String>,
    name: String,
    description: Option<String>,
    #[serde(rename = "inputSchema", alias = "input_schema", alias = "parameters")]
    schema: Option<Schema>,
}

impl From<Entry> for Document {
    fn from(entry: Entry) -> Self {
        let name = match entry.namespace {
            Some(namespace) => ToolName::namespaced(namespace, entry.name),
            None => ToolName::plain(entry.name),
        };
        let schema = entry.schema.unwrap_or_else(|| json!({}).into());
        Self::new(name, entry.description.unwrap_or_default(), schema)
    }
}

impl Document {
    /// A tool with the schema of its arguments.
    pub fn new(name: impl Into<ToolName>, description: impl Into<String>, schema: impl Into<Schema>) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            schema: schema.into(),
            source: None,
            origin: None,
            keywords: String::new(),
            aliases: Box::default(),
            example_queries: Box::default(),
        }
    }

    /// A tool of a plan. `None` if it is not a function, or keeps out of searches.
    pub fn of(tool: &PlannedTool) -> Option<Self> {
        let (info, function) = (tool.search_info()?, tool.spec().functions().first()?);
        Some(Self {
            source: info.source.clone(),
            origin: (info.source.is_none() && tool.name().namespace().is_none())
                .then(|| source_of(tool).into()),
            keywords: info.keywords.clone(),
            aliases: info.aliases.as_slice().into(),
            example_queries: info.example_queries.as_slice().into(),
            ..Self::new(tool.name(), &function.description, function.parameters.clone())
        })
    }

    /// Its namespace and name.
    pub fn name(&self) -> &ToolName {
        &self.name
    }

    /// What it does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The schema of its arguments.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Where it comes from, such as an MCP server. By default its namespace.
    pub fn source(&self) -> Option<&str> {
        self.source.as_deref().or(self.name.namespace())
    }

    pub(crate) fn listed_under(&self) -> Option<&str> {
        self.source().or(self.origin.as_deref())
    }

    /// More words that should find it.
    pub fn keywords(&self) -> &str {
        &self.keywords
    }
}

/// The name under which a tool is listed.
pub(crate) fn source_of(tool: &PlannedTool) -> &str {
    let declared = tool.search_info().and_then(|info| info.source.as_deref());
    declared.or(tool.name().namespace()).unwrap_or(tool.source())
}
