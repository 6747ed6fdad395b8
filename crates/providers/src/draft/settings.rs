//! Effort, summary, temperature and the output limit, in the form that a model takes.

use toolyard_extension_api::{ModelInfo, ReasoningForm as Form};

use crate::WireApi;
use crate::quirks::Quirks;
use crate::sampling::{ReasoningSummary, Sampling};

/// Each level of effort with its budget of tokens. The first is the smallest budget that Messages takes.
const LEVELS: [(&str, u64); 6] = [
    ("minimal", 1024),
    ("low", 4096),
    ("medium", 10_000),
    ("high", 16_000),
    ("xhigh", 24_000),
    ("max", 32_000),
];
/// Messages has no default of its own.
const DEFAULT_MAX_TOKENS: u64 = 32_000;
/// What a limit leaves for the answer beyond a thinking budget.
const ANSWER_TOKENS: u64 = 4096;

pub(crate) struct Settings {
    pub(crate) thinking: Thinking,
    /// Never [`ReasoningSummary::None`].
    pub(crate) summary: Option<ReasoningSummary>,
    pub(crate) temperature: Option<f64>,
    /// Always set for Messages.
    pub(crate) max_output_tokens: Option<u64>,
    /// Where these differ from what the host set.
    pub(super) warnings: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Thinking {
    /// As the model does unasked.
    Unset,
    Off,
    Level(String),
    /// Only on Messages.
    Budget(u64),
}

impl Thinking {
    /// The effort on OpenAI's APIs.
    pub(crate) fn effort(&self) -> Option<&str> {
        match self {
            Self::Off => Some("none"),
            Self::Level(level) => Some(level),
            Self::Unset | Self::Budget(_) => None,
        }
    }
}

pub(super) struct Context<'a> {
    pub(super) model: &'a ModelInfo,
    pub(super) api: WireApi,
    pub(super) quirks: Quirks,
    pub(super) has_tools: bool,
    pub(super) forces_call: bool,
}

impl Context<'_> {
    pub(super) fn fit(&self, wanted: &Sampling) -> Result<Settings, String> {
        let (name, mut warnings) = (&self.model.name, Vec::new());
        let mut thinking = match &wanted.reasoning_effort {
            Some(effort) => self.thinking(effort, &mut warnings)?,
            None => Thinking::Unset,
        };
        if self.api == WireApi::Chat
            && self.has_tools
            && !self.quirks.thinks_with_tools
            && thinking != Thinking::Off
        {
            warnings.push(format!(
                "`{name}` takes tools on Chat Completions only with its reasoning off; set wire_api to \
                 `responses` to let it think"
            ));
            thinking = Thinking::Off;
        }
        let by_budget = matches!(thinking, Thinking::Budget(_))
            || (self.model.reasoning_form == Some(Form::Budget) && thinking != Thinking::Unset);
        if self.forces_call && (by_budget || self.quirks.thinking_switch) {
            thinking = Thinking::Off;
        }

        let max_output_tokens = self.limit(wanted.max_output_tokens, &thinking, &mut warnings);
        if let (Thinking::Budget(budget), Some(limit)) = (&thinking, max_output_tokens)
            && *budget >= limit
        {
            let room = limit.saturating_sub(ANSWER_TOKENS).max(limit / 2);
            warnings.push(format!(
                "a max_output_tokens of {limit} cuts `{name}`'s thinking short of {budget} tokens; raise it"
            ));
            thinking = if room >= LEVELS[0].1 { Thinking::Budget(room) } else { Thinking::Off };
        }

        let temperature = wanted.temperature.filter(|_| self.takes_temperature(&thinking));
        if temperature.is_none() && wanted.temperature.is_some() {
            warnings.push(format!("`temperature` is left out, since `{name}` would refuse it"));
        }
        let summary = self.summary(wanted.reasoning_summary, &thinking);
        if !self.quirks.summaries && wanted.reasoning_summary.is_some_and(|s| s != ReasoningSummary::None) {
            warnings.push(format!(
                "the provider refuses to show `{name}`'s reasoning, so model_reasoning_summary has no effect; \
                 OpenAI shows it only to a verified organisation"
            ));
        }
        if self.api == WireApi::Chat
            && matches!(
                wanted.reasoning_summary,
                Some(ReasoningSummary::Concise | ReasoningSummary::Detailed)
            )
        {
            warnings.push("model_reasoning_summary has no effect on Chat Completions".into());
        }
        Ok(Settings { thinking, summary, temperature, max_output_tokens, warnings })
    }

    fn thinking(&self, effort: &str, warnings: &mut Vec<String>) -> Result<Thinking, String> {
        let (name, form, on_messages) =
            (&self.model.name, self.model.reasoning_form, self.api == WireApi::Messages);
        let level = |level: &str| Thinking::Level(level.into());
        let budget = effort.parse::<u64>().ok();
        let off = effort == "none" || budget == Some(0);
        Ok(match (form, budget) {
            (Some(Form::None), _) => {
                if !off {
                    warnings
                        .push(format!("model_reasoning_effort is left out, since `{name}` does not think"));
                }
                Thinking::Unset
            }
            (Some(Form::AlwaysAdaptive), _) if off => {
                warnings.push(format!("`{name}` always thinks, so model_reasoning_effort is sent as `low`"));
                level("low")
            }
            _ if off => Thinking::Off,
            (None | Some(Form::Budget | Form::BudgetOrAdaptive), Some(tokens)) if on_messages => {
                Thinking::Budget(tokens.max(LEVELS[0].1))
            }
            (None, _) => level(effort),
            // Every model with levels has these three.
            (_, Some(tokens)) => level(
                LEVELS[1..3].iter().find(|(_, most)| tokens <= *most).map_or("high", |(level, _)| level),
            ),
            (Some(Form::Budget), None) if on_messages => {
                let (_, tokens) = LEVELS.into_iter().find(|(level, _)| *level == effort).ok_or_else(|| {
                    let levels = LEVELS.map(|(level, _)| level).join(", ");
                    format!("model_reasoning_effort `{effort}` is unknown; use none, {levels} or a number of tokens")
                })?;
                Thinking::Budget(tokens)
            }
            (Some(Form::BudgetOrAdaptive), None) if effort == "xhigh" => level("high"),
            (Some(Form::BudgetOrAdaptive | Form::Adaptive | Form::AlwaysAdaptive), None)
                if effort == "minimal" =>
            {
                level("low")
            }
            _ => level(effort),
        })
    }

    fn limit(&self, wanted: Option<u64>, thinking: &Thinking, warnings: &mut Vec<String>) -> Option<u64> {
        let ModelInfo { name, max_output_tokens: most, context_window, .. } = self.model;
        if let Some(most) = most.filter(|most| wanted > Some(*most)) {
            warnings
                .push(format!("max_output_tokens is sent as {most}, which is the most that `{name}` writes"));
            return Some(most);
        }
        if wanted.is_some() || self.api != WireApi::Messages {
            return wanted;
        }
        // Some servers refuse a request whose input and limit together pass the window.
        let share = context_window.map_or(u64::MAX, |window| (window / 4).max(1));
        let mut tokens = most.unwrap_or(DEFAULT_MAX_TOKENS).min(share);
        if let Thinking::Budget(budget) = thinking {
            tokens = tokens.max(budget.saturating_add(ANSWER_TOKENS));
        }
        Some(tokens.min(most.unwrap_or(u64::MAX)))
    }

    fn takes_temperature(&self, thinking: &Thinking) -> bool {
        let told_to_think = matches!(thinking, Thinking::Level(_) | Thinking::Budget(_));
        self.quirks.temperature
            && match self.model.reasoning_form {
                Some(Form::Adaptive | Form::AlwaysAdaptive) => false,
                // Of the older ones some think unasked and some do not, which only a refusal tells.
                Some(Form::Effort) if !self.quirks.temperature_while_thinking => {
                    !(told_to_think || (*thinking == Thinking::Unset && self.model.thinks_unasked))
                }
                _ => !(told_to_think && self.api == WireApi::Messages),
            }
    }

    /// Asking must neither turn thinking on, nor reach a model that has none to show.
    fn summary(&self, wanted: Option<ReasoningSummary>, thinking: &Thinking) -> Option<ReasoningSummary> {
        let told_to_think = *thinking != Thinking::Unset;
        let asks = match (self.api, self.model.reasoning_form) {
            (WireApi::Chat, _) | (_, Some(Form::None)) => false,
            (WireApi::Responses, form) => wanted.is_some() || form.is_some(),
            (_, Some(Form::AlwaysAdaptive)) => true,
            (_, Some(Form::Adaptive)) => told_to_think || self.model.thinks_unasked,
            // The older ones show their thinking unasked.
            _ => wanted.is_some() && told_to_think,
        };
        let summary = wanted.unwrap_or(ReasoningSummary::Auto);
        (asks && self.quirks.summaries && *thinking != Thinking::Off && summary != ReasoningSummary::None)
            .then_some(summary)
    }
}
