//! What a call says that it will do, and what a policy makes of that.

use std::fmt;
use std::sync::Arc;

use toolyard_protocol::{Asks, Effect, Grant, GrantScope, Question};

use crate::output::ToolOutput;

/// What a call would do in the world as it is. Policies judge it, and one question covers all that they ask about.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Assessment {
    /// Its actions, each with the id of the environment that is to judge it.
    pub actions: Vec<(Effect, Option<String>)>,
    /// The tool's own reasons to ask: about its first action, if it has one.
    pub concerns: Vec<Concern>,
    /// What its handler would have to wait for. A thread that waits for answers gets it first.
    pub needs: Option<Asks>,
    /// Words a refusal of one of its actions, as the handler would. By default the text stays as it is.
    pub rewording: Option<fn(tool: &str, refusal: &str) -> String>,
}

impl Assessment {
    /// Nothing but the call itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an action in an environment. The handler must then do exactly this, or it is judged again.
    pub fn does(mut self, effect: Effect, environment_id: impl Into<String>) -> Self {
        self.actions.push((effect, Some(environment_id.into())));
        self
    }

    /// Adds an action that only the host's rules and policies judge, such as typing into a shell that already runs.
    pub fn amounts_to(mut self, effect: Effect) -> Self {
        self.actions.push((effect, None));
        self
    }

    /// Adds a reason of the tool's own to ask.
    pub fn asks(mut self, concern: Concern) -> Self {
        self.concerns.push(concern);
        self
    }

    /// Says that the handler would put these questions to a person. See [`ToolInvocation::answer`](crate::ToolInvocation::answer).
    pub fn needs_answers(self, questions: Vec<Question>) -> Self {
        Self { needs: Some(Asks::Answers { questions }), ..self }
    }

    /// Says that the call's result has to come from the host. See [`ToolInvocation::answer`](crate::ToolInvocation::answer).
    pub fn needs_result(self) -> Self {
        Self { needs: Some(Asks::Result), ..self }
    }

    /// Sets [`Self::rewording`].
    pub fn with_rewording(self, rewording: fn(tool: &str, refusal: &str) -> String) -> Self {
        Self { rewording: Some(rewording), ..self }
    }
}

/// What a policy makes of an action. Of several, the strictest wins.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// It has no objection.
    Allow,
    /// It needs approval, for these reasons.
    Ask(Vec<Concern>),
    /// No, whatever a person would say. The model reads this text as it is, so say what to do instead.
    Deny(String),
}

impl Verdict {
    /// It needs approval. `reason` completes "approval is needed because".
    pub fn ask(reason: impl Into<String>) -> Self {
        Concern::new(reason).into()
    }
}

impl From<Concern> for Verdict {
    fn from(concern: Concern) -> Self {
        Self::Ask(vec![concern])
    }
}

type Wording = Arc<dyn Fn(&Refusal) -> ToolOutput + Send + Sync>;

/// One reason to ask.
#[derive(Clone)]
#[must_use]
pub struct Concern {
    reason: String,
    standing: Option<Standing>,
    wording: Option<Wording>,
}

/// What a yes can grant beyond its call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standing {
    /// What it covers, for a person.
    pub words: String,
    /// What it covers, for later calls. While the thread has this grant, the concern raises no question.
    pub grant: Grant,
    /// For how long a plain yes grants it. A yes for the thread always grants it for the thread.
    pub on_any_yes: Option<GrantScope>,
}

impl Concern {
    /// `reason` completes "approval is needed because".
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), standing: None, wording: None }
    }

    /// Lets a person say yes for the rest of the thread, to what `words` describe.
    pub fn with_standing(self, words: impl Into<String>, grant: Grant) -> Self {
        Self { standing: Some(Standing { words: words.into(), grant, on_any_yes: None }), ..self }
    }

    /// Makes any yes grant its standing approval, for this long. The reason should say so.
    pub fn granted_by_any_yes(mut self, scope: GrantScope) -> Self {
        self.standing.iter_mut().for_each(|standing| standing.on_any_yes = Some(scope));
        self
    }

    /// Sets the call's output for the case that there is no yes.
    pub fn with_refusal(self, wording: impl Fn(&Refusal) -> ToolOutput + Send + Sync + 'static) -> Self {
        Self { wording: Some(Arc::new(wording)), ..self }
    }

    /// Why it asks.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What a yes can grant.
    pub fn standing(&self) -> Option<&Standing> {
        self.standing.as_ref()
    }

    /// The call's output, since there was no yes.
    pub fn refused(&self, refusal: &Refusal) -> ToolOutput {
        self.wording.as_ref().map_or_else(|| refusal.output(), |wording| wording(refusal))
    }
}

impl fmt::Debug for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Concern")
            .field("reason", &self.reason)
            .field("standing", &self.standing)
            .finish_non_exhaustive()
    }
}

/// Why a question had no yes. It prints as words for the model that follow a colon.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The host has nobody to ask.
    Nobody,
    /// The answer was no, with this text, which may be empty.
    Denied(String),
    /// The approver broke, as this says.
    Broken(String),
}

impl Refusal {
    /// The usual output of a call that it stops.
    pub fn output(&self) -> ToolOutput {
        ToolOutput::text(format!("Tool call not run: {self}")).unsuccessful()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nobody => {
                f.write_str("it needs approval, and there is nobody to ask. Do not call it again.")
            }
            Self::Denied(why) if why.trim().is_empty() => f.write_str("it was not approved."),
            Self::Denied(why) => write!(f, "it was not approved: {why}"),
            Self::Broken(fault) => write!(f, "it needs approval, and {fault}"),
        }
    }
}
