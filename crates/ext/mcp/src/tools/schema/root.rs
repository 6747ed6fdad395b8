use toolyard_extension_api::{Holds, Json, JsonRef};

/// Mends two slips of real servers: a whole schema under `properties`, and the properties with no schema around them.
pub(super) fn as_schema(root: &Json) -> Json {
    let inner = root.at("properties");
    let root = if inner.at("type") == "object" && inner.at("properties").is_object() {
        Json::object(
            root.view().fields().filter(|(keyword, _)| keyword != "properties").chain(inner.fields()),
        )
    } else {
        root.clone()
    };
    let is_keyword = |key: &str, value: JsonRef<'_>| match key {
        "type" | "title" | "description" | "required" | "enum" => !value.is_object(),
        "const" | "default" | "examples" | "minProperties" | "maxProperties" | "dependentRequired" => true,
        // With no other keyword beside it, it is a parameter.
        "dependencies" => false,
        key => key.starts_with('$') || Holds::of(key).is_some(),
    };
    if root.text() == "{}" || root.view().fields().any(|(key, value)| is_keyword(&key, value)) {
        return root;
    }
    // A value that is no object is a sample, and says nothing certain about the parameter.
    let schema = |value: JsonRef<'_>| if value.is_object() { value.into() } else { Json::empty_object() };
    Json::object([(
        "properties",
        Json::object(root.view().fields().map(|(name, value)| (name, schema(value)))),
    )])
}
