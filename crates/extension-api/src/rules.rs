use toolyard_tools::StepContext;

use crate::selector::{Kind, fits};
use crate::{Catalog, ExposurePolicy, Revision, ToolSelector};

/// A policy that removes, defers, moves or guards anyone's tools.
///
/// Moves come first, so the other rules may use either name of a tool. Removal and approval also reach the
/// tools of surfaces, such as `tool_search` and `exec`, and [follow a tool's effect](crate::GuardedEffect) to other tools.
/// Either is an error of the plan if it names nothing, unless a source may yet bring the tool.
///
/// ```
/// use toolyard_extension_api::{ToolRules, ToolSelector};
///
/// let rules = ToolRules::new()
///     .remove("mail.*")
///     .move_to_namespace(ToolSelector::source("Orders"), "shop", "The shop's orders.")
///     .defer("shop.*")
///     .require_approval(["shop.refund", "shop.cancel"], "it moves money");
/// ```
///
/// # Details
///
/// - Separate policies run in the order in which they were added. A `defer` or a move that names nothing gets a
///   warning.
/// - A list of allowed tools must name `tool_search`, `exec` and `wait` to keep them. Those can be neither deferred
///   nor moved. One that keeps a shell tool keeps commands.
/// - For `require_approval`, `AllowForThread` covers the tool with any input, in that thread, also after a resume.
///   A child asks again. A denial, a missing approver and one that panics all end the call as `Blocked`.
///
/// # Moved tools
///
/// | Who | Sees |
/// |---|---|
/// | The model, scripts, events, observers, and the approver of a rule | The new name |
/// | The handler, `HookCall::invocation` and roles | The author's name |
/// | Hook matchers, `HookCall::names`, search and selectors | Both |
///
/// Descriptions that mention the old name are not rewritten, and a tool that calls a moved one must use the new
/// name.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ToolRules {
    moves: Vec<Move>,
    deferred: Vec<ToolSelector>,
    guarded: Vec<(ToolSelector, String)>,
    removed: Vec<ToolSelector>,
}

#[derive(Clone, Debug)]
struct Move {
    tools: ToolSelector,
    namespace: String,
    description: String,
}

impl ToolRules {
    /// No rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Removes these tools, so that they can be neither seen nor called.
    pub fn remove(mut self, tools: impl Into<ToolSelector>) -> Self {
        self.removed.push(tools.into());
        self
    }

    /// Leaves these tools to search. See [`PlannedTool::defer`](crate::PlannedTool::defer).
    pub fn defer(mut self, tools: impl Into<ToolSelector>) -> Self {
        self.deferred.push(tools.into());
        self
    }

    /// Moves these functions into a namespace, whose description the model reads. Other tools stay, with a warning.
    ///
    /// It replaces a namespace that they had: `mail.send` moved into `office` is `office.send`.
    pub fn move_to_namespace(
        mut self,
        tools: impl Into<ToolSelector>,
        namespace: impl Into<String>,
        description: impl Into<String>,
    ) -> Self {
        let (tools, namespace, description) = (tools.into(), namespace.into(), description.into());
        self.moves.push(Move { tools, namespace, description });
        self
    }

    /// Asks before each call of these tools. See [`PlannedTool::require_approval`](crate::PlannedTool::require_approval).
    pub fn require_approval(mut self, tools: impl Into<ToolSelector>, reason: impl Into<String>) -> Self {
        self.guarded.push((tools.into(), reason.into()));
        self
    }

    fn restrict(&self, catalog: &mut Catalog) {
        for (tools, reason) in &self.guarded {
            catalog.require_approval(tools, reason);
        }
        for tools in &self.removed {
            catalog.forbid(tools, "a rule of the host removes it");
        }
    }
}

impl ExposurePolicy for ToolRules {
    fn apply(&self, _step: &StepContext, catalog: &mut Catalog) {
        for Move { tools, namespace, description } in &self.moves {
            tools.check(catalog, false);
            catalog.move_to_namespace(tools, namespace, description);
        }
        for tools in self.removed.iter().chain(self.guarded.iter().map(|rule| &rule.0)) {
            tools.check(catalog, true);
        }
        for tools in &self.deferred {
            tools.check(catalog, false);
            catalog.select(tools).for_each(|tool| tool.defer("a rule of the host defers it"));
        }
        self.restrict(catalog);
    }

    fn apply_to_surface(&self, _step: &StepContext, catalog: &mut Catalog) {
        let reshaping = || self.deferred.iter().chain(self.moves.iter().map(|rule| &rule.tools));
        let named = catalog.tools().filter(|tool| reshaping().any(|tools| tools.names(tool)));
        let names: Vec<_> = named.map(|tool| tool.name().clone()).collect();
        for name in names {
            catalog
                .warn(format!("`{name}` reaches the other tools, so it can be neither deferred nor moved"));
        }
        self.restrict(catalog);
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}

impl ToolSelector {
    /// Notes each name that nothing has, since a misspelt guard guards nothing. What an allow-list misses is only left out.
    fn check(&self, catalog: &mut Catalog, is_guard: bool) {
        match &self.0 {
            Kind::Any(selectors) => {
                return selectors.iter().for_each(|selector| selector.check(catalog, is_guard));
            }
            Kind::Not(selector) => return selector.check(catalog, false),
            Kind::Name(name) if catalog.parts.effects.iter().any(|effect| effect.tools().contains(name)) => {
                return;
            }
            _ if catalog.tools().any(|tool| self.matches(tool)) => return,
            _ => {}
        }
        let omitted = &catalog.parts.omitted;
        match &self.0 {
            Kind::Name(pattern) if !omitted.iter().any(|tool| fits(pattern, tool.name())) => {
                catalog.parts.unmatched.push((pattern.clone(), is_guard));
            }
            Kind::Source(source) if !omitted.iter().any(|tool| tool.source() == source) => {
                catalog.parts.unmatched_sources.push((source.clone(), is_guard));
            }
            _ => {}
        }
    }
}
