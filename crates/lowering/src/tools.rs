use std::sync::Arc;

use serde_json::json;
use toolyard_protocol::{
    Diagnostic, FreeformFormat, FreeformSpec, FunctionSpec, PayloadKind, Schema, Severity, ToolList,
    ToolName, ToolSearchSpec, ToolSpec,
};

use crate::names::Names;
use crate::target::{Form, Target};
use crate::{reserved, schema};

/// The one parameter of a lowered freeform tool.
pub(crate) const INPUT: &str = "input";

/// The wire copy of a tool list.
#[derive(Clone, Debug, Default)]
pub(crate) struct WireTools {
    pub(crate) list: ToolList,
    /// Empty unless the form is [`Form::Functions`].
    pub(crate) names: Arc<Names>,
    /// The hits that searches declare in their own outputs. Empty if the form is [`Form::Functions`].
    pub(crate) found: Vec<ToolName>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl WireTools {
    pub(crate) fn new(specs: &[ToolSpec], target: Target) -> Self {
        let mut tools = Self::default();
        let mut kept: Vec<_> =
            specs.iter().filter_map(|spec| mend(spec, target, &mut tools.diagnostics)).collect();
        if target.form == Form::Functions {
            let mut names = Names::default();
            names.add(kept.iter().flat_map(declared));
            kept = kept.iter().flat_map(|spec| flatten(spec, &names)).map(ToolSpec::from).collect();
            tools.names = Arc::new(names);
        }
        let count: usize = kept.iter().map(|spec| spec.functions().len().max(1)).sum();
        if let Some(cap) = target.max_tools.filter(|cap| count > *cap) {
            let message = format!(
                "the request has {count} tools, and the provider takes at most {cap}: offer fewer, or defer some"
            );
            tools.diagnostics.push(Diagnostic::new(Severity::Error, message));
        }
        tools.list = kept.into();
        tools
    }
}

pub(crate) fn declared(spec: &ToolSpec) -> impl Iterator<Item = (ToolName, PayloadKind)> {
    let kind = spec.payload_kind();
    spec.tool_names().into_iter().filter_map(move |tool| Some((tool, kind?)))
}

/// The spec with its schemas' gaps filled, less the tools that cannot be sent.
pub(crate) fn mend(spec: &ToolSpec, target: Target, diagnostics: &mut Vec<Diagnostic>) -> Option<ToolSpec> {
    let mut leave_out = |tool: &ToolName, why: &str| {
        diagnostics.push(Diagnostic::warning(format!("`{tool}` is not offered to the model: {why}")));
    };
    if spec.payload_kind().is_none() && target.form != Form::Native {
        let why = match target.form {
            Form::Functions => "it is a hosted tool, and this provider takes only functions",
            _ => "it is a hosted tool, and Responses Lite carries none",
        };
        spec.tool_names().iter().for_each(|tool| leave_out(tool, why));
        return None;
    }
    let mut fill = |tool: ToolName, parameters: &mut Schema| match schema::wire_copy(parameters, target) {
        Some(copy) => {
            *parameters = copy;
            true
        }
        None => {
            leave_out(&tool, "its parameters must be a schema of type `object`");
            false
        }
    };
    let mut spec = spec.clone();
    let usable = match &mut spec {
        ToolSpec::Function(function) => fill(ToolName::plain(&*function.name), &mut function.parameters),
        ToolSpec::ToolSearch(search) => fill(ToolName::plain(ToolSearchSpec::NAME), &mut search.parameters),
        ToolSpec::Namespace(namespace) => {
            namespace.tools.retain_mut(|function| {
                fill(ToolName::namespaced(&*namespace.name, &*function.name), &mut function.parameters)
            });
            !namespace.tools.is_empty()
        }
        _ => true,
    };
    if target.reserves_namespaces {
        reserved::rename(&mut spec);
    }
    usable.then_some(spec)
}

/// The spec's tools as plain functions.
pub(crate) fn flatten(spec: &ToolSpec, names: &Names) -> Vec<FunctionSpec> {
    let mut functions = match spec {
        ToolSpec::Freeform(tool) => vec![freeform_function(tool)],
        ToolSpec::ToolSearch(search) => {
            vec![FunctionSpec::new(ToolSearchSpec::NAME, &*search.description, search.parameters.clone())]
        }
        _ => spec.functions().to_vec(),
    };
    for (function, tool) in functions.iter_mut().zip(spec.tool_names()) {
        function.name = names.flat(&tool);
        function.defer_loading = false;
    }
    // A namespace's description has no place of its own, and is too long to repeat for each function.
    if let (ToolSpec::Namespace(namespace), Some(first)) = (spec, functions.first_mut()) {
        let about = namespace.description.trim();
        if !about.is_empty() && about != format!("The {} tools.", namespace.name) {
            first.description += &format!("\n\nAbout all the {} tools: {about}", namespace.name);
        }
    }
    functions
}

fn freeform_function(tool: &FreeformSpec) -> FunctionSpec {
    let mut description = format!("{}\n\nPut the whole raw text in the string `{INPUT}`.", tool.description);
    if let FreeformFormat::Grammar(grammar) = &tool.format {
        description += &format!(" It must match this {} grammar:\n{}", grammar.syntax, grammar.definition);
    }
    let parameters = json!({
        "type": "object",
        "properties": {INPUT: {"type": "string", "description": "The tool's raw input."}},
        "required": [INPUT],
        "additionalProperties": false,
    });
    FunctionSpec::new(&*tool.name, description.trim_start(), parameters)
}
