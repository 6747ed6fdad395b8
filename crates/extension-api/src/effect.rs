use toolyard_protocol::{Action, EffectKind, ToolName};
use toolyard_tools::HookInput;

/// Says which tools stand for a kind of effect, so that a guard on one of them follows the effect to every other tool.
///
/// Removing such a tool refuses the effect. Requiring approval for it, or hooking it, does so for the effect.
#[derive(Clone, Debug)]
pub struct GuardedEffect {
    kind: EffectKind,
    tools: Vec<ToolName>,
    hook_input: fn(Action<'_>) -> HookInput,
    obscures: fn(&HookInput) -> bool,
    removed: Option<ToolName>,
    approval: Option<String>,
}

impl GuardedEffect {
    /// `hook_input` shows another tool's action to hooks as if one of `tools` had been called to do it.
    pub fn new<N: Into<ToolName>>(
        kind: EffectKind,
        tools: impl IntoIterator<Item = N>,
        hook_input: fn(Action<'_>) -> HookInput,
    ) -> Self {
        Self {
            kind,
            tools: tools.into_iter().map(Into::into).collect(),
            hook_input,
            obscures: |_| false,
            removed: None,
            approval: None,
        }
    }

    /// Marks the calls of its own tools that a hook could misread. Hooks see their actions too, as they see another tool's.
    #[must_use]
    pub fn obscured_by(mut self, obscures: fn(&HookInput) -> bool) -> Self {
        self.obscures = obscures;
        self
    }

    /// Whether a hook could misread a call that it is shown so.
    pub fn is_obscured_by(&self, call: &HookInput) -> bool {
        (self.obscures)(call)
    }

    /// The kind of effect.
    pub fn kind(&self) -> EffectKind {
        self.kind
    }

    /// The names of the tools that stand for it, whether or not this step has them.
    pub fn tools(&self) -> &[ToolName] {
        &self.tools
    }

    /// An action of this kind, as hooks see it.
    pub fn hook_input(&self, action: Action<'_>) -> HookInput {
        (self.hook_input)(action)
    }

    /// The tool whose removal refuses it, if there is one.
    pub fn removed_with(&self) -> Option<&ToolName> {
        self.removed.as_ref()
    }

    /// Why it needs approval, if a policy requires that.
    pub fn approval_reason(&self) -> Option<&str> {
        self.approval.as_deref()
    }

    pub(crate) fn remove_with(&mut self, tool: ToolName) {
        self.removed.get_or_insert(tool);
    }

    /// The last reason stands, as on a tool, so that a waiting question keeps it when an earlier rule is gone.
    pub(crate) fn require_approval(&mut self, reason: &str) {
        self.approval = Some(reason.to_owned());
    }
}

impl PartialEq for GuardedEffect {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.tools, &self.removed, &self.approval)
            == (other.kind, &other.tools, &other.removed, &other.approval)
    }
}
