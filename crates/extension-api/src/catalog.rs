use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use toolyard_protocol::{Diagnostic, EffectKind, ToolName};
use toolyard_tools::ToolExposure;

use crate::{GuardedEffect, OmittedTool, PlannedTool, ToolSelector};

/// The tools of a plan in the making, in plan order. Exposure policies and surface contributors reshape it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    /// All that it holds, for a [runtime](crate::runtime).
    pub parts: CatalogParts,
}

/// What a [`Catalog`] holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CatalogParts {
    /// The tools, in order.
    pub tools: Vec<PlannedTool>,
    /// Those that are left out.
    pub omitted: Vec<OmittedTool>,
    /// The problems met so far.
    pub diagnostics: Vec<Diagnostic>,
    /// Each ends the description of the tool that it names.
    pub inventories: Vec<(ToolName, String)>,
    /// Tools that can do nothing without an effect, each after its source.
    pub dependents: Vec<(String, ToolName, EffectKind)>,
    /// The namespaces whose tools may come and go.
    pub changing_namespaces: Vec<String>,
    /// The effects that tools stand for.
    pub effects: Vec<GuardedEffect>,
    /// Each with its source.
    pub instructions: Vec<(Arc<str>, String)>,
    /// Whether a source may offer other tools at another step, under the same settings.
    pub is_open_ended: bool,
    /// Names in rules that no tool had, each with whether the rule is a guard. A surface may yet bring one.
    pub unmatched: Vec<(ToolName, bool)>,
    /// Likewise the sources in rules that had no tool. One may be a surface.
    pub unmatched_sources: Vec<(String, bool)>,
}

impl Catalog {
    /// The tools.
    pub fn tools(&self) -> impl Iterator<Item = &PlannedTool> + Clone {
        self.parts.tools.iter()
    }

    /// The tools, to change them.
    pub fn tools_mut(&mut self) -> impl Iterator<Item = &mut PlannedTool> {
        self.parts.tools.iter_mut()
    }

    /// The first tool of this name.
    pub fn get_mut(&mut self, name: impl Into<ToolName>) -> Option<&mut PlannedTool> {
        let name = name.into();
        self.tools_mut().find(|tool| *tool.name() == name)
    }

    /// The tools that a selector matches, to change them.
    pub fn select(&mut self, tools: &ToolSelector) -> impl Iterator<Item = &mut PlannedTool> {
        self.tools_mut().filter(move |tool| tools.matches(tool))
    }

    /// Moves the functions that match into a namespace, and warns of each match that is not a function.
    pub fn move_to_namespace(&mut self, tools: &ToolSelector, namespace: &str, description: &str) {
        for tool in self.parts.tools.iter_mut().filter(|tool| tools.matches(tool)) {
            if !tool.move_to_namespace(namespace, description) {
                let name = tool.name();
                let message = format!("`{name}` is not moved into `{namespace}`: only a function can be");
                self.parts.diagnostics.push(Diagnostic::warning(message));
            }
        }
    }

    /// Whether a tool has this name.
    pub fn contains(&self, name: impl Into<ToolName>) -> bool {
        let name = name.into();
        self.tools().any(|tool| *tool.name() == name)
    }

    /// The place of each tool whose name is taken, with the earlier tool that has it. The later one will leave the plan.
    pub fn namesakes(&self) -> impl Iterator<Item = (usize, &PlannedTool)> {
        // Each tool knows its name's hash, so only names that may clash are read.
        let mut hashes: Vec<_> = self.tools().map(PlannedTool::name_hash).collect();
        hashes.sort_unstable();
        let repeated: Vec<_> =
            hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
        let suspects = if repeated.is_empty() { &[] } else { &self.parts.tools[..] };
        let mut holders = HashMap::new();
        suspects.iter().enumerate().filter_map(move |(place, tool)| {
            repeated.binary_search(&tool.name_hash()).ok()?;
            let (first, holder) = *holders.entry(tool.name()).or_insert((place, tool));
            (first != place).then_some((place, holder))
        })
    }

    /// Whether tools may yet arrive in a [namespace](crate::Contribution::changing_namespace) that has none now.
    pub fn awaits_tools(&self) -> bool {
        let CatalogParts { tools, omitted, changing_namespaces, .. } = &self.parts;
        let names = tools.iter().map(PlannedTool::declared_name).chain(omitted.iter().map(OmittedTool::name));
        let mut last = None;
        let filled: HashSet<_> =
            names.filter_map(ToolName::namespace).filter(|name| last.replace(*name) != Some(*name)).collect();
        changing_namespaces.iter().any(|namespace| !filled.contains(&**namespace))
    }

    /// Removes the tools that match, so that they can be neither seen nor called. To guard by name, use
    /// [`forbid`](Self::forbid), which also holds in a step that lacks the tool.
    pub fn remove(&mut self, reason: &str, mut matches: impl FnMut(&PlannedTool) -> bool) {
        self.remove_with(|tool| matches(tool).then_some(reason));
    }

    /// Removes these tools. One that is named and [stands for an effect](GuardedEffect) takes the effect with it, even
    /// in a step that hides or withholds it.
    pub fn forbid(&mut self, tools: &ToolSelector, reason: &str) {
        for effect in &mut self.parts.effects {
            if let Some(tool) = effect.tools().iter().find(|tool| tools.spells(tool)).cloned() {
                effect.remove_with(tool);
            }
        }
        self.remove(reason, |tool| tools.matches(tool));
    }

    /// [Requires approval](PlannedTool::require_approval) for these tools, and likewise for an effect that one stands for.
    pub fn require_approval(&mut self, tools: &ToolSelector, reason: &str) {
        let named = |effect: &&mut GuardedEffect| effect.tools().iter().any(|tool| tools.spells(tool));
        self.parts.effects.iter_mut().filter(named).for_each(|effect| effect.require_approval(reason));
        self.select(tools).for_each(|tool| tool.require_approval(reason));
    }

    /// Carries the guards on tools that stand for an effect over to the effect, and from there to their twins.
    ///
    /// `offered` has the tools of that kind that there were before the policies ran.
    pub fn spread_guards(&mut self, offered: &[ToolName]) {
        let mut effects = std::mem::take(&mut self.parts.effects);
        for effect in &mut effects {
            let names = effect.tools().to_vec();
            let stands = |tool: &PlannedTool| names.contains(tool.declared_name());
            let (dependents, kind) = (self.parts.dependents.clone(), effect.kind());
            let depends = |tool: &PlannedTool| {
                let is_it = |(source, name, needs): &(String, _, _)| {
                    *needs == kind && name == tool.declared_name() && source == tool.source()
                };
                dependents.iter().any(is_it)
            };
            let is_gone = |name: &&ToolName| !self.tools().any(|tool| tool.declared_name() == *name);
            // A list of allowed tools that keeps one of two twins means to keep the effect.
            let is_kept = self
                .tools()
                .any(|tool| (stands(tool) || depends(tool)) && tool.exposure() != ToolExposure::Hidden);
            if let Some(gone) =
                names.iter().filter(|name| offered.contains(name)).find(is_gone).filter(|_| !is_kept)
            {
                effect.remove_with(gone.clone());
            }
            if let Some(reason) =
                self.tools().filter(|tool| stands(tool)).find_map(PlannedTool::approval_reason)
            {
                effect.require_approval(reason);
            }
            if let Some(removed) = effect.removed_with() {
                let reason = format!("it does what `{removed}` does, which is removed");
                self.remove(&reason, |tool| stands(tool) || depends(tool));
            }
            if let Some(reason) = effect.approval_reason() {
                let unguarded = |tool: &&mut PlannedTool| stands(tool) && tool.approval_reason().is_none();
                self.tools_mut().filter(unguarded).for_each(|tool| tool.require_approval(reason));
            }
        }
        self.parts.effects = effects;
    }

    /// Tells the host of a problem.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.parts.diagnostics.push(Diagnostic::warning(message));
    }

    /// Leaves out each tool for which `reason` gives one.
    pub fn remove_with<R: AsRef<str>>(&mut self, mut reason: impl FnMut(&PlannedTool) -> Option<R>) {
        let CatalogParts { tools, omitted, .. } = &mut self.parts;
        tools.retain(|tool| {
            let Some(reason) = reason(tool) else { return true };
            omitted.push(tool.omitted(reason.as_ref()));
            false
        });
    }
}
