use std::collections::HashSet;

use toolyard_protocol::{Diagnostic, ToolName};

use crate::{OmittedTool, PlannedTool, ToolSelector};

/// The tools of a plan in the making, in plan order. Exposure policies and surface contributors reshape it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    #[doc(hidden)]
    pub parts: CatalogParts,
}

#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CatalogParts {
    pub tools: Vec<PlannedTool>,
    pub omitted: Vec<OmittedTool>,
    pub diagnostics: Vec<Diagnostic>,
    /// Each ends the description of the tool that it names.
    pub inventories: Vec<(ToolName, String)>,
    pub changing_namespaces: Vec<String>,
    /// Names in rules that no tool had. A surface may yet bring one.
    pub unmatched: Vec<ToolName>,
    /// Likewise the sources in rules that had no tool. One may be a surface.
    pub unmatched_sources: Vec<String>,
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

    /// Whether tools may yet arrive in a [namespace](crate::Contribution::changing_namespace) that has none now.
    pub fn awaits_tools(&self) -> bool {
        let CatalogParts { tools, omitted, changing_namespaces, .. } = &self.parts;
        let names = tools.iter().map(PlannedTool::declared_name).chain(omitted.iter().map(OmittedTool::name));
        let filled: HashSet<_> = names.filter_map(ToolName::namespace).collect();
        changing_namespaces.iter().any(|namespace| !filled.contains(&**namespace))
    }

    /// Removes the tools that match, so that they can be neither seen nor called.
    pub fn remove(&mut self, reason: &str, mut matches: impl FnMut(&PlannedTool) -> bool) {
        self.remove_with(|tool| matches(tool).then(|| reason.to_owned()));
    }

    /// Tells the host of a problem.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.parts.diagnostics.push(Diagnostic::warning(message));
    }

    #[doc(hidden)]
    pub fn remove_with(&mut self, mut reason: impl FnMut(&PlannedTool) -> Option<String>) {
        let CatalogParts { tools, omitted, .. } = &mut self.parts;
        tools.retain(|tool| {
            let Some(reason) = reason(tool) else { return true };
            omitted.push(OmittedTool::new(tool.name().clone(), tool.source().into(), reason));
            false
        });
    }
}
