use serde::{Deserialize, Serialize};

use crate::{Json, JsonRef, PayloadKind, Schema, ToolName};

/// What a model is told about a tool. Serialises to an entry of the Responses API's `tools`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolSpec {
    /// A function with JSON arguments.
    Function(FunctionSpec),
    /// Functions under one name.
    Namespace(NamespaceSpec),
    /// The search for deferred tools.
    ToolSearch(ToolSearchSpec),
    /// Web search that the provider runs.
    WebSearch(WebSearchSpec),
    /// A tool whose input is raw text.
    #[serde(rename = "custom")]
    Freeform(FreeformSpec),
}

impl ToolSpec {
    /// The spec of one function: a namespace holding only it if `name` has a namespace.
    pub fn function(
        name: impl Into<ToolName>,
        description: impl Into<String>,
        parameters: impl Into<Schema>,
    ) -> Self {
        let name = name.into();
        let function = FunctionSpec::new(name.name(), description, parameters);
        match name.namespace() {
            Some(namespace) => NamespaceSpec::new(namespace, "", vec![function]).into(),
            None => function.into(),
        }
    }

    /// Reads the JSON of a spec, and keeps the digits of its schemas, which serde's tagged enums would round.
    pub fn from_json(json: JsonRef<'_>) -> serde_json::Result<Self> {
        match json.at("type").as_str().as_deref() {
            Some("function") => json.read().map(Self::Function),
            Some("namespace") => json.read().map(Self::Namespace),
            _ => json.read(),
        }
    }

    /// Its JSON, as an entry of `tools`.
    pub fn to_json(&self) -> Json {
        Json::of(self).unwrap_or_default()
    }

    /// The names of the tools that this spec declares.
    pub fn tool_names(&self) -> Vec<ToolName> {
        match self {
            Self::Function(spec) => vec![ToolName::plain(spec.name.as_str())],
            Self::Namespace(spec) => spec
                .tools
                .iter()
                .map(|tool| ToolName::namespaced(spec.name.as_str(), tool.name.as_str()))
                .collect(),
            Self::ToolSearch(_) => vec![ToolName::plain(ToolSearchSpec::NAME)],
            Self::WebSearch(_) => vec![ToolName::plain(WebSearchSpec::NAME)],
            Self::Freeform(spec) => vec![ToolName::plain(spec.name.as_str())],
        }
    }

    /// The functions that this spec declares: one, a namespace's, or none.
    pub fn functions(&self) -> &[FunctionSpec] {
        match self {
            Self::Function(spec) => std::slice::from_ref(spec),
            Self::Namespace(spec) => &spec.tools,
            Self::ToolSearch(_) | Self::WebSearch(_) | Self::Freeform(_) => &[],
        }
    }

    /// [`Self::functions`], to change them.
    pub fn functions_mut(&mut self) -> &mut [FunctionSpec] {
        match self {
            Self::Function(spec) => std::slice::from_mut(spec),
            Self::Namespace(spec) => &mut spec.tools,
            Self::ToolSearch(_) | Self::WebSearch(_) | Self::Freeform(_) => &mut [],
        }
    }

    /// The tool's description. For a namespace, that of its first function.
    pub fn description(&self) -> &str {
        match self {
            Self::ToolSearch(spec) => &spec.description,
            Self::Freeform(spec) => &spec.description,
            _ => self.functions().first().map_or("", |function| &function.description),
        }
    }

    /// The form in which a model calls it. `None` for a hosted tool.
    pub fn payload_kind(&self) -> Option<PayloadKind> {
        match self {
            Self::Function(_) | Self::Namespace(_) => Some(PayloadKind::Function),
            Self::ToolSearch(_) => Some(PayloadKind::ToolSearch),
            Self::Freeform(_) => Some(PayloadKind::Custom),
            Self::WebSearch(_) => None,
        }
    }
}

record! {
    /// A function with JSON arguments.
    #[derive(Serialize, Deserialize)]
    pub struct FunctionSpec {
        /// The name, without a namespace.
        pub name: String,
        /// What it does and when to call it.
        #[serde(default)]
        pub description: String,
        /// The schema of the arguments.
        pub parameters: Schema,
        ..
        /// Asks the provider to hold the model to the schema. Planning clears it if the schema does not qualify.
        #[serde(default)]
        pub strict: bool,
        /// Set on search results only.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub defer_loading: bool,
        /// The schema of what a script receives. Never sent to a provider.
        #[serde(skip)]
        pub output_schema: Option<Schema>,
        /// What MCP clients get in place of [`Self::output_schema`]: an object with any of `title`, `annotations` and
        /// `outputSchema`. Never sent to a provider.
        #[serde(skip)]
        pub mcp_fields: Option<Json>,
    }
}

record! {
    /// Functions under one name.
    #[derive(Serialize, Deserialize)]
    pub struct NamespaceSpec {
        /// The namespace.
        pub name: String,
        /// What its functions are for.
        #[serde(default)]
        pub description: String,
        /// Its functions.
        #[serde(serialize_with = "tagged_functions")]
        pub tools: Vec<FunctionSpec>,
    }
}

fn tagged_functions<S: serde::Serializer>(tools: &[FunctionSpec], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    #[serde(tag = "type", rename_all = "snake_case")]
    enum Tagged<'a> {
        Function(&'a FunctionSpec),
    }
    serializer.collect_seq(tools.iter().map(Tagged::Function))
}

record! {
    /// The search for deferred tools, which the client runs.
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "execution", rename = "client")]
    pub struct ToolSearchSpec {
        /// What can be found.
        pub description: String,
        /// The schema of the arguments.
        pub parameters: Schema,
    }
}

impl ToolSearchSpec {
    /// The name under which it is planned and routed. The wire form has none.
    pub const NAME: &'static str = "tool_search";
}

/// Web search that the provider runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct WebSearchSpec {
    /// Whether it may fetch live pages, and not only cached ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_web_access: Option<bool>,
    /// What it may return, such as `text` and `image`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub search_content_types: Vec<String>,
}

impl WebSearchSpec {
    /// The name under which it is planned. The wire form has none.
    pub const NAME: &'static str = "web_search";
}

record! {
    /// A tool whose input is raw text.
    #[derive(Serialize, Deserialize)]
    pub struct FreeformSpec {
        /// The name. A freeform tool has no namespace.
        pub name: String,
        /// What it does and what its input looks like.
        #[serde(default)]
        pub description: String,
        /// What the input must match.
        #[serde(default)]
        pub format: FreeformFormat,
    }
}

/// What a freeform tool's input must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum FreeformFormat {
    /// Any text.
    #[default]
    Text,
    /// A grammar, which only some providers enforce.
    Grammar(Grammar),
}

impl FreeformFormat {
    /// A Lark grammar.
    pub fn lark(definition: impl Into<String>) -> Self {
        Self::Grammar(Grammar::new("lark", definition))
    }

    /// A regular expression.
    pub fn regex(definition: impl Into<String>) -> Self {
        Self::Grammar(Grammar::new("regex", definition))
    }
}

record! {
    /// The grammar of a freeform tool.
    #[derive(Serialize, Deserialize)]
    pub struct Grammar {
        /// `lark` or `regex`.
        pub syntax: String,
        /// The grammar's text.
        pub definition: String,
    }
}

macro_rules! into_spec {
    ($($variant:ident($type:ty)),*) => {$(
        impl From<$type> for ToolSpec {
            fn from(spec: $type) -> Self {
                Self::$variant(spec)
            }
        }
    )*};
}

into_spec!(
    Function(FunctionSpec),
    Namespace(NamespaceSpec),
    ToolSearch(ToolSearchSpec),
    WebSearch(WebSearchSpec),
    Freeform(FreeformSpec)
);
