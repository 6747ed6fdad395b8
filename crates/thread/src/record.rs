//! All that can happen to a thread. A change that an older release would misread needs a new format version.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use toolyard_protocol::{
    ApprovalPolicy, CollaborationMode, Grant, GrantScope, History, HistoryEntry, Message, OpenQuestion,
    Resolution, SandboxMode, Schema, StopReason, Stored, TokenUsage, TurnOutcome,
};

use crate::budget::{Budget, Spend};
use crate::window::{Counts, WindowLimits};

/// One line of a thread's log.
///
/// # Format 2
///
/// UTF-8, with one JSON object a line. The first is the header, `{"format":"toolyard-thread","version":2}`.
///
/// Two other kinds of line only spare a reader work. A `summary` follows each turn, for lists. A `checkpoint` holds
/// the whole state, and is written when the records that no longer matter pass 256 KiB and outweigh the rest. A
/// resume reads from the last one, and so sees no damage before it.
///
/// Unknown fields are ignored, and an unknown `type` is damage. A record nests at most 120 levels: deeper parts of
/// an item are logged as `null`, and a deeper `SavedState` value is refused. A search's arguments and hits, an
/// answer's schema and a question's result stand as `{"$json": "TEXT"}` if they are large or deep, or have a number
/// that is no 64-bit integer.
///
/// A log of format 1 is upgraded as it is read, and a call in it that has no output counts as started. It stays as
/// it is until the thread writes, and then goes on after a second header. The first release cannot open it from
/// then on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's own text explains its fields")]
pub enum Record {
    /// The thread works for another. Only ever the first record.
    Child(Lineage),
    /// The thread is a copy of `from`. What was unfinished, granted or spent there is not its own.
    Forked { from: String },
    /// Where the thread works, and under which restrictions. A change ends its grants.
    Setting(Setting),
    /// The limits of the model that it now uses.
    Window(WindowLimits),
    /// The token counts, where they do not follow from the other records.
    Counted(Counts),

    /// Input that waits for a step. One whose `id` has been seen changes nothing.
    Posted {
        message: Message,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<String>,
    },
    /// The waiting input at `index` joins the history as `message`, whose images have been fitted.
    Taken { index: usize, message: Message },
    /// A note joins the history.
    Entry { entry: HistoryEntry },
    /// The history is replaced, and the token count restarts.
    History { entries: History, cause: Replacement },
    /// A tool wants the next request to start a new context window.
    NewWindowWanted,
    /// The context is full, and stays so for this step or, if it `gives_up`, for the turn.
    NotCompacted { gives_up: bool },

    /// New input. It ends an unfinished turn, and refuses what waits.
    TurnStarted(TurnStart),
    /// The unfinished turn goes on.
    TurnResumed { at: u64, rules: TurnRules },
    /// The turn has stopped. Unless it has completed, it can go on.
    TurnEnded {
        at: u64,
        outcome: TurnOutcome,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },

    /// A step begins. `overhead` estimates the tokens of its tools and instructions.
    Requested { overhead: u64 },
    /// An item of the response.
    Item(Proposal),
    /// The items of a broken response are taken back, unless one of them is a call.
    Withdrawn,
    /// The response has ended.
    Responded(Response),

    /// A call waits. Unless its input had to be `masked`, the question has the input that will run.
    Asked {
        question: OpenQuestion,
        #[serde(default, skip_serializing_if = "Not::not")]
        masked: bool,
    },
    /// A question has its answer. A second one changes nothing.
    Answered { call_id: String, resolution: Resolution },
    /// An answer could not be written, so its question is open again, unless the call has started.
    AnswerWithdrawn { call_id: String },
    /// A standing approval.
    Granted { grant: Grant, scope: GrantScope },
    /// A call's handler is about to run.
    Started {
        call_id: String,
        #[serde(default, skip_serializing_if = "Not::not")]
        safe_to_repeat: bool,
    },
    /// The handler of a call that a tool has made is about to run.
    NestedStarted { call_id: String, tool: String },
    /// A call has ended. `failure` is the same for calls that had the same input and failed alike.
    Output {
        entry: HistoryEntry,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        failure: Option<String>,
    },
    /// A hook's message, which follows the outputs of the step.
    Context { text: String },
    /// Nothing runs any more: the process died, or all that was left had to wait.
    Halted,
    /// A child's turn waits for these answers. With none, it no longer does.
    ChildWaits { thread: String, questions: Vec<OpenQuestion> },

    /// A child has begun or ended a piece of work. One that is at work goes on when the turn does.
    ChildWorks { thread: String, works: bool },

    /// What a request outside a step used, such as one for a summary.
    Usage(TokenUsage),
    /// Running time, or what a child has spent.
    Spent(Spend),
    /// An extension's value. The last for a key holds.
    State { key: String, value: Value },
    /// Text from outside has entered the thread.
    OutsideContent,
}

/// Where a child stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// Its parent's id.
    pub parent: String,
    /// The name of its role.
    pub role: String,
    /// How many agents stand between it and the user.
    pub depth: u32,
}

/// Where a thread works, and what it may do there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Setting {
    /// Its folder. A log of format 1 has none.
    pub folder: Option<String>,
    /// Its restrictions.
    pub restrictions: Restrictions,
    /// Whether it acts or only plans.
    #[serde(skip_serializing_if = "acts")]
    pub collaboration_mode: CollaborationMode,
}

fn acts(mode: &CollaborationMode) -> bool {
    *mode == CollaborationMode::Default
}

/// The limits that a host has set on a thread. Those on its environment are for whoever resumes it to set again.
///
/// Any agent enforces `removed_tools` and `guarded_tools`, in children too. Read the others from the thread's
/// summary.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Restrictions {
    /// What commands and patches may do unasked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_mode: Option<SandboxMode>,
    /// When a person is asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_policy: Option<ApprovalPolicy>,
    /// Whether commands may use the network unasked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<bool>,
    /// Tools that it must not have, each as a rule names it. The agent enforces this itself.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub removed_tools: BTreeSet<String>,
    /// Tools whose calls need approval, likewise.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub guarded_tools: BTreeSet<String>,
    /// More such tools, which a mode has added and its end takes away.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub guarded_by_mode: BTreeSet<String>,
    /// Options of its host that held it back, with their values. Whoever resumes it has to name each again.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
    /// Who judges what needs approval, as a client has named them: `user`, or someone in the user's place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<String>,
}

/// Why a history is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Replacement {
    /// The thread starts with it.
    Given,
    /// It is shorter.
    Compacted,
    /// A tool asked for a new context window.
    NewWindow,
    /// It lacks what a provider would refuse.
    Mended,
}

/// The start of a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnStart {
    /// The turn's id.
    pub id: String,
    /// Seconds since 1970, or 0 if that is unknown.
    pub at: u64,
    /// What the user said.
    pub input: Message,
    /// The host's id for that input. A start whose id has been seen changes nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_id: Option<String>,
    /// The shape that the answer must have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "store_schema", deserialize_with = "load_schema")]
    pub output_schema: Option<Schema>,
    /// Its limits.
    pub rules: TurnRules,
}

fn store_schema<S: Serializer>(schema: &Option<Schema>, serializer: S) -> Result<S::Ok, S::Error> {
    schema.as_ref().map(Stored).serialize(serializer)
}

fn load_schema<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Schema>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|Stored(schema)| schema))
}

impl TurnStart {
    /// A start under the default rules.
    pub fn new(id: impl Into<String>, input: impl Into<Message>) -> Self {
        let (id, input, rules) = (id.into(), input.into(), TurnRules::default());
        Self { id, at: 0, input, input_id: None, output_schema: None, rules }
    }
}

/// The limits of a turn. It takes new ones each time that it goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TurnRules {
    /// How many responses it may take. 1,000 by default.
    pub max_steps: u32,
    /// How many identical calls may fail alike in a row. 10 by default.
    pub max_repeated_failures: u32,
    /// How often an answer that misses its schema is asked for again. 2 by default.
    pub answer_retries: u32,
    /// What it may spend.
    pub budget: Budget,
}

impl Default for TurnRules {
    fn default() -> Self {
        Self { max_steps: 1000, max_repeated_failures: 10, answer_retries: 2, budget: Budget::default() }
    }
}

/// An item of a response, with what was decided as it arrived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proposal {
    /// What joins the history.
    pub entry: HistoryEntry,
    /// Why the call must not run. Its entry cannot tell, since input that an API would refuse is taken out of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// Whether the call's input counts as cut off if the response stops short right after it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub doubtful: bool,
}

impl Proposal {
    /// An item against which nothing speaks.
    pub fn of(entry: impl Into<HistoryEntry>) -> Self {
        Self { entry: entry.into(), refusal: None, doubtful: false }
    }
}

/// The end of a response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Response {
    /// Why it ended.
    pub stop: StopReason,
    /// What it used, if the provider says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<TokenUsage>,
    /// The size of the context, if the server says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// Why it cannot be the turn's answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaw: Option<Flaw>,
}

impl Response {
    /// One of which nothing else is known.
    pub fn new(stop: StopReason) -> Self {
        Self { stop, usage: None, context_window: None, flaw: None }
    }
}

/// What is wrong with a reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flaw {
    /// Its kind.
    pub kind: FlawKind,
    /// What is wrong, for the host.
    pub fault: String,
    /// What the model is told, if it is asked again.
    pub ask: String,
}

/// The kinds of [`Flaw`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FlawKind {
    /// It has no text and no call. Its items are dropped.
    Empty,
    /// It was meant to make a call, and none arrived.
    LostCall,
    /// It misses the turn's schema.
    Misfit,
}
