//! The JSON form of declarations, in which clients send them and threads keep them.

use std::borrow::Cow;

use toolyard_extension_api::{FunctionSpec, Json, JsonRef, NamespaceSpec, ToolSpec};

use crate::DeclarationError;
use crate::rules::label;

pub(crate) fn read(tools: JsonRef<'_>) -> Result<Vec<ToolSpec>, DeclarationError> {
    if !tools.is_array() && !tools.is_null() {
        return Err(DeclarationError::new("`dynamicTools`", "it must be an array"));
    }
    let specs = tools.items().enumerate().map(|(index, value)| {
        let entry = Entry { value, index, namespace: None };
        match value.at("type").as_str().as_deref() {
            Some("function") => entry.function().map(ToolSpec::from),
            Some("namespace") => entry.namespace().map(ToolSpec::from),
            _ => Err(entry.refuse("`type` must be `function` or `namespace`")),
        }
    });
    specs.collect()
}

pub(crate) fn write(specs: &[ToolSpec]) -> Json {
    let function = |function: &FunctionSpec| {
        Json::object([
            ("type", "function".into()),
            ("name", function.name.as_str().into()),
            ("description", function.description.as_str().into()),
            ("inputSchema", function.parameters.json().clone()),
            ("deferLoading", function.defer_loading.into()),
        ])
    };
    let mut entries = Vec::new();
    for spec in specs {
        let functions = spec.functions().iter().map(function);
        match spec {
            ToolSpec::Namespace(namespace) => entries.push(Json::object([
                ("type", "namespace".into()),
                ("name", namespace.name.as_str().into()),
                ("description", namespace.description.as_str().into()),
                ("tools", Json::array(functions)),
            ])),
            _ => entries.extend(functions),
        }
    }
    Json::array(entries)
}

/// One element of the array, or of a namespace's `tools`.
struct Entry<'a> {
    value: JsonRef<'a>,
    index: usize,
    namespace: Option<&'a str>,
}

impl<'a> Entry<'a> {
    fn function(&self) -> Result<FunctionSpec, DeclarationError> {
        let name = self.name()?;
        let schema = self.value.get("inputSchema").ok_or_else(|| self.refuse("`inputSchema` is missing"))?;
        let mut function = FunctionSpec::new(name, self.description()?, Json::from(schema));
        let deferred = self.value.at("deferLoading");
        let deferred = deferred.as_bool().or(deferred.is_null().then_some(false));
        function.defer_loading =
            deferred.ok_or_else(|| self.refuse("`deferLoading` must be true or false"))?;
        Ok(function)
    }

    fn namespace(&self) -> Result<NamespaceSpec, DeclarationError> {
        let (name, tools) = (self.name()?, self.value.at("tools"));
        if !tools.is_array() {
            return Err(self.refuse("`tools` must be an array"));
        }
        let functions = tools.items().enumerate().map(|(index, value)| {
            let entry = Entry { value, index, namespace: Some(&name) };
            if value.at("type") != "function" {
                return Err(entry.refuse("inside a namespace, `type` must be `function`"));
            }
            entry.function()
        });
        Ok(NamespaceSpec::new(&*name, self.description()?, functions.collect::<Result<Vec<_>, _>>()?))
    }

    fn name(&self) -> Result<Cow<'a, str>, DeclarationError> {
        self.value.at("name").as_str().ok_or_else(|| self.refuse("`name` must be a string"))
    }

    fn description(&self) -> Result<Cow<'a, str>, DeclarationError> {
        let description = self.value.at("description");
        let description = description.as_str().or(description.is_null().then(Cow::default));
        description.ok_or_else(|| self.refuse("`description` must be a string"))
    }

    fn refuse(&self, rule: &str) -> DeclarationError {
        let kind = if self.value.at("type") == "namespace" { "namespace" } else { "tool" };
        let name = self.value.at("name").as_str().unwrap_or_default();
        DeclarationError::new(label(kind, self.namespace, &name, self.index), rule)
    }
}
