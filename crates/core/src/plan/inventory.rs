//! The part of a description that changes as sources come and go.

use std::collections::BTreeMap;

use toolyard_extension_api::{ToolList, ToolSpec};

/// The list that ends a tool's description, by the tool's name.
pub type Inventories = BTreeMap<String, String>;

/// `specs`, whose descriptions end in the `present` lists, with the `wanted` ones.
pub(super) fn with_lists(specs: &[ToolSpec], present: &Inventories, wanted: &Inventories) -> ToolList {
    let mut specs = specs.to_vec();
    for spec in &mut specs {
        let names = spec.tool_names();
        let descriptions = match spec {
            ToolSpec::ToolSearch(search) => vec![&mut search.description],
            ToolSpec::Freeform(tool) => vec![&mut tool.description],
            spec => spec.functions_mut().iter_mut().map(|function| &mut function.description).collect(),
        };
        for (name, description) in names.iter().map(ToString::to_string).zip(descriptions) {
            if let Some((present, wanted)) = present.get(&name).zip(wanted.get(&name))
                && let Some(start) = description.strip_suffix(present)
            {
                *description = format!("{start}{wanted}");
            }
        }
    }
    specs.into()
}
