//! What every provider takes. Lowering can mend some of these faults, but only by changing what the model reads.

use serde_json::Value;
use toolyard_extension_api::{FreeformFormat, PlannedTool, Schema, SchemaCheck, SchemaError, ToolSpec};

const MAX_FLAT_NAME: usize = 64;

pub(super) fn faults(tool: &PlannedTool) -> Vec<String> {
    let mut faults = Vec::new();
    let (name, spec) = (tool.name(), tool.spec());
    let flat = name.namespace().map_or(0, |namespace| namespace.len() + "__".len()) + name.name().len();
    if flat > MAX_FLAT_NAME {
        faults.push(format!(
            "its flat name has {flat} characters, and some providers take only {MAX_FLAT_NAME}"
        ));
    }
    if !tool.is_hosted() && spec.description().trim().is_empty() {
        faults.push("it has no description, so a model cannot know when to call it".into());
    }
    if let ToolSpec::Freeform(spec) = spec
        && let FreeformFormat::Grammar(grammar) = &spec.format
        && !["lark", "regex"].contains(&grammar.syntax.as_str())
    {
        faults.push(format!(
            "its grammar's syntax is `{}`, and providers take `lark` or `regex`",
            grammar.syntax
        ));
    }
    if let Some(schema) = parameters(spec) {
        if schema["type"] != "object" || !schema["properties"].is_object() {
            faults.push(r#"the root of its parameters needs `"type": "object"` and `properties`"#.into());
        }
        if let Some(union) = ["anyOf", "oneOf", "allOf"].iter().find(|&&union| schema.get(union).is_some()) {
            faults.push(format!(
                "some providers refuse `{union}` at the root of the parameters: put it in a field"
            ));
        }
        arrays_without_items(schema, "#", &mut faults);
        faults.extend(
            unusable(schema).map(|cause| format!("its parameters' schema does not compile: {cause}")),
        );
    }
    let output = output_schema(spec).and_then(unusable);
    faults.extend(output.map(|cause| format!("its output schema does not compile: {cause}")));
    faults
}

pub(super) fn parameters(spec: &ToolSpec) -> Option<&Schema> {
    match spec {
        ToolSpec::ToolSearch(search) => Some(&search.parameters),
        _ => spec.functions().first().map(|function| &function.parameters),
    }
}

pub(super) fn output_schema(spec: &ToolSpec) -> Option<&Schema> {
    spec.functions().first()?.output_schema.as_ref()
}

fn unusable(schema: &Schema) -> Option<String> {
    match SchemaCheck::new(schema.clone()).validate(&Value::Null) {
        Err(SchemaError::Unusable(cause)) => Some(cause),
        _ => None,
    }
}

fn arrays_without_items(schema: &Value, path: &str, faults: &mut Vec<String>) {
    let kind = &schema["type"];
    let is_array =
        kind == "array" || kind.as_array().is_some_and(|kinds| kinds.iter().any(|kind| kind == "array"));
    if is_array && schema.get("items").is_none() {
        faults.push(format!("the array at `{path}` has no `items`, which some providers refuse"));
    }
    for keyword in ["properties", "$defs", "definitions"] {
        for (name, part) in schema[keyword].as_object().into_iter().flatten() {
            arrays_without_items(part, &format!("{path}/{keyword}/{name}"), faults);
        }
    }
    for keyword in ["anyOf", "oneOf", "allOf", "prefixItems"] {
        for (index, part) in schema[keyword].as_array().into_iter().flatten().enumerate() {
            arrays_without_items(part, &format!("{path}/{keyword}/{index}"), faults);
        }
    }
    for keyword in ["items", "additionalProperties"] {
        if let Some(part) = schema.get(keyword) {
            arrays_without_items(part, &format!("{path}/{keyword}"), faults);
        }
    }
}
