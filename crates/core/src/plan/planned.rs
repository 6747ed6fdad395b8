use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, OnceLock, Weak};

use toolyard_extension_api::{
    Catalog, Diagnostic, GuardedEffect, OmittedTool, PlannedTool, ToolList, ToolName, ToolSet, ToolSpec,
};

use super::inventory::{Inventories, with_lists};
use super::runs::Runs;

/// How many diagnostics a run has, on average.
const DIAGNOSTICS_IN_A_RUN: u64 = 32;

/// A finished plan, which explains itself. Clones share it, as do steps and threads with equal inputs.
///
/// Plans that differ in a few tools share the rest.
#[derive(Clone)]
pub struct PlannedTools(Arc<Plan>);

struct Plan {
    tools: ToolSet,
    omitted: Runs<OmittedTool>,
    /// In one piece, once a host has asked for them.
    omitted_list: OnceLock<Vec<OmittedTool>>,
    diagnostics: Runs<Diagnostic>,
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
    /// Shares what it can with the `known` plans.
    pub(super) fn new(catalog: Catalog, known: &[&Self]) -> Self {
        let known = || known.iter().map(|plan| &*plan.0);
        let specs = visible_specs(&catalog);
        // An equal list keeps what was serialised and lowered from it.
        let visible = known().map(|plan| &plan.visible).find(|list| ***list == *specs).cloned();
        let parts = catalog.parts;
        let tools: ToolSet = parts.tools.iter().collect();
        let inventories = parts.inventories.into_iter().filter(|(name, list)| {
            tools.get(name).is_some_and(|tool| tool.is_visible() && tool.spec().description().ends_with(list))
        });
        let same_source = |a: &OmittedTool, b: &OmittedTool| a.source() == b.source();
        // A diagnostic has no source. Cut where its text says, runs stay the same around one that is added.
        let goes_on = |last: &Diagnostic, _: &Diagnostic| {
            !BuildHasherDefault::<DefaultHasher>::new().hash_one(last).is_multiple_of(DIAGNOSTICS_IN_A_RUN)
        };
        let instructions: Vec<_> = parts.instructions.into_iter().map(|(_, text)| text).collect();
        Self(Arc::new(Plan {
            inventories: inventories.map(|(name, list)| (name.to_string(), list)).collect(),
            tools,
            omitted: Runs::new(parts.omitted.chunk_by(same_source), known().map(|plan| &plan.omitted)),
            omitted_list: OnceLock::new(),
            diagnostics: Runs::new(
                parts.diagnostics.chunk_by(goes_on),
                known().map(|plan| &plan.diagnostics),
            ),
            visible: visible.unwrap_or_else(|| specs.into()),
            changing_namespaces: parts.changing_namespaces,
            effects: parts.effects,
            instructions: (!instructions.is_empty()).then(|| instructions.join("\n\n").into()),
        }))
    }

    /// Every tool that can be called or that the provider runs, in plan order.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &PlannedTool> {
        self.0.tools.iter()
    }

    /// The tool of exactly this name.
    pub fn get(&self, name: impl Into<ToolName>) -> Option<&PlannedTool> {
        self.0.tools.get(&name.into())
    }

    /// The tools that were gated off, removed or skipped, each with the reason.
    pub fn omitted(&self) -> &[OmittedTool] {
        self.0.omitted_list.get_or_init(|| self.0.omitted.iter().cloned().collect())
    }

    /// What the extensions add to the request's instructions.
    pub fn instructions(&self) -> Option<&Arc<str>> {
        self.0.instructions.as_ref()
    }

    pub(crate) fn effects(&self) -> &[GuardedEffect] {
        &self.0.effects
    }

    pub(crate) fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.diagnostics.iter()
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
            && self.0.tools.get(tool).is_none()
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

fn visible_specs(catalog: &Catalog) -> Vec<ToolSpec> {
    let listed: Vec<_> = catalog.tools().filter(|tool| tool.is_visible()).collect();
    // A namespace keeps its description when the tool that carries it is not listed.
    let mut descriptions = HashMap::new();
    let mut describe = |tool: &PlannedTool| {
        if let ToolSpec::Namespace(namespace) = tool.spec()
            && !namespace.description.trim().is_empty()
            && !descriptions.contains_key(&namespace.name)
        {
            descriptions.insert(namespace.name.clone(), namespace.description.clone());
        }
    };
    listed.iter().copied().for_each(&mut describe);
    let is_bare = |tool: &&PlannedTool| matches!(tool.spec(), ToolSpec::Namespace(namespace) if namespace.description.trim().is_empty());
    let bare: BTreeSet<_> =
        listed.iter().copied().filter(is_bare).map(|tool| tool.name().namespace()).collect();
    if !bare.is_empty() {
        catalog.tools().filter(|tool| bare.contains(&tool.name().namespace())).for_each(describe);
    }
    let mut specs = ToolList::merge_namespaces(listed.iter().map(|tool| {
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
    specs
}

impl fmt::Debug for PlannedTools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlannedTools")
            .field("tools", &self.0.tools)
            .field("omitted", &self.0.omitted)
            .finish()
    }
}
