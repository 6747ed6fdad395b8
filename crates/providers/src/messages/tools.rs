//! The `tools` of a request.

use serde::Serialize;
use toolyard_extension_api::{Schema, ToolSpec};

use super::content::{Cacheable, cache_through};
use crate::body::Elements;

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    input_schema: &'a Schema,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    defer_loading: bool,
}

/// `strict` is left out: planning grants it by OpenAI's rules, and this API's are narrower.
pub(super) fn write(specs: &[ToolSpec]) -> serde_json::Result<Elements> {
    let functions = specs.iter().flat_map(ToolSpec::functions);
    let tools = functions.map(|f| Tool {
        name: &f.name,
        description: &f.description,
        input_schema: &f.parameters,
        defer_loading: f.defer_loading,
    });
    let mut tools: Vec<_> = tools.map(Cacheable::from).collect();
    // Deferred tools come last. They are no part of the cached prefix, and take no marker.
    let listed = tools.partition_point(|tool| !tool.value.defer_loading);
    cache_through(&mut tools[..listed]);
    Elements::of(tools)
}
