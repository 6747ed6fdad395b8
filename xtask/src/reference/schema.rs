//! A JSON Schema in brief, and as the rows of a table.

use serde_json::Value;

/// The whole shape on one line.
pub(super) fn brief(schema: &Value) -> String {
    shape(schema, &|object| {
        let field =
            |(name, field, required)| format!("{name}{}: {}", if required { "" } else { "?" }, brief(field));
        format!("{{{}}}", fields(object).into_iter().map(field).collect::<Vec<_>>().join(", "))
    })
}

/// A row for each parameter, and for each field within one.
pub(super) fn rows(schema: &Value) -> String {
    rows_under("", schema)
}

fn rows_under(path: &str, schema: &Value) -> String {
    let mut text = String::new();
    for (name, field, required) in fields(schema) {
        let kind = if variants(field).is_some() { brief(field) } else { shape(field, &|_| "object".into()) };
        let about = prose(field["description"].as_str().unwrap_or_default());
        let cells = [
            format!("`{path}{name}`"),
            format!("`{kind}`"),
            if required { "yes" } else { "no" }.into(),
            about,
        ];
        text += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
        text += &rows_under(&format!("{path}{name}."), field);
        text += &rows_under(&format!("{path}{name}[]."), &field["items"]);
    }
    text
}

/// One line of Markdown, in which `<name>` is not taken for a tag.
pub(super) fn prose(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let escape = |(place, part): (usize, &str)| match place % 2 {
        0 => part.replace('<', "&lt;"),
        _ => part.to_owned(),
    };
    line.split('`').enumerate().map(escape).collect::<Vec<_>>().join("`")
}

/// The required ones first, then by name, so that the order of a JSON map does not matter.
fn fields(schema: &Value) -> Vec<(&String, &Value, bool)> {
    let required =
        |name: &str| schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
    let properties = schema["properties"].as_object().into_iter().flatten();
    let mut fields: Vec<_> = properties.map(|(name, field)| (name, field, required(name))).collect();
    fields.sort_by_key(|&(name, _, required)| (!required, name));
    fields
}

fn variants(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

fn shape(schema: &Value, object: &dyn Fn(&Value) -> String) -> String {
    let of_type = |kind: &Value| match kind.as_str() {
        Some("array") => format!("[{}]", shape(&schema["items"], object)),
        Some("object") if !fields(schema).is_empty() => object(schema),
        Some("object") if schema["additionalProperties"].is_object() => {
            format!("{{[key]: {}}}", shape(&schema["additionalProperties"], object))
        }
        Some(kind) => kind.to_owned(),
        None => "any".to_owned(),
    };
    let choices: Vec<_> = if let Some(value) = schema.get("const") {
        vec![value.to_string()]
    } else if let Some(values) = schema["enum"].as_array() {
        values.iter().map(Value::to_string).collect()
    } else if let Some(variants) = variants(schema) {
        variants.iter().map(|variant| shape(variant, object)).collect()
    } else if let Some(kinds) = schema["type"].as_array() {
        kinds.iter().map(of_type).collect()
    } else {
        vec![of_type(&schema["type"])]
    };
    choices.join(" | ")
}
