//! Providers take only a plain object at the root of a function's parameters.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::{Value, json};

use super::references::resolve;
use super::{LISTS_OF_SCHEMAS, MAPS_OF_SCHEMAS, Object, SCHEMAS};

const REFUSED_AT_ROOT: [&str; 6] = ["anyOf", "oneOf", "allOf", "$ref", "not", "enum"];
/// How far references and unions are followed in search of properties.
const MAX_DEPTH: usize = 16;
/// The most alternatives that a description spells out.
const MAX_FORMS: usize = 16;

/// Mends two slips of real servers: a whole schema under `properties`, and the properties with no schema around them.
pub(super) fn as_schema(mut root: Object) -> Object {
    let is_whole = |inner: &Value| inner["type"] == "object" && inner["properties"].is_object();
    if root.get("properties").is_some_and(is_whole)
        && let Some(Value::Object(inner)) = root.remove("properties")
    {
        root.extend(inner);
    }
    let is_keyword = |(key, value): (&String, &Value)| match key.as_str() {
        "type" | "title" | "description" | "required" | "enum" => !value.is_object(),
        "const" | "default" | "examples" | "minProperties" | "maxProperties" | "dependentRequired" => true,
        key => {
            key.starts_with('$')
                || [&MAPS_OF_SCHEMAS[..], &LISTS_OF_SCHEMAS, &SCHEMAS].iter().any(|keys| keys.contains(&key))
        }
    };
    if root.is_empty() || root.iter().any(is_keyword) {
        return root;
    }
    // A value that is no object is a sample, and says nothing certain about the parameter.
    root.values_mut().filter(|value| !value.is_object()).for_each(|value| *value = json!({}));
    Object::from_iter([("properties".into(), root.into())])
}

/// A plain object with the properties of every branch, which accepts all that `whole` does. `None` if it is plain.
pub(super) fn flatten(whole: &Value) -> Option<Value> {
    let root = whole.as_object().filter(|root| REFUSED_AT_ROOT.iter().any(|key| root.contains_key(*key)))?;
    let mut found = Gathered { root: whole, followed: HashSet::new(), properties: BTreeMap::new() };
    let required = found.gather(whole, 0);
    let properties = found.properties.into_iter().map(|(name, forms)| {
        let forms: Vec<_> = forms.into_values().collect();
        let schema = match (whole["properties"].get(name), forms.as_slice()) {
            (Some(own), _) => own.clone(),
            (None, [only]) => (*only).clone(),
            (None, _) => json!({"anyOf": forms}),
        };
        (name.to_owned(), schema)
    });

    let mut flat = root.clone();
    flat.retain(|key, _| !REFUSED_AT_ROOT.contains(&key.as_str()) && key != "unevaluatedProperties");
    flat.insert("properties".into(), Value::Object(properties.collect()));
    if !required.is_empty() {
        flat.insert("required".into(), required.into_iter().collect());
    }
    if let Some(choice) = choice(whole) {
        let description = format!("{} {choice}", whole["description"].as_str().unwrap_or_default());
        flat.insert("description".into(), description.trim_start().into());
    }
    Some(flat.into())
}

struct Gathered<'a> {
    root: &'a Value,
    followed: HashSet<&'a str>,
    /// The forms of each property, by their JSON text.
    properties: BTreeMap<&'a str, BTreeMap<String, &'a Value>>,
}

impl<'a> Gathered<'a> {
    /// Notes the properties of `schema` and its branches, and gives those that every instance must have.
    fn gather(&mut self, schema: &'a Value, depth: usize) -> BTreeSet<&'a str> {
        if depth > MAX_DEPTH {
            return BTreeSet::new();
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            self.properties.entry(name).or_default().insert(property.to_string(), property);
        }
        let mut required: BTreeSet<_> = required_names(schema).collect();
        let reference = schema["$ref"].as_str().filter(|reference| self.followed.insert(reference));
        let target = reference.and_then(|reference| resolve(self.root, reference));
        for part in schema["allOf"].as_array().into_iter().flatten().chain(target) {
            required.extend(self.gather(part, depth + 1));
        }
        for union in ["anyOf", "oneOf"] {
            let branches = schema[union].as_array().into_iter().flatten();
            let common = branches.map(|branch| self.gather(branch, depth + 1)).reduce(|a, b| &a & &b);
            required.extend(common.unwrap_or_default());
        }
        required
    }
}

fn required_names(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// In words, which sets of properties a union at the root asks for.
fn choice(whole: &Value) -> Option<String> {
    let (keyword, how_many) = [("oneOf", "exactly"), ("anyOf", "at least")]
        .into_iter()
        .find(|(keyword, _)| whole[keyword].is_array())?;
    let branches = whole[keyword].as_array().filter(|branches| branches.len() <= MAX_FORMS)?;
    let forms = branches.iter().map(|branch| {
        let branch =
            branch["$ref"].as_str().and_then(|reference| resolve(whole, reference)).unwrap_or(branch);
        let names: Vec<_> = required_names(branch).map(|name| format!("`{name}`")).collect();
        (!names.is_empty()).then(|| names.join(" and "))
    });
    let forms = forms.collect::<Option<BTreeSet<_>>>().filter(|forms| forms.len() > 1)?;
    Some(format!("Give {how_many} one of: {}.", Vec::from_iter(forms).join("; ")))
}
