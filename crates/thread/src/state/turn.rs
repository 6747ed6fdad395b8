//! What is known of the latest turn.

use serde::{Deserialize, Serialize};
use toolyard_protocol::{ContentItem, Grant, HistoryEntry, OutputBody, ResponseItem, StopReason, TokenUsage};

use crate::budget::{Overrun, Spend};
use crate::record::{Flaw, FlawKind, TurnRules, TurnStart};
use crate::summary::ThreadStatus;

/// How often in a row a reply that is empty, or has lost its call, is asked for again.
const SLIPS: u32 = 2;
/// From this many identical failures in a row, the model is told.
const REPEATS_TOLD: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Turn {
    pub(super) start: TurnStart,
    pub(super) status: ThreadStatus,
    pub(super) steps: u32,
    /// The steps that no longer count towards the limit, since the turn has failed and gone on.
    forgiven_steps: u32,
    pub(super) usage: TokenUsage,
    pub(super) spend: Spend,
    pub(super) grants: Vec<Grant>,
    pub(super) answer: Option<FinalAnswer>,
    slips: u32,
    misfits: u32,
    /// How the last response missed the schema, if it did.
    pub(super) misfit: Option<String>,
    streak: Option<Streak>,
    pub(super) compaction: Compaction,
    pub(super) has_compacted: bool,
}

/// Identical calls that have failed alike, one after another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Streak {
    failure: String,
    length: u32,
}

/// Whether a full context is worth compacting.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Compaction {
    Untried,
    TriedForStep,
    GivenUp,
}

/// The reply that ends a turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FinalAnswer {
    /// The last message of the last response. Empty if that had none.
    pub text: String,
    /// Why that response ended.
    pub stop: StopReason,
}

/// The rule that keeps a turn from going on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It has taken this many steps.
    Steps(u32),
    /// This many identical calls have failed alike.
    Repeats(u32),
    /// Its answers keep missing the schema, the last one in this way.
    Misfit(String),
    /// It has spent its budget.
    Budget(Overrun),
}

impl Turn {
    pub(super) fn new(start: TurnStart) -> Self {
        Self {
            start,
            status: ThreadStatus::Unfinished,
            steps: 0,
            forgiven_steps: 0,
            usage: TokenUsage::default(),
            spend: Spend::default(),
            grants: Vec::new(),
            answer: None,
            slips: 0,
            misfits: 0,
            misfit: None,
            streak: None,
            compaction: Compaction::Untried,
            has_compacted: false,
        }
    }

    /// After a failure the counts start again, but for the budget's: only a larger one lets it go on.
    pub(super) fn resume(&mut self, rules: TurnRules) {
        if self.status == ThreadStatus::Failed {
            (self.forgiven_steps, self.slips, self.misfits, self.streak) = (self.steps, 0, 0, None);
            (self.compaction, self.spend.unpriced) = (Compaction::Untried, false);
        }
        (self.start.rules, self.status) = (rules, ThreadStatus::Unfinished);
    }

    pub(super) fn stop(&self) -> Option<Stop> {
        let TurnRules { max_steps, max_repeated_failures, answer_retries, budget } = self.start.rules;
        let repeats =
            self.streak.as_ref().map(|streak| streak.length).filter(|n| *n >= max_repeated_failures);
        (self.misfit.clone().filter(|_| self.misfits > answer_retries).map(Stop::Misfit))
            .or(repeats.map(Stop::Repeats))
            .or((self.steps.saturating_sub(self.forgiven_steps) >= max_steps)
                .then_some(Stop::Steps(max_steps)))
            .or(budget.overrun(&self.spend).map(Stop::Budget))
    }

    pub(super) fn tolerates_slip(&self) -> bool {
        self.slips < SLIPS
    }

    /// Counts a whole response. Gives what the model is told, if it is asked again.
    pub(super) fn review(&mut self, flaw: Option<Flaw>) -> Option<String> {
        self.steps = self.steps.saturating_add(1);
        self.misfit = None;
        if self.compaction == Compaction::TriedForStep {
            self.compaction = Compaction::Untried;
        }
        match flaw {
            Some(Flaw { kind: FlawKind::Misfit, fault, ask }) => {
                (self.misfit, self.misfits) = (Some(fault), self.misfits.saturating_add(1));
                Some(ask)
            }
            Some(flaw) if self.tolerates_slip() => {
                self.slips += 1;
                Some(flaw.ask)
            }
            _ => {
                self.slips = 0;
                None
            }
        }
    }

    /// Counts an output, and says in it if the model is going round in circles.
    pub(super) fn count_failure(&mut self, failure: Option<&str>, output: &mut HistoryEntry) {
        let before = self.streak.take().filter(|streak| Some(&*streak.failure) == failure);
        let length = before.map_or(1, |streak| streak.length.saturating_add(1));
        self.streak = failure.map(|failure| Streak { failure: failure.to_owned(), length });
        if length >= REPEATS_TOLD {
            let remark = format!(
                "\n[This same call has now failed {length} times in a row, in the same way. Do not repeat it: \
                 change it, do something else, or tell the user.]"
            );
            append(output, &remark);
        }
    }

    pub(super) fn tried_compaction(&mut self, outcome: Compaction) {
        if self.compaction != Compaction::GivenUp {
            self.compaction = outcome;
        }
    }
}

fn append(output: &mut HistoryEntry, remark: &str) {
    match &mut output.item {
        ResponseItem::FunctionCallOutput(result) | ResponseItem::CustomToolCallOutput(result) => {
            match &mut result.output {
                OutputBody::Content(parts) => parts.push(ContentItem::text(remark.trim_start())),
                body => *body = (body.text() + remark).into(),
            }
        }
        _ => output.note.get_or_insert_default().push_str(remark),
    }
}
