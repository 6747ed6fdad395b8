//! What follows from a closed model's family and version. It holds for names that are newer than the table too.

use toolyard_extension_api::{ModelInfo, ReasoningForm};

type Version = (u8, u8);

/// What `-latest` stands for.
const NEWEST: Version = (u8::MAX, 0);

pub(super) struct Family<'a> {
    /// The maker's own name for the model, without what a gateway puts around it.
    pub(super) name: &'a str,
    kind: Kind,
}

enum Kind {
    Claude(Version),
    Gpt(Version),
    /// `o3` and its like.
    OpenAiReasoner,
    Gemini,
}

impl<'a> Family<'a> {
    /// `name` is in lower case, with dashes for dots.
    pub(super) fn of(name: &'a str) -> Option<Self> {
        let name = name.rsplit('/').next()?;
        let name = name.strip_prefix("ft:").unwrap_or(name).split([':', '@', '[']).next()?;
        // Bedrock writes `us.anthropic.claude-…-v1:0`.
        let name = match name.split_once("anthropic-") {
            Some((_, model)) => model.strip_suffix("-v1").unwrap_or(model),
            None => name.strip_prefix("openai-").unwrap_or(name),
        };
        let (first, rest) = name.split_once('-').unwrap_or((name, ""));
        let latest = name.ends_with("-latest").then_some(NEWEST);
        let kind = match first {
            // The version comes before the line up to 3.7, and after it since.
            "claude" => Kind::Claude(
                version(rest)
                    .or_else(|| version(rest.split_once('-')?.1))
                    .or(latest)
                    .or(rest.starts_with("mythos").then_some((5, 0)))?,
            ),
            "gpt" => Kind::Gpt(version(rest).or(latest)?),
            "o1" | "o3" | "o4" => Kind::OpenAiReasoner,
            "gemini" => Kind::Gemini,
            _ => return None,
        };
        Some(Self { name, kind })
    }

    /// The service under which the table lists it.
    pub(super) fn maker(&self) -> &'static str {
        match self.kind {
            Kind::Claude(_) => "anthropic",
            Kind::Gpt(_) | Kind::OpenAiReasoner => "openai",
            Kind::Gemini => "gemini",
        }
    }

    /// Whether it was trained on `apply_patch`.
    pub(super) fn knows_patches(&self) -> bool {
        match self.kind {
            Kind::Gpt(version) => version == (4, 1) || version >= (5, 0),
            Kind::OpenAiReasoner => !self.name.starts_with("o1") && !self.name.starts_with("o3-mini"),
            Kind::Claude(_) | Kind::Gemini => false,
        }
    }

    /// Sets the fields that are at their defaults. Whether native tools are used at all stays the provider's to say.
    pub(super) fn fill(&self, model: &mut ModelInfo) {
        let has = |word| self.name.contains(word);
        let (lacks_native_tools, form) = match self.kind {
            Kind::Claude(version) => {
                model.thinks_unasked |= version >= (5, 0);
                model.refuses_late = true;
                model.binds_reasoning |= version >= (5, 1);
                let always = has("fable") || has("mythos") || (version >= (5, 5) && !has("haiku"));
                let form = match version {
                    _ if always => ReasoningForm::AlwaysAdaptive,
                    _ if version >= (4, 7) => ReasoningForm::Adaptive,
                    (4, 6) => ReasoningForm::BudgetOrAdaptive,
                    _ if version >= (3, 7) => ReasoningForm::Budget,
                    _ => ReasoningForm::None,
                };
                (version < (4, 5), Some(form))
            }
            Kind::Gpt(version) => {
                // The table's source lists the mark for every such model but the `cyber` ones.
                model.supports_cache_breakpoints |= version >= (5, 6) && version != NEWEST && !has("cyber");
                model.thinks_unasked |= version >= (5, 6) && !has("chat");
                model.reserves_namespaces |= version >= (5, 6);
                let form = if version >= (5, 0) { ReasoningForm::Effort } else { ReasoningForm::None };
                (version < (5, 4) || (version == (5, 4) && has("nano")), Some(form).filter(|_| !has("chat")))
            }
            Kind::OpenAiReasoner => (true, Some(ReasoningForm::Effort)),
            Kind::Gemini => (false, None),
        };
        model.native_tools = model.native_tools.or(lacks_native_tools.then_some(false));
        model.reasoning_form = model.reasoning_form.or(form);
    }
}

/// The version at the start of `5-4-mini`, `4o` or `4-20250514`. Longer numbers are dates.
fn version(text: &str) -> Option<Version> {
    let mut parts = text.split('-');
    let major = parts.next()?.trim_end_matches('o').parse().ok()?;
    let minor = parts.next().filter(|part| part.len() <= 2).and_then(|part| part.parse().ok());
    // Azure writes 3.5 as 35.
    Some(if major == 35 { (3, 5) } else { (major, minor.unwrap_or(0)) })
}
