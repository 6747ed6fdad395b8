use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A tool's identity: a name and an optional namespace. Equality, order and hashing use both.
///
/// It prints as `namespace.name`, and converts from a string of that form.
///
/// ```
/// use toolyard_protocol::ToolName;
///
/// assert_eq!(ToolName::from("gmail.send"), ToolName::namespaced("gmail", "send"));
/// assert_ne!(ToolName::from("gmail.send"), ToolName::plain("send"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ToolName {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    namespace: Option<Arc<str>>,
    name: Arc<str>,
}

impl ToolName {
    /// A name outside any namespace, taken as it is.
    pub fn plain(name: impl Into<Arc<str>>) -> Self {
        Self { namespace: None, name: name.into() }
    }

    /// A name inside a namespace.
    pub fn namespaced(namespace: impl Into<Arc<str>>, name: impl Into<Arc<str>>) -> Self {
        Self { namespace: Some(namespace.into()), name: name.into() }
    }

    /// The namespace, if there is one.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The name without its namespace.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl From<&str> for ToolName {
    /// Splits at the first dot, which no model API allows inside a name.
    fn from(text: &str) -> Self {
        match text.split_once('.') {
            Some((namespace, name)) => Self::namespaced(namespace, name),
            None => Self::plain(text),
        }
    }
}

impl From<String> for ToolName {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&ToolName> for ToolName {
    fn from(name: &ToolName) -> Self {
        name.clone()
    }
}

impl fmt::Display for ToolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => f.pad(&format!("{namespace}.{}", self.name)),
            None => f.pad(&self.name),
        }
    }
}
