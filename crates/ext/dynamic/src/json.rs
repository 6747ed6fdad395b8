//! The JSON form of declarations, in which clients send them and threads keep them.

use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{FunctionSpec, NamespaceSpec, ToolSpec, json};

use crate::DeclarationError;
use crate::rules::label;

pub(crate) fn read(tools: &Value) -> Result<Vec<ToolSpec>, DeclarationError> {
    let entries = match tools {
        Value::Null => return Ok(Vec::new()),
        Value::Array(entries) => entries,
        _ => return Err(DeclarationError::new("`dynamicTools`", "it must be an array")),
    };
    let specs = entries.iter().enumerate().map(|(index, value)| {
        let entry = Entry { value, index, namespace: None };
        match value["type"].as_str() {
            Some("function") => entry.function().map(ToolSpec::from),
            Some("namespace") => entry.namespace().map(ToolSpec::from),
            _ => Err(entry.refuse("`type` must be `function` or `namespace`")),
        }
    });
    specs.collect()
}

pub(crate) fn write(specs: &[ToolSpec]) -> Value {
    let function = |function: &FunctionSpec| {
        json!({
            "type": "function",
            "name": function.name,
            "description": function.description,
            "inputSchema": function.parameters,
            "deferLoading": function.defer_loading,
        })
    };
    let mut entries = Vec::new();
    for spec in specs {
        let functions = spec.functions().iter().map(function);
        match spec {
            ToolSpec::Namespace(namespace) => entries.push(json!({
                "type": "namespace",
                "name": namespace.name,
                "description": namespace.description,
                "tools": functions.collect::<Value>(),
            })),
            _ => entries.extend(functions),
        }
    }
    entries.into()
}

/// One element of the array, or of a namespace's `tools`.
struct Entry<'a> {
    value: &'a Value,
    index: usize,
    namespace: Option<&'a str>,
}

impl<'a> Entry<'a> {
    fn function(&self) -> Result<FunctionSpec, DeclarationError> {
        let name = self.name()?;
        let schema = self.value.get("inputSchema").ok_or_else(|| self.refuse("`inputSchema` is missing"))?;
        let mut function = FunctionSpec::new(name, self.description()?, schema.clone());
        function.defer_loading = match self.value["deferLoading"] {
            Value::Null => false,
            Value::Bool(deferred) => deferred,
            _ => return Err(self.refuse("`deferLoading` must be true or false")),
        };
        Ok(function)
    }

    fn namespace(&self) -> Result<NamespaceSpec, DeclarationError> {
        let name = self.name()?;
        let tools = self.value["tools"].as_array().ok_or_else(|| self.refuse("`tools` must be an array"))?;
        let functions = tools.iter().enumerate().map(|(index, value)| {
            let entry = Entry { value, index, namespace: Some(name) };
            match value["type"].as_str() {
                Some("function") => entry.function(),
                _ => Err(entry.refuse("inside a namespace, `type` must be `function`")),
            }
        });
        Ok(NamespaceSpec::new(name, self.description()?, functions.collect::<Result<Vec<_>, _>>()?))
    }

    fn name(&self) -> Result<&'a str, DeclarationError> {
        self.value["name"].as_str().ok_or_else(|| self.refuse("`name` must be a string"))
    }

    fn description(&self) -> Result<&'a str, DeclarationError> {
        match &self.value["description"] {
            Value::Null => Ok(""),
            Value::String(description) => Ok(description),
            _ => Err(self.refuse("`description` must be a string")),
        }
    }

    fn refuse(&self, rule: &str) -> DeclarationError {
        let kind = if self.value["type"] == "namespace" { "namespace" } else { "tool" };
        let name = self.value["name"].as_str().unwrap_or_default();
        DeclarationError::new(label(kind, self.namespace, name, self.index), rule)
    }
}
