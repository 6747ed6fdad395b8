//! Keeps the extensions' instructions true to the finished plan.

use toolyard_extension_api::{Catalog, PlannedTool, StepContext, ToolExposure, ToolMode, ToolShapes};

/// Drops each text that is about tools which the model cannot reach, and follows renames in the others.
pub(super) fn fit(step: &StepContext, catalog: &mut Catalog) {
    let texts = std::mem::take(&mut catalog.parts.instructions).into_iter();
    let fitted = texts.filter_map(|(source, text)| Some((fitted(step, catalog, &source, &text)?, source)));
    catalog.parts.instructions = fitted.map(|(text, source)| (source, text)).collect();
}

fn fitted(step: &StepContext, catalog: &Catalog, source: &str, text: &str) -> Option<String> {
    let (reached, unreached): (Vec<_>, Vec<_>) =
        catalog.tools().filter(|tool| tool.source() == source).partition(|tool| is_reachable(step, tool));
    let omitted = catalog.parts.omitted.iter().filter(|tool| tool.source() == source).map(|tool| tool.name());
    let lost: Vec<_> = unreached.iter().map(|tool| tool.declared_name()).chain(omitted).collect();
    if reached.is_empty() && !lost.is_empty() {
        return None;
    }
    let quoted = |name: &dyn std::fmt::Display| format!("`{name}`");
    // A source may withhold one tool and offer another under the same name.
    let is_misleading = lost.iter().any(|name| {
        text.contains(&quoted(name)) && !reached.iter().any(|tool| tool.declared_name() == *name)
    });
    let renamed = reached.iter().filter(|tool| tool.name() != tool.declared_name());
    (!is_misleading).then(|| {
        renamed.fold(text.to_owned(), |text, tool| {
            text.replace(&quoted(tool.declared_name()), &quoted(tool.name()))
        })
    })
}

fn is_reachable(step: &StepContext, tool: &PlannedTool) -> bool {
    let settings = step.settings();
    let has_scripts = settings.tool_mode() != ToolMode::Direct
        && settings.provider.tool_shapes != ToolShapes::FunctionsOnly;
    tool.is_visible()
        || (tool.exposure() == ToolExposure::Deferred && tool.is_findable())
        || (has_scripts && tool.exposure().is_nestable())
}
