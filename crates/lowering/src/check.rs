use std::collections::HashSet;

use toolyard_protocol::{FreeformFormat, Schema, ToolSpec};
use toolyard_tools::strict_mode_fault;

use crate::names::{MAX_NAME_BYTES, is_legal};
use crate::schema;
use crate::target::Target;

/// What some provider would refuse in this spec, a sentence for each fault. Empty if all take it.
///
/// What lowering mends without loss, such as an array without `items`, is no fault. A union at the root is one,
/// since the model is shown a looser schema.
///
/// ```
/// use toolyard_lowering::spec_faults;
/// use toolyard_protocol::{Schema, ToolSpec};
///
/// assert!(spec_faults(&ToolSpec::function("clock.curr_time", "Tells the time.", Schema::no_parameters())).is_empty());
/// assert_eq!(spec_faults(&ToolSpec::function("tell time", "Tells the time.", Schema::no_parameters())).len(), 1);
/// ```
pub fn spec_faults(spec: &ToolSpec) -> Vec<String> {
    let mut faults = Vec::new();
    match spec {
        ToolSpec::Namespace(namespace) => {
            faults.extend(name_fault(&namespace.name));
            if namespace.tools.is_empty() {
                faults.push(format!("the namespace `{}` needs at least one function", namespace.name));
            }
        }
        ToolSpec::Freeform(tool) => {
            faults.extend(name_fault(&tool.name));
            if let FreeformFormat::Grammar(grammar) = &tool.format
                && (!matches!(grammar.syntax.as_str(), "lark" | "regex")
                    || grammar.definition.trim().is_empty())
            {
                faults
                    .push(format!("the grammar of `{}` must be `lark` or `regex`, and not empty", tool.name));
            }
        }
        ToolSpec::ToolSearch(search) => faults.extend(parameters_fault("tool_search", &search.parameters)),
        _ => {}
    }
    let mut seen = HashSet::new();
    for function in spec.functions() {
        let name = &function.name;
        faults.extend(name_fault(name));
        if !seen.insert(name) {
            faults.push(format!("`{name}` is declared twice"));
        }
        faults.extend(parameters_fault(name, &function.parameters));
        if function.strict
            && let Some(fault) = strict_mode_fault(&function.parameters)
        {
            faults.push(format!("`{name}` asks for strict mode, but its schema does not qualify: {fault}"));
        }
    }
    faults
}

fn name_fault(name: &str) -> Option<String> {
    (!is_legal(name, MAX_NAME_BYTES))
        .then(|| format!("the name `{name}` must be 1 to {MAX_NAME_BYTES} ASCII letters, digits, `_` or `-`"))
}

fn parameters_fault(name: &str, parameters: &Schema) -> Option<String> {
    if schema::wire_copy(parameters, Target::NATIVE).is_none() {
        return Some(format!("the parameters of `{name}` must be a schema of type `object`"));
    }
    let union = ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .find(|keyword| parameters.json().view().get(keyword).is_some())?;
    Some(format!("the parameters of `{name}` have `{union}` at the root; move it into a property"))
}
