//! Arguments that a tool's schema marks with `x-mcp-header`, which HTTP requests repeat as headers.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::HeaderName;
use serde_json::Value;

const MARK: &str = "x-mcp-header";

/// JSON pointers into the arguments, by header name.
#[derive(Default)]
pub(super) struct ParamHeaders(HashMap<HeaderName, String>);

/// Finds each tool's marks, and drops a tool with an invalid one, as the protocol requires.
pub(super) fn sift(tools: &mut Vec<Value>, warnings: &mut Vec<String>) -> HashMap<String, ParamHeaders> {
    let mut found = HashMap::new();
    tools.retain(|tool| {
        let name = tool["name"].as_str().unwrap_or_default();
        let mut headers = ParamHeaders::default();
        let checked = headers.collect(&tool["inputSchema"], Some(""));
        match checked {
            Ok(()) if headers.0.is_empty() => {}
            Ok(()) => drop(found.insert(name.to_owned(), headers)),
            Err(why) => {
                warnings.push(format!("skipped the tool `{}`: its {MARK} {why}", name.escape_debug()))
            }
        }
        checked.is_ok()
    });
    found
}

impl ParamHeaders {
    /// `pointer` is known for as long as only `properties` lead here from the root.
    fn collect(&mut self, schema: &Value, pointer: Option<&str>) -> Result<(), &'static str> {
        for item in schema.as_array().into_iter().flatten() {
            self.collect(item, None)?;
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match keyword.as_str() {
                MARK => self.add(value, &schema["type"], pointer)?,
                "const" | "default" | "enum" | "examples" | "dependentRequired" => {}
                "properties" | "patternProperties" | "$defs" | "definitions" | "dependencies"
                | "dependentSchemas" => {
                    for (name, inner) in value.as_object().into_iter().flatten() {
                        let pointer = pointer.filter(|_| keyword == "properties").map(|pointer| {
                            format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
                        });
                        self.collect(inner, pointer.as_deref())?;
                    }
                }
                _ => self.collect(value, None)?,
            }
        }
        Ok(())
    }

    fn add(&mut self, mark: &Value, kind: &Value, pointer: Option<&str>) -> Result<(), &'static str> {
        let pointer = pointer.filter(|pointer| !pointer.is_empty()).ok_or("is not on a plain property")?;
        let name = (mark.as_str().filter(|name| !name.is_empty()))
            .and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok())
            .ok_or("is not a valid header name")?;
        if !matches!(kind.as_str(), Some("string" | "integer" | "boolean")) {
            return Err("is on a property that is not a string, integer or boolean");
        }
        self.0.insert(name, pointer.to_owned()).map_or(Ok(()), |_| Err("names one header twice"))
    }

    pub(super) fn of(&self, arguments: &Value) -> Vec<(String, String)> {
        let header = |(name, pointer): (&HeaderName, &String)| match arguments.pointer(pointer)? {
            Value::String(text) => Some((name.to_string(), encode(text))),
            value @ (Value::Number(_) | Value::Bool(_)) => Some((name.to_string(), value.to_string())),
            _ => None,
        };
        self.0.iter().filter_map(header).collect()
    }
}

/// Text as a header value, in Base64 where HTTP would change or refuse it.
pub(super) fn encode(text: &str) -> String {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}
