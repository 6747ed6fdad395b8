//! A verdict on the link. The far side judges, and the host asks and remembers.

use serde::{Deserialize, Serialize};
use serde_json::json;
use toolyard_extension_api::{
    Concern, Grant, GrantScope, Grants, Refusal, ToolInvocation, ToolOutput, Verdict,
};

/// What the far side offers is kept under this kind and its place, so that it can grant nothing anywhere else.
const GRANT: &str = "remote.grant";
/// Stands for a refusal's own text in its wording.
const BLANK: &str = "\u{1}text\u{1}";

#[derive(Serialize, Deserialize)]
pub(crate) enum Ruling {
    Ask(Vec<WireConcern>),
    Deny(String),
}

/// A concern, with its wording for each kind of refusal.
#[derive(Serialize, Deserialize)]
pub(crate) struct WireConcern {
    reason: String,
    standing: Option<(String, Grant, Option<GrantScope>)>,
    nobody: String,
    denied: String,
    denied_with_text: String,
    broken: String,
}

impl Ruling {
    /// Where one side never asks, what needs approval is refused.
    pub(crate) fn of(verdict: Verdict, never_asks: bool) -> Self {
        match verdict {
            Verdict::Allow => Self::Ask(Vec::new()),
            Verdict::Ask(concerns) => match concerns.first() {
                Some(first) if never_asks => Self::Deny(format!(
                    "{}; that needs approval, and the approval policy is never to ask. Tell the user what you need.",
                    first.reason()
                )),
                _ => Self::Ask(concerns.iter().map(WireConcern::of).collect()),
            },
            Verdict::Deny(text) => Self::Deny(text),
            _ => Self::Deny("the environment's verdict cannot be sent to its host".into()),
        }
    }

    pub(crate) fn into_verdict(self, environment_id: &str, place: &str) -> Verdict {
        match self {
            Self::Ask(doubts) if doubts.is_empty() => Verdict::Allow,
            Self::Ask(doubts) => Verdict::Ask(
                doubts.into_iter().map(|doubt| doubt.into_concern(environment_id, place)).collect(),
            ),
            Self::Deny(text) => Verdict::Deny(text),
        }
    }
}

impl WireConcern {
    fn of(concern: &Concern) -> Self {
        let wording = |refusal| concern.refused(&refusal).model_text();
        Self {
            reason: concern.reason().into(),
            standing: concern.standing().cloned().map(|offer| (offer.words, offer.grant, offer.on_any_yes)),
            nobody: wording(Refusal::Nobody),
            denied: wording(Refusal::Denied(String::new())),
            denied_with_text: wording(Refusal::Denied(BLANK.into())),
            broken: wording(Refusal::Broken(BLANK.into())),
        }
    }

    /// The host says which machine it is about, so that no far side can pose as another.
    fn into_concern(mut self, id: &str, place: &str) -> Concern {
        let mut concern = Concern::new(format!("in the environment `{id}`, {}", self.reason));
        if let Some((words, grant, on_any_yes)) = self.standing.take() {
            let grant = Grant::new(GRANT, json!([place, grant]));
            concern = concern.with_standing(format!("in the environment `{id}`, {words}"), grant);
            concern = on_any_yes.into_iter().fold(concern, Concern::granted_by_any_yes);
        }
        concern.with_refusal(move |refusal| {
            let text = match refusal {
                Refusal::Nobody => self.nobody.clone(),
                Refusal::Denied(text) if text.trim().is_empty() => self.denied.clone(),
                Refusal::Denied(text) => self.denied_with_text.replacen(BLANK, text.trim(), 1),
                Refusal::Broken(fault) => self.broken.replacen(BLANK, fault, 1),
                other => return other.output(),
            };
            ToolOutput::text(text).unsuccessful()
        })
    }
}

/// The grants that `call` has of this environment's, as the far side offered them.
pub(crate) fn far_grants(call: &ToolInvocation, place: &str) -> Vec<Grant> {
    let kept =
        Grants::of_kind(call, GRANT).into_iter().filter_map(|value| serde_json::from_value(value).ok());
    kept.filter(|(own, _): &(String, Grant)| own == place).map(|(_, grant)| grant).collect()
}
