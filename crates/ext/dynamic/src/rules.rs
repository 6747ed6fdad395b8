//! What a declaration must keep to.

use std::collections::HashSet;
use std::sync::Mutex;

use toolyard_base::lock;
use toolyard_extension_api::{FunctionSpec, Json, NamespaceSpec, SchemaCheck, SchemaError, ToolSpec};

const MAX_NAME: usize = 128;
const MAX_NAMESPACE: usize = 64;
const MAX_NAMESPACE_DESCRIPTION: usize = 1024;
/// Compiling takes up to 200 times a schema's size. A larger one is left to the plan, whose limit the host sets.
const MAX_COMPILED_BYTES: usize = 1 << 20;
/// Larger schemas are compiled one at a time, so that many threads' together cannot exhaust the memory.
const MAX_PARALLEL_BYTES: usize = 16 << 10;
static LARGE_SCHEMA: Mutex<()> = Mutex::new(());

const RESERVED_NAMESPACES: [&str; 15] = [
    "api_tool",
    "browser",
    "collaboration",
    "computer",
    "container",
    "file_search",
    "functions",
    "image_gen",
    "multi_tool_use",
    "python",
    "python_user_visible",
    "submodel_delegator",
    "terminal",
    "tool_search",
    "web",
];

/// The first declaration that breaks a rule. It prints the tool and the rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{subject} is refused: {rule}")]
pub struct DeclarationError {
    subject: String,
    rule: String,
}

impl DeclarationError {
    pub(crate) fn new(subject: impl Into<String>, rule: impl Into<String>) -> Self {
        Self { subject: subject.into(), rule: rule.into() }
    }
}

/// Names a declaration in a refusal, by its place if it has no name.
pub(crate) fn label(kind: &str, namespace: Option<&str>, name: &str, index: usize) -> String {
    let shown = |name: &str| {
        let start: String = name.chars().take(MAX_NAME).collect();
        format!("{}{}", start.escape_debug(), if start.len() < name.len() { "…" } else { "" })
    };
    match (namespace.map(shown), shown(name)) {
        (None, name) if name.is_empty() => format!("the dynamic {kind} at index {index}"),
        (Some(namespace), name) if name.is_empty() => {
            format!("the dynamic {kind} at index {index} of `{namespace}`")
        }
        (None, name) => format!("the dynamic {kind} `{name}`"),
        (Some(namespace), name) => format!("the dynamic {kind} `{namespace}.{name}`"),
    }
}

pub(crate) fn check(specs: &[ToolSpec]) -> Result<(), DeclarationError> {
    let (mut functions, mut namespaces) = (HashSet::new(), HashSet::new());
    for (index, spec) in specs.iter().enumerate() {
        let refuse = |kind, name: &str, rule| DeclarationError::new(label(kind, None, name, index), rule);
        match spec {
            ToolSpec::Function(function) => {
                check_function(function, &mut functions)
                    .map_err(|rule| refuse("tool", &function.name, rule))?;
                if function.defer_loading {
                    return Err(refuse(
                        "tool",
                        &function.name,
                        "a deferred tool must be in a namespace".into(),
                    ));
                }
            }
            ToolSpec::Namespace(namespace) => {
                check_namespace(namespace, &mut namespaces)
                    .map_err(|rule| refuse("namespace", &namespace.name, rule))?;
                check_members(namespace)?;
            }
            other => {
                let name: String = other.tool_names().iter().map(ToString::to_string).collect();
                return Err(refuse("tool", &name, "only functions and namespaces can be declared".into()));
            }
        }
    }
    Ok(())
}

fn check_members(namespace: &NamespaceSpec) -> Result<(), DeclarationError> {
    let mut seen = HashSet::new();
    namespace.tools.iter().enumerate().try_for_each(|(index, function)| {
        check_function(function, &mut seen).map_err(|rule| {
            DeclarationError::new(label("tool", Some(&namespace.name), &function.name, index), rule)
        })
    })
}

fn check_namespace<'a>(namespace: &'a NamespaceSpec, seen: &mut HashSet<&'a str>) -> Result<(), String> {
    check_name(&namespace.name, MAX_NAMESPACE, seen)?;
    if RESERVED_NAMESPACES.contains(&namespace.name.as_str()) {
        return Err("the Responses API reserves this namespace".into());
    }
    check_length("description", &namespace.description, MAX_NAMESPACE_DESCRIPTION)
}

fn check_function<'a>(function: &'a FunctionSpec, seen: &mut HashSet<&'a str>) -> Result<(), String> {
    check_name(&function.name, MAX_NAME, seen)?;
    let schema = function.parameters.json();
    let kind = schema.at("type");
    let takes_object = kind == "object"
        || kind.items().any(|kind| kind == "object")
        || kind.is_null() && schema.view().is_object();
    if !takes_object {
        return Err(r#"its schema must describe an object, as {"type": "object"} does"#.into());
    }
    if schema.text().len() > MAX_COMPILED_BYTES {
        return Ok(());
    }
    let is_large = schema.text().len() > MAX_PARALLEL_BYTES;
    let _turn = is_large.then(|| lock(&LARGE_SCHEMA));
    // Any value will do: the check compiles the schema before it looks at one.
    match SchemaCheck::new(function.parameters.clone()).validate(Json::default()) {
        Err(unusable @ SchemaError::Unusable(_)) => Err(unusable.to_string()),
        _ => Ok(()),
    }
}

fn check_name<'a>(name: &'a str, max: usize, seen: &mut HashSet<&'a str>) -> Result<(), String> {
    if name.is_empty() {
        return Err("its name is empty".into());
    }
    if name.trim() != name {
        return Err("its name starts or ends with white space".into());
    }
    if let Some(stray) =
        name.chars().find(|&letter| !letter.is_ascii_alphanumeric() && !"_-".contains(letter))
    {
        return Err(format!("its name has {stray:?}, and may have only ASCII letters, digits, `_` and `-`"));
    }
    check_length("name", name, max)?;
    if name == "mcp" || name.starts_with("mcp__") {
        return Err("`mcp` and names that start with `mcp__` are reserved for MCP servers".into());
    }
    if !seen.insert(name) {
        return Err("it is declared twice".into());
    }
    Ok(())
}

fn check_length(what: &str, text: &str, max: usize) -> Result<(), String> {
    match text.chars().count() {
        length if length > max => Err(format!("its {what} has {length} characters, over the limit of {max}")),
        _ => Ok(()),
    }
}
