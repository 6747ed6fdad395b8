//! The `tools` of a request.

use std::sync::Arc;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use toolyard_extension_api::{Schema, ToolList, ToolSpec};

use super::content::{Cacheable, cache_through};

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    input_schema: &'a Schema,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    defer_loading: bool,
}

/// The key of this API's form of a tool list.
#[derive(Clone, PartialEq)]
struct ToolsJson;

pub(super) fn json(tools: &ToolList) -> Arc<serde_json::Result<Box<RawValue>>> {
    tools.derived(&ToolsJson, tools_json)
}

/// `strict` is left out: planning grants it by OpenAI's rules, and this API's are narrower.
fn tools_json(specs: &[ToolSpec]) -> serde_json::Result<Box<RawValue>> {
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
    to_raw_value(&tools)
}
