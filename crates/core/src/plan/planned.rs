use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Weak};

use indexmap::IndexMap;
use toolyard_extension_api::{
    Catalog, Diagnostic, GuardedEffect, OmittedTool, PlannedTool, ToolList, ToolName, ToolSpec,
};

use super::inventory::{Inventories, with_lists};

/// A finished plan, which explains itself. Clones share it, as do steps and threads with equal inputs.
#[derive(Clone)]
pub struct PlannedTools(Arc<Plan>);

struct Plan {
    tools: IndexMap<ToolName, PlannedTool>,
    omitted: Vec<OmittedTool>,
    diagnostics: Vec<Diagnostic>,
    visible: ToolList,
    inventories: Inventories,
    changing_namespaces: Vec<String>,
    effects: Vec<GuardedEffect>,
    instructions: Option<Arc<str>>,
}

/// Tells plans apart, and keeps none alive.
#[derive(Clone)]
pub(crate) struct PlanKey(Weak<Plan>);

impl PartialEq for PlanKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl PlannedTools {
    pub(super) fn new(catalog: Catalog, previous: Option<&Self>) -> Self {
        let listed = catalog.tools().filter(|tool| tool.is_visible());
        // A namespace keeps its description when the tool that carries it is not listed.
        let mut descriptions = HashMap::new();
        for tool in listed.clone().chain(catalog.tools()) {
            if let ToolSpec::Namespace(namespace) = tool.spec()
                && !namespace.description.trim().is_empty()
            {
                descriptions.entry(&namespace.name).or_insert(&namespace.description);
            }
        }
        let mut specs = ToolList::merge_namespaces(listed.map(|tool| {
            let mut spec = tool.spec().clone();
            if let ToolSpec::Namespace(namespace) = &mut spec
                && let Some(description) = descriptions.get(&namespace.name)
            {
                namespace.description.clone_from(description);
            }
            spec
        }));
        for spec in &mut specs {
            let functions = spec.functions_mut();
            functions.sort_by(|a, b| a.name.cmp(&b.name));
            functions.iter_mut().for_each(|function| function.defer_loading = false);
        }
        // An equal list keeps what was serialised and lowered from it.
        let visible = match previous.map(|plan| &plan.0.visible) {
            Some(list) if **list == *specs => list.clone(),
            _ => specs.into(),
        };
        let parts = catalog.parts;
        let tools: IndexMap<_, _> = parts.tools.into_iter().map(|tool| (tool.name().clone(), tool)).collect();
        let inventories = parts.inventories.into_iter().filter(|(name, list)| {
            tools.get(name).is_some_and(|tool| tool.is_visible() && tool.spec().description().ends_with(list))
        });
        Self(Arc::new(Plan {
            inventories: inventories.map(|(name, list)| (name.to_string(), list)).collect(),
            tools,
            omitted: parts.omitted,
            diagnostics: parts.diagnostics,
            visible,
            changing_namespaces: parts.changing_namespaces,
            effects: parts.effects,
            instructions: (!parts.instructions.is_empty()).then(|| parts.instructions.join("\n\n").into()),
        }))
    }

    /// Every tool that can be called or that the provider runs, in plan order.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &PlannedTool> {
        self.0.tools.values()
    }

    /// The tool of exactly this name.
    pub fn get(&self, name: impl Into<ToolName>) -> Option<&PlannedTool> {
        self.0.tools.get(&name.into())
    }

    /// The tools that were gated off, removed or skipped, each with the reason.
    pub fn omitted(&self) -> &[OmittedTool] {
        &self.0.omitted
    }

    /// What the extensions add to the request's instructions.
    pub fn instructions(&self) -> Option<&Arc<str>> {
        self.0.instructions.as_ref()
    }

    pub(crate) fn effects(&self) -> &[GuardedEffect] {
        &self.0.effects
    }

    pub(crate) fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    pub(crate) fn visible(&self) -> &ToolList {
        &self.0.visible
    }

    /// The [lists](toolyard_extension_api::Contribution::inventory) that end the descriptions of visible tools.
    pub fn inventories(&self) -> &Inventories {
        &self.0.inventories
    }

    /// The specs for a request, with the lists that a conversation was first sent in place of the present ones.
    pub fn specs_with(&self, first: &Inventories) -> ToolList {
        let Plan { visible, inventories, .. } = &*self.0;
        if inventories.iter().all(|(tool, list)| first.get(tool).is_none_or(|first| first == list)) {
            return visible.clone();
        }
        ToolList::clone(&visible.derived(first, |specs| with_lists(specs, inventories, first)))
    }

    /// Whether this tool's source has yet to list any, as a server that is still starting has.
    pub fn awaits(&self, tool: &ToolName) -> bool {
        self.has_lapsed(tool)
            && !self.tools().any(|planned| planned.declared_name().namespace() == tool.namespace())
    }

    /// Whether nobody took this tool away, though it is not planned: its source has lost it, perhaps only for now.
    pub(crate) fn has_lapsed(&self, tool: &ToolName) -> bool {
        self.0.changing_namespaces.iter().any(|namespace| tool.namespace() == Some(namespace))
            && !self.0.tools.contains_key(tool)
            && !self.0.omitted.iter().any(|omitted| omitted.name() == tool)
    }

    pub(crate) fn key(&self) -> PlanKey {
        PlanKey(Arc::downgrade(&self.0))
    }

    /// Whether both are clones of one plan, as they are for two steps between which nothing changed.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for PlannedTools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlannedTools")
            .field("tools", &self.0.tools.values())
            .field("omitted", &self.0.omitted)
            .finish()
    }
}
