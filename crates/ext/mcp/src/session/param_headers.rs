//! Arguments that a tool's schema marks with `x-mcp-header`, which HTTP requests repeat as headers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::HeaderName;
use toolyard_extension_api::{Json, JsonKind, JsonRef, SchemaTree, Subschema, preview};

const MARK: &str = "x-mcp-header";

/// The marks on a value and on the properties inside it.
#[derive(Default)]
pub(super) struct ParamHeaders {
    own: Option<HeaderName>,
    inner: HashMap<String, ParamHeaders>,
}

/// Finds each tool's marks, and drops a tool with an invalid one, as the protocol requires.
pub(super) fn sift(
    tools: &mut Vec<Json>,
    warnings: &mut Vec<String>,
    max_schema_bytes: usize,
) -> HashMap<String, Arc<ParamHeaders>> {
    let mut found = HashMap::new();
    tools.retain(|tool| {
        let schema = if tool.text().contains(MARK) { tool.at("inputSchema") } else { return true };
        // A larger one is never offered.
        if schema.text().len() > max_schema_bytes {
            return true;
        }
        let name = tool.at("name").as_str().unwrap_or_default();
        ParamHeaders::of_schema(SchemaTree::new(schema).root())
            .map(|headers| found.insert(name.to_string(), Arc::new(headers)))
            .map_err(|why| {
                warnings
                    .push(format!("skipped the tool `{}`: its {MARK} {why}", preview(&name).escape_debug()))
            })
            .is_ok()
    });
    found
}

impl ParamHeaders {
    fn of_schema(root: Subschema<'_>) -> Result<Self, &'static str> {
        let mut names = HashSet::new();
        let headers = Self::collect(root, &mut names)?;
        if headers.own.is_some() || count_marks(root) > names.len() {
            return Err("is not on a plain property");
        }
        Ok(headers)
    }

    /// Takes the marks to which only `properties` lead.
    fn collect(schema: Subschema<'_>, names: &mut HashSet<HeaderName>) -> Result<Self, &'static str> {
        let mut headers = Self::default();
        if let Some(mark) = schema.get(MARK) {
            let name = (mark.as_str().filter(|name| !name.is_empty()))
                .and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok())
                .ok_or("is not a valid header name")?;
            if !matches!(schema.at("type").as_str(), Some("string" | "integer" | "boolean")) {
                return Err("is on a property that is not a string, integer or boolean");
            } else if !names.insert(name.clone()) {
                return Err("names one header twice");
            }
            headers.own = Some(name);
        }
        for (name, property) in schema.named("properties") {
            let inner = Self::collect(property, names)?;
            if inner.own.is_some() || !inner.inner.is_empty() {
                headers.inner.insert(name.to_owned(), inner);
            }
        }
        Ok(headers)
    }

    pub(super) fn of(&self, value: JsonRef<'_>) -> Vec<(String, String)> {
        let text = |name: &HeaderName| match value.kind() {
            JsonKind::String => Some((name.to_string(), encode(&value.as_str()?))),
            JsonKind::Number | JsonKind::Bool => Some((name.to_string(), value.to_string())),
            _ => None,
        };
        let inner = value.fields().filter_map(|(name, field)| Some(self.inner.get(&*name)?.of(field)));
        self.own.as_ref().and_then(text).into_iter().chain(inner.flatten()).collect()
    }
}

/// Wherever they are, also where only a reference leads.
fn count_marks(root: Subschema<'_>) -> usize {
    let (mut seen, mut pending, mut marks) = (HashSet::new(), vec![root], 0);
    while let Some(start) = pending.pop() {
        if seen.contains(&start.place()) {
            continue;
        }
        for schema in start.descendants().filter(|schema| seen.insert(schema.place())) {
            marks += usize::from(schema.get(MARK).is_some());
            pending.extend(schema.target());
        }
    }
    marks
}

/// Text as a header value, in Base64 where HTTP would change or refuse it.
pub(super) fn encode(text: &str) -> String {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}
