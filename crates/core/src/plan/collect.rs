//! Turns what one source offers into catalog entries, setting aside the tools that no provider would take.

use std::sync::Arc;

use toolyard_extension_api::runtime::RuntimeSlot;
use toolyard_extension_api::{
    Catalog, Contribution, JsonRef, OmittedTool, PlannedTool, ToolExecutor, strict_mode_fault,
};

use crate::contain::contain;
use crate::limits::Limits;

/// The executors of one source, in the order in which it offered them.
pub(crate) type Runtimes = Arc<[Arc<dyn ToolExecutor>]>;

/// Asks a source for its tools. `slot` says where the plan will find each executor.
pub(super) fn collect(
    source: &Arc<str>,
    limits: &Limits,
    contribute: impl FnOnce(&mut Contribution),
    slot: impl Fn(usize, &Arc<dyn ToolExecutor>) -> RuntimeSlot,
) -> Result<(Catalog, Runtimes), String> {
    let mut contribution = Contribution::default();
    contain(|| contribute(&mut contribution))?;
    let offer = contribution.parts;
    let mut catalog = Catalog::default();
    let dependents = offer.dependents.into_iter().map(|(tool, kind)| (source.to_string(), tool, kind));
    catalog.parts.dependents.extend(dependents);
    catalog.parts.diagnostics = offer.diagnostics;
    catalog.parts.effects = offer.effects;
    catalog.parts.instructions =
        offer.instructions.into_iter().map(|text| (Arc::clone(source), text)).collect();
    let withheld =
        offer.withheld.into_iter().map(|(name, reason)| OmittedTool::new(name, Arc::clone(source), reason));
    catalog.parts.omitted.extend(withheld);
    if offer.tools.len() > limits.max_tools {
        let (count, limit) = (offer.tools.len(), limits.max_tools);
        catalog.warn(format!(
            "`{source}` offers {count} tools, over the limit of {limit}, so none of them is planned"
        ));
        let names = offer.tools.iter().filter_map(|tool| contain(|| tool.name()).ok());
        let reason = format!("its source offers {count} tools, over the limit of {limit}");
        catalog
            .parts
            .omitted
            .extend(names.map(|name| OmittedTool::new(name, Arc::clone(source), reason.clone())));
        return Ok((catalog, Runtimes::default()));
    }
    for (index, tool) in offer.tools.iter().enumerate() {
        match contain(|| PlannedTool::of(&**tool, Arc::clone(source), slot(index, tool))) {
            Ok(tool) => admit(tool, limits, &mut catalog),
            Err(fault) => catalog
                .warn(format!("a tool of `{source}` is skipped: while it described itself, it {fault}")),
        }
    }
    for spec in offer.hosted {
        admit(PlannedTool::hosted(spec, Arc::clone(source)), limits, &mut catalog);
    }
    for (name, reason) in &offer.explained {
        if let Some(tool) = catalog.get_mut(name) {
            tool.expose(tool.exposure(), reason);
        }
    }
    for (name, list) in &offer.inventories {
        if let Some(tool) = catalog.get_mut(name) {
            tool.set_description(format!("{}{list}", tool.spec().description()));
        }
    }
    catalog.parts.inventories = offer.inventories;
    catalog.parts.changing_namespaces = offer.changing_namespaces;
    Ok((catalog, offer.tools.into()))
}

fn admit(mut tool: PlannedTool, limits: &Limits, catalog: &mut Catalog) {
    let (name, source) = (tool.name().clone(), tool.source().to_owned());
    if let Some(fault) = fault_of(&tool, limits) {
        catalog.warn(format!("`{name}` of `{source}` is skipped: {fault}"));
        catalog.parts.omitted.push(OmittedTool::new(name, source.into(), fault));
        return;
    }
    let strict = tool.spec().functions().iter().find(|function| function.strict);
    if let Some(fault) = strict.and_then(|function| strict_mode_fault(&function.parameters)) {
        catalog.warn(format!("`{name}` of `{source}` is sent without `strict`: {fault}"));
        tool.edit_spec(|spec| spec.functions_mut().iter_mut().for_each(|function| function.strict = false));
    }
    catalog.parts.tools.push(tool);
}

fn fault_of(tool: &PlannedTool, limits: &Limits) -> Option<String> {
    if tool.spec().tool_names() != std::slice::from_ref(tool.name()) {
        return Some("its spec must declare exactly the tool that it names".into());
    }
    if tool.is_hosted() != tool.spec().payload_kind().is_none() {
        return Some(
            "a spec that the provider runs must be added with `add_hosted`, and no other spec may be".into(),
        );
    }
    if tool.spec_bytes() > limits.max_spec_bytes {
        return Some(format!(
            "its spec has {} bytes, over the limit of {}",
            tool.spec_bytes(),
            limits.max_spec_bytes
        ));
    }
    let is_object = |parameters: JsonRef<'_>| match parameters.at("type") {
        kind if kind.is_null() => parameters.is_object(),
        kind => kind == "object" || kind.items().any(|kind| kind == "object"),
    };
    if !tool.spec().functions().iter().all(|function| is_object(function.parameters.json().view())) {
        return Some(
            "its parameters must be an object, such as a struct with named fields or `NoArguments`".into(),
        );
    }
    tool.name_fault().map(str::to_owned)
}
