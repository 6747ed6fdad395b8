//! What holds until further notice: the thread's situation, and what its tools can reach.
//!
//! A request's instructions and tools stay as they were first sent, since a change voids the provider's cache and some
//! models' reasoning. So each of these is said in a message, and said again when it changes.

use std::collections::HashMap;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use toolyard_core::{Inventories, PlannedTools};
use toolyard_extension_api::{History, ResponseItem, SavedState, ToolList, json};

use crate::lock;
use crate::notes::Note;

const KEY: &str = "agent.inventories";
const VERSION: u32 = 1;

/// The lists that the thread's tools were first described with.
#[derive(Default, Serialize, Deserialize)]
struct FirstSent {
    version: u32,
    tools: Inventories,
}

/// The newest note of each kind in the history, or that it has none. It spares each step a search for them.
#[derive(Default)]
pub(crate) struct Told(Mutex<HashMap<Note, Option<ResponseItem>>>);

impl Told {
    /// For when the history has been replaced.
    pub(crate) fn forget(&self) {
        lock(&self.0).clear();
    }

    /// The note to record, unless the model has had this situation last.
    pub(crate) fn situation(&self, history: &History, situation: Option<&str>) -> Option<ResponseItem> {
        self.news(history, Note::Situation, |_| situation.map(str::to_owned))
    }

    /// The specs to send, and the note to record if their descriptions are out of date.
    pub(crate) async fn tools(
        &self,
        history: &History,
        plan: &PlannedTools,
        state: &dyn SavedState,
    ) -> (ToolList, Option<ResponseItem>) {
        let present = plan.inventories();
        let first = if present.is_empty() { Inventories::new() } else { first_sent(present, state).await };
        let note = self.news(history, Note::Inventory, |was_told| {
            let is_current = present.iter().all(|(tool, list)| first.get(tool) == Some(list));
            let update = |(tool, list): (&String, &String)| {
                let list = Some(list.trim()).filter(|list| !list.is_empty()).unwrap_or("(nothing)");
                format!("The list that ends the description of `{tool}` now reads:\n{list}")
            };
            (!present.is_empty() && (was_told || !is_current))
                .then(|| present.iter().map(update).collect::<Vec<_>>().join("\n\n"))
        });
        (plan.specs_with(&first), note)
    }

    /// `text` learns whether the history has a note of this kind.
    fn news(
        &self,
        history: &History,
        kind: Note,
        text: impl FnOnce(bool) -> Option<String>,
    ) -> Option<ResponseItem> {
        let mut told = lock(&self.0);
        let newest = || history.items().rev().find(|item| Note::of(item) == Some(kind)).cloned();
        let told = told.entry(kind).or_insert_with(newest);
        let note = kind.saying(&text(told.is_some())?);
        (told.as_ref() != Some(&note)).then(|| told.insert(note).clone())
    }
}

async fn first_sent(present: &Inventories, state: &dyn SavedState) -> Inventories {
    let saved = state.get(KEY).and_then(|saved| serde_json::from_value(saved).ok());
    let mut first: FirstSent = saved.filter(|saved: &FirstSent| saved.version == VERSION).unwrap_or_default();
    if present.keys().any(|tool| !first.tools.contains_key(tool)) {
        first =
            FirstSent { version: VERSION, tools: present.clone().into_iter().chain(first.tools).collect() };
        // A record that cannot be written stays queued, and the flush before the request reports it.
        _ = state.set(KEY, json!(first)).await;
    }
    first.tools
}
