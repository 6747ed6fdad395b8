use toolyard_extension_api::{Holds, JsonMap, JsonTree};

/// Mends two slips of real servers: a whole schema under `properties`, and the properties with no schema around them.
pub(super) fn as_schema(mut root: JsonMap) -> JsonMap {
    if root["properties"]["type"] == "object"
        && root["properties"]["properties"].is_object()
        && let Some(JsonTree::Object(mut inner)) = root.remove("properties")
    {
        inner.iter_mut().for_each(|(keyword, value)| root.insert(keyword, std::mem::take(value)));
    }
    let is_keyword = |(key, value): (&str, &JsonTree)| match key {
        "type" | "title" | "description" | "required" | "enum" => !value.is_object(),
        "const" | "default" | "examples" | "minProperties" | "maxProperties" | "dependentRequired" => true,
        // With no other keyword beside it, it is a parameter.
        "dependencies" => false,
        key => key.starts_with('$') || Holds::of(key).is_some(),
    };
    if root.is_empty() || root.iter().any(is_keyword) {
        return root;
    }
    // A value that is no object is a sample, and says nothing certain about the parameter.
    for (_, sample) in root.iter_mut().filter(|(_, value)| !value.is_object()) {
        *sample = JsonMap::default().into();
    }
    JsonMap::from_iter([("properties", root)])
}
