use std::fmt;
use std::ops::Not;
use std::sync::Arc;

use toolyard_protocol::ToolName;

use crate::PlannedTool;

/// Says which tools a rule is about.
///
/// It converts from `"tool"`, `"namespace.tool"`, `"namespace.*"` and `"*"`, and from an array or a `Vec` of these.
/// `!` inverts it. A tool that was moved into a namespace matches by its new name and by the one that its author gave it.
///
/// The tools of `AgentBuilder::tool` have the source `"host"`.
#[derive(Clone)]
pub struct ToolSelector(pub(crate) Kind);

#[derive(Clone)]
pub(crate) enum Kind {
    Name(ToolName),
    Source(String),
    Any(Vec<ToolSelector>),
    Not(Box<ToolSelector>),
    Test(Arc<dyn Fn(&PlannedTool) -> bool + Send + Sync>),
}

impl ToolSelector {
    /// The tools of one contributor, by the name that [`PlannedTool::source`] gives.
    pub fn source(name: impl Into<String>) -> Self {
        Self(Kind::Source(name.into()))
    }

    /// The tools that pass a test. Plans are reused, so it must depend on the tool alone.
    pub fn matching(test: impl Fn(&PlannedTool) -> bool + Send + Sync + 'static) -> Self {
        Self(Kind::Test(Arc::new(test)))
    }

    /// Whether it selects this tool.
    pub fn matches(&self, tool: &PlannedTool) -> bool {
        match &self.0 {
            Kind::Name(pattern) => fits(pattern, tool.name()) || fits(pattern, tool.declared_name()),
            Kind::Source(source) => tool.source() == source,
            Kind::Any(selectors) => selectors.iter().any(|selector| selector.matches(tool)),
            Kind::Not(selector) => !selector.matches(tool),
            Kind::Test(test) => test(tool),
        }
    }

    /// Whether it spells out this tool's name or source, and does not merely cover it.
    pub(crate) fn names(&self, tool: &PlannedTool) -> bool {
        match &self.0 {
            Kind::Name(pattern) => pattern == tool.name(),
            Kind::Source(source) => source == tool.source(),
            Kind::Any(selectors) => selectors.iter().any(|selector| selector.names(tool)),
            Kind::Not(_) | Kind::Test(_) => false,
        }
    }

    /// Whether it spells out this name, be there such a tool or not.
    pub(crate) fn spells(&self, name: &ToolName) -> bool {
        match &self.0 {
            Kind::Name(pattern) => pattern == name,
            Kind::Any(selectors) => selectors.iter().any(|selector| selector.spells(name)),
            Kind::Source(_) | Kind::Not(_) | Kind::Test(_) => false,
        }
    }
}

pub(crate) fn fits(pattern: &ToolName, name: &ToolName) -> bool {
    match pattern.name() {
        "*" => pattern.namespace().is_none() || pattern.namespace() == name.namespace(),
        _ => pattern == name,
    }
}

impl From<&str> for ToolSelector {
    fn from(pattern: &str) -> Self {
        Self(Kind::Name(pattern.into()))
    }
}

impl From<String> for ToolSelector {
    fn from(pattern: String) -> Self {
        pattern.as_str().into()
    }
}

impl From<&String> for ToolSelector {
    fn from(pattern: &String) -> Self {
        pattern.as_str().into()
    }
}

impl From<ToolName> for ToolSelector {
    fn from(name: ToolName) -> Self {
        Self(Kind::Name(name))
    }
}

impl<S: Into<Self>, const N: usize> From<[S; N]> for ToolSelector {
    fn from(selectors: [S; N]) -> Self {
        selectors.into_iter().collect()
    }
}

impl<S: Into<Self>> From<Vec<S>> for ToolSelector {
    fn from(selectors: Vec<S>) -> Self {
        selectors.into_iter().collect()
    }
}

impl<S: Into<Self>> FromIterator<S> for ToolSelector {
    fn from_iter<I: IntoIterator<Item = S>>(selectors: I) -> Self {
        Self(Kind::Any(selectors.into_iter().map(Into::into).collect()))
    }
}

impl Not for ToolSelector {
    type Output = Self;

    fn not(self) -> Self {
        Self(Kind::Not(Box::new(self)))
    }
}

impl fmt::Debug for ToolSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Name(pattern) => write!(f, "`{pattern}`"),
            Kind::Source(source) => write!(f, "source `{source}`"),
            Kind::Any(selectors) => selectors.fmt(f),
            Kind::Not(selector) => write!(f, "not {selector:?}"),
            Kind::Test(_) => f.write_str("a test"),
        }
    }
}
