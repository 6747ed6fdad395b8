//! What a tool declares, judged without running it.

use serde_json::Value;
use toolyard_extension_api::{PlannedTool, Schema, SchemaCheck, SchemaError, ToolSpec};

pub(super) fn faults(tool: &PlannedTool) -> Vec<String> {
    let spec = tool.spec();
    let mut faults = toolyard_lowering::spec_faults(spec);
    if !tool.is_hosted() && spec.description().trim().is_empty() {
        faults.push("it has no description, so a model cannot know when to call it".into());
    }
    for (what, schema) in [("parameters' schema", parameters(spec)), ("output schema", output_schema(spec))] {
        let checked = schema.map(|schema| SchemaCheck::new(schema.clone()).validate(&Value::Null));
        if let Some(Err(SchemaError::Unusable(cause))) = checked {
            faults.push(format!("its {what} does not compile: {cause}"));
        }
    }
    faults
}

fn parameters(spec: &ToolSpec) -> Option<&Schema> {
    match spec {
        ToolSpec::ToolSearch(search) => Some(&search.parameters),
        _ => spec.functions().first().map(|function| &function.parameters),
    }
}

pub(super) fn output_schema(spec: &ToolSpec) -> Option<&Schema> {
    spec.functions().first()?.output_schema.as_ref()
}
