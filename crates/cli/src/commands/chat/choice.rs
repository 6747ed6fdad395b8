//! The model that `/model` has chosen, which is saved with the thread.

use serde::{Deserialize, Serialize};
use serde_json::json;
use toolyard::{SavedState, Thread};

use crate::terminal;

const KEY: &str = "chat.model";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Choice {
    version: u64,
    provider: String,
    name: String,
}

/// A name means nothing at another provider.
pub(super) fn load(thread: &Thread, provider: &str) -> Option<String> {
    let saved = thread.context().capabilities().get::<dyn SavedState>()?.get(KEY)?;
    let choice: Choice = serde_json::from_value(saved).ok()?;
    (choice.version == VERSION && choice.provider == provider).then_some(choice.name)
}

pub(super) async fn save(thread: &Thread, provider: &str, name: &str) {
    let Some(state) = thread.context().capabilities().get::<dyn SavedState>() else { return };
    let choice = json!(Choice { version: VERSION, provider: provider.into(), name: name.into() });
    if state.get(KEY).as_ref() == Some(&choice) {
        return;
    }
    // A thread in which nothing is said leaves no log.
    let saved = match thread.summary().turns {
        0 => state.set_later(KEY, choice).await,
        _ => state.set(KEY, choice).await,
    };
    if let Err(error) = saved {
        terminal::warning(&format!("the thread may not remember its model: {error}"));
    }
}
