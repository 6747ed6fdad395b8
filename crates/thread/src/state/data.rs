use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_protocol::{Grant, History, Message, TokenUsage};

use super::step::Step;
use super::turn::Turn;
use crate::call::Asked;
use crate::ids::{CallIds, Recent};
use crate::notes::Note;
use crate::record::{Lineage, Setting};
use crate::window::Window;

/// A thread, as its records so far have made it. Serialised, it is a checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ThreadState {
    /// The conversation up to the step under way.
    pub(super) settled: History,
    /// The place in it of the newest note of each kind.
    pub(super) notes: BTreeMap<Note, usize>,
    pub(super) window: Window,
    pub(super) wants_new_window: bool,
    pub(super) step: Option<Step>,
    pub(super) turn: Option<Turn>,
    pub(super) inbox: VecDeque<Message>,
    pub(super) input_ids: Recent,
    pub(super) call_ids: CallIds,
    /// The questions of each child that waits, by its id.
    pub(super) children: BTreeMap<String, Vec<Asked>>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) working_children: BTreeSet<String>,
    pub(super) grants: Vec<Grant>,
    pub(super) saved: BTreeMap<String, Value>,
    pub(super) has_outside_content: bool,
    pub(super) lineage: Option<Lineage>,
    pub(super) setting: Setting,
    pub(super) first_prompt: String,
    pub(super) created_at: u64,
    pub(super) updated_at: u64,
    pub(super) turns: u64,
    pub(super) usage: TokenUsage,
}
