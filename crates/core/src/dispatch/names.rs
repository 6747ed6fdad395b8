//! What a model meant by a name that no tool has.

use toolyard_extension_api::{
    PayloadKind, PlannedTool, ResponseItem, Spelling, ToolExposure, ToolName, ToolSearchSpec, ToolShapes,
    preview,
};

use crate::found::was_found;
use crate::router::ToolRouter;

/// Gives a call its tool's real name. Lowering knows the flat names only of the tools that the model was shown.
pub(super) fn unflatten(router: &ToolRouter, item: &mut ResponseItem) {
    /// The longest namespace.
    const REACH: usize = 64;
    let ResponseItem::FunctionCall(call) = item else { return };
    let is_flat = call.namespace.as_deref().is_none_or(str::is_empty) && call.name.contains("__");
    if !is_flat || router.plan().get(ToolName::plain(&*call.name)).is_some() {
        return;
    }
    let splits = call.name.char_indices().take(REACH + 1).filter_map(|(at, _)| {
        Some(ToolName::namespaced(&call.name[..at], call.name[at..].strip_prefix("__")?))
    });
    let deferred = splits
        .filter(|name| router.plan().get(name).is_some_and(|tool| tool.exposure() == ToolExposure::Deferred));
    if let [tool] = &deferred.collect::<Vec<_>>()[..] {
        (call.namespace, call.name) = (tool.namespace().map(str::to_owned), tool.name().to_owned());
    }
}

pub(super) fn unsupported(router: &ToolRouter, tool: &ToolName, kind: PayloadKind) -> String {
    let what = if kind == PayloadKind::Custom { "custom tool call" } else { "call" };
    let mut text = format!("unsupported {what}: {}", preview(&tool.to_string()));
    let near = near_names(router, tool);
    if near.is_empty() {
        return text;
    }
    let spelt: Vec<_> = near.iter().map(|tool| spell(router, tool.name())).collect();
    text = format!("{text}\nDid you mean {}?", spelt.join(" or "));
    let is_unloaded = |tool: &&PlannedTool| {
        tool.exposure() == ToolExposure::Deferred && !was_found(router.step().history(), tool.name())
    };
    if near.iter().any(is_unloaded) && router.plan().get(ToolSearchSpec::NAME).is_some() {
        text += " If it is not in your tool list, load it with `tool_search` first.";
    }
    text
}

/// The known tools whose names are closest.
fn near_names<'a>(router: &'a ToolRouter, tool: &ToolName) -> Vec<&'a PlannedTool> {
    const MOST: usize = 3;
    let whole = Spelling::of(&tool.to_string());
    let last = Spelling::of(tool.name().rsplit('.').next().unwrap_or_default());
    let known =
        router.plan().tools().filter(|known| !known.is_hosted() && known.exposure() != ToolExposure::Hidden);
    let mut near: Vec<_> = known
        .filter_map(|known| {
            let name = known.name();
            let distance = match whole.slips(&name.to_string()) {
                Some(0) => 0,
                _ if Spelling::of(name.name()) == last => 1,
                slips => slips? + 1,
            };
            Some((distance, known))
        })
        .collect();
    near.sort_by_key(|(distance, known)| (*distance, known.name()));
    near.into_iter().take(MOST).map(|(_, known)| known).collect()
}

/// A name as the model is shown it.
pub(super) fn spell(router: &ToolRouter, name: &ToolName) -> String {
    match name.namespace() {
        Some(namespace) if is_lowered(router) => format!("`{namespace}__{}`", name.name()),
        Some(namespace) => format!("`{}` in the namespace `{namespace}`", name.name()),
        None => format!("`{name}`"),
    }
}

pub(super) fn is_lowered(router: &ToolRouter) -> bool {
    router.step().settings().provider.tool_shapes == ToolShapes::Lowered
}
