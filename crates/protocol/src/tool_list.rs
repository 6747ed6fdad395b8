use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde_json::value::RawValue;

use crate::ToolSpec;
use crate::derived::Derived;

/// The specs that a request offers. Clones share the specs and everything derived from them.
///
/// An unchanged plan hands out the same list at every step, so it is serialised and lowered once.
#[derive(Clone, Default)]
pub struct ToolList(Arc<Inner>);

#[derive(Default)]
struct Inner {
    specs: Vec<ToolSpec>,
    json: OnceLock<Box<RawValue>>,
    derived: Derived<64>,
}

impl ToolList {
    /// Joins specs of one namespace at the place of the first, with the first description that is not
    /// empty. Functions keep their order.
    pub fn merge_namespaces(specs: impl IntoIterator<Item = ToolSpec>) -> Vec<ToolSpec> {
        let mut merged: Vec<ToolSpec> = Vec::new();
        let mut places = HashMap::new();
        for spec in specs {
            let ToolSpec::Namespace(namespace) = spec else {
                merged.push(spec);
                continue;
            };
            let place = *places.entry(namespace.name.clone()).or_insert(merged.len());
            if let Some(ToolSpec::Namespace(first)) = merged.get_mut(place) {
                first.tools.extend(namespace.tools);
                if first.description.trim().is_empty() {
                    first.description = namespace.description;
                }
            } else {
                merged.push(namespace.into());
            }
        }
        for spec in &mut merged {
            // The Responses API refuses a namespace without a description.
            if let ToolSpec::Namespace(namespace) = spec
                && namespace.description.trim().is_empty()
            {
                namespace.description = format!("The {} tools.", namespace.name);
            }
        }
        merged
    }

    /// The list as a JSON array, serialised on first use.
    pub fn json(&self) -> &RawValue {
        // Specs hold only strings and JSON values, so serialising cannot fail.
        self.0.json.get_or_init(|| serde_json::value::to_raw_value(&self.0.specs).unwrap_or_default())
    }

    /// A value computed from the specs once for each `key`, such as a provider's form of them.
    pub fn derived<K, T>(&self, key: &K, derive: impl FnOnce(&[ToolSpec]) -> T) -> Arc<T>
    where
        K: Clone + PartialEq + Send + Sync + 'static,
        T: Send + Sync + 'static,
    {
        self.0.derived.get(key, || derive(&self.0.specs))
    }

    /// Whether both are clones of one list.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl From<Vec<ToolSpec>> for ToolList {
    fn from(specs: Vec<ToolSpec>) -> Self {
        Self(Arc::new(Inner { specs, ..Inner::default() }))
    }
}

impl Deref for ToolList {
    type Target = [ToolSpec];

    fn deref(&self) -> &[ToolSpec] {
        &self.0.specs
    }
}

impl PartialEq for ToolList {
    fn eq(&self, other: &Self) -> bool {
        self.is_same(other) || self.0.specs == other.0.specs
    }
}

impl fmt::Debug for ToolList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.specs.fmt(f)
    }
}

/// Writes the cached JSON, so use it with `serde_json`.
impl Serialize for ToolList {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}
