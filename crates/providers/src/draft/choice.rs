//! A choice of tools goes in the nearest form that the server obeys, and the rest in words.

use toolyard_extension_api::{ModelInfo, Prompt, ReasoningForm, ToolChoice, ToolName, ToolSpec};
use toolyard_lowering::{Lowered, Lowering};

use crate::quirks::Choices;

pub(crate) enum Choice {
    Auto,
    None,
    Required,
    Tool(Named),
    Subset(Vec<Named>),
}

/// A tool as `tool_choice` names it.
pub(crate) struct Named {
    pub(crate) name: String,
    /// The `type` of its spec.
    pub(crate) kind: &'static str,
}

impl Choice {
    /// The form to try if this one is refused.
    pub(super) fn plainer(&self) -> Option<Choices> {
        match self {
            Self::Auto => None,
            Self::None => Some(Choices::Auto),
            Self::Required => Some(Choices::None),
            Self::Tool(_) => Some(Choices::Required),
            Self::Subset(_) => Some(Choices::Named),
        }
    }
}

/// The choice to send, and what the model must be told besides.
pub(super) fn fit(
    prompt: &Prompt,
    model: &ModelInfo,
    lowering: &Lowering,
    mut forms: Choices,
) -> Result<(Choice, Option<String>), String> {
    if model.reasoning_form == Some(ReasoningForm::AlwaysAdaptive) {
        forms = forms.min(Choices::None);
    }
    let forbid = || match forms {
        _ if prompt.tools.is_empty() => (Choice::Auto, None),
        Choices::Auto => (Choice::Auto, Some("Do not call a tool now. Answer in words.".into())),
        _ => (Choice::None, None),
    };
    let require = || if forms >= Choices::Required { Choice::Required } else { Choice::Auto };
    Ok(match &prompt.tool_choice {
        ToolChoice::None => forbid(),
        ToolChoice::Required if prompt.tools.is_empty() => {
            return Err("tool_choice requires a call, but the request offers no tool".into());
        }
        ToolChoice::Required => (require(), (forms < Choices::Required).then(|| "Call a tool now.".into())),
        ToolChoice::Tool(tool) => {
            let lowered = lowering.lower(prompt);
            let wire = lowered.wire_name(tool).ok_or_else(|| {
                format!("tool_choice names `{tool}`, which the request does not offer; check its name, and that it is not deferred")
            })?;
            match named(&lowered, &wire).filter(|_| forms >= Choices::Named) {
                Some(named) => (Choice::Tool(named), None),
                None => (require(), Some(format!("Call the tool `{wire}` now, and no other."))),
            }
        }
        ToolChoice::Only(tools) => {
            let lowered = lowering.lower(prompt);
            let wires: Vec<_> = tools.iter().filter_map(|tool| lowered.wire_name(tool)).collect();
            match wires.iter().map(|wire| named(&lowered, wire)).collect() {
                _ if wires.is_empty() => forbid(),
                Some(subset) if forms == Choices::Subset => (Choice::Subset(subset), None),
                _ => {
                    let list = wires.iter().map(|wire| format!("`{wire}`")).collect::<Vec<_>>().join(", ");
                    (Choice::Auto, Some(format!("For now, call no tools but these: {list}.")))
                }
            }
        }
        _ => (Choice::Auto, None),
    })
}

/// `None` for what `tool_choice` cannot name: a native search, its hits, and hosted tools.
fn named(lowered: &Lowered<'_>, wire: &ToolName) -> Option<Named> {
    let kind = match lowered.tools().iter().find(|spec| spec.tool_names().contains(wire))? {
        ToolSpec::Function(_) | ToolSpec::Namespace(_) => "function",
        ToolSpec::Freeform(_) => "custom",
        _ => return None,
    };
    Some(Named { name: wire.to_string(), kind })
}
