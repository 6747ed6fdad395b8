//! What holds until further notice: the thread's situation, briefing and mode, and what its tools can reach.
//!
//! A request's instructions and tools stay as they were first sent, since a change voids the provider's cache and some
//! models' reasoning. So each of these is said in a message, and said again when it changes.

use serde::{Deserialize, Serialize};
use toolyard_base::lock;
use toolyard_core::{Inventories, PlannedTools};
use toolyard_extension_api::{CancellationToken, StepContext, ToolList, json};
use toolyard_thread::{Note, Record};

use crate::live::Live;

const KEY: &str = "agent.inventories";
const VERSION: u32 = 1;

const PLANNING: &str = "You are in plan mode. The user wants to agree on a plan before anything is changed, even if \
    their message asks for a change. Read and search until you understand the task, and ask about what only they can \
    decide. Then answer with the plan: the steps in order, what each one touches, how to check the result, and any \
    risks.\nChanges to files are refused, commands run read-only and without the network, and a tool that may change \
    something needs approval. This overrides what you were told of your access. Do not look for a way round it. Only \
    the user can end plan mode.";
const ACTING: &str = "Plan mode has ended, and you have your usual access again. If the user has agreed to a plan, \
    carry it out.";
const NO_BRIEFING: &str = "The earlier briefing no longer holds.";

/// The lists that the thread's tools were first described with.
#[derive(Default, Serialize, Deserialize)]
struct FirstSent {
    version: u32,
    tools: Inventories,
}

/// Tells the model of its situation, if that is news.
pub(super) fn state_situation(thread: &Live) {
    let situation = lock(&thread.session).setup.situation.clone();
    situation.into_iter().for_each(|situation| say_if_news(thread, Note::Situation, &situation));
}

/// Tells the model of the extensions' briefing and of its mode, if those are news.
pub(super) async fn state_terms(thread: &Live, step: &StepContext, cancel: &CancellationToken) {
    let Some(briefing) = cancel.run_until_cancelled(thread.planner.brief(step)).await else { return };
    thread.record_mode(step.settings().collaboration_mode);
    let terms = [
        (Note::Briefing, briefing.as_deref(), NO_BRIEFING),
        (Note::Mode, step.is_planning().then_some(PLANNING), ACTING),
    ];
    for (kind, text, ended) in terms {
        if text.is_some() || thread.read(|state| state.newest_note(kind).is_some()) {
            say_if_news(thread, kind, text.unwrap_or(ended));
        }
    }
}

/// The specs to send. If their descriptions are out of date, the model is told.
pub(super) fn tools_to_send(thread: &Live, plan: &PlannedTools) -> ToolList {
    let present = plan.inventories();
    if present.is_empty() {
        return plan.specs_with(present);
    }
    let first = first_sent(thread, present);
    let is_current = present.iter().all(|(tool, list)| first.get(tool) == Some(list));
    if !is_current || thread.read(|state| state.newest_note(Note::Inventory).is_some()) {
        let update = |(tool, list): (&String, &String)| {
            let list = Some(list.trim()).filter(|list| !list.is_empty()).unwrap_or("(nothing)");
            format!("The list that ends the description of `{tool}` now reads:\n{list}")
        };
        say_if_news(thread, Note::Inventory, &present.iter().map(update).collect::<Vec<_>>().join("\n\n"));
    }
    plan.specs_with(&first)
}

fn say_if_news(thread: &Live, kind: Note, text: &str) {
    let note = kind.saying(text);
    if thread.read(|state| state.newest_note(kind) != Some(&note)) {
        thread.commit(Record::Entry { entry: note.into() });
    }
}

fn first_sent(thread: &Live, present: &Inventories) -> Inventories {
    let saved = thread.read(|state| FirstSent::deserialize(state.saved(KEY)?).ok());
    let mut first = saved.filter(|saved| saved.version == VERSION).unwrap_or_default();
    if present.keys().any(|tool| !first.tools.contains_key(tool)) {
        first =
            FirstSent { version: VERSION, tools: present.clone().into_iter().chain(first.tools).collect() };
        thread.commit(Record::State { key: KEY.into(), value: json!(first) });
    }
    first.tools
}
