//! Keeps a thread's declarations in its saved state, and brings them back when it is resumed.

use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{Diagnostic, Json, SavedState, StepContext, json};

use crate::Declarations;

const KEY: &str = "dynamic.declarations";
const VERSION: u64 = 2;

/// The id of the declarations that the saved state holds.
struct Saved(u64);

/// Why the saved declarations cannot be used. They are left as they are, for a release that can read them.
pub(crate) struct Unreadable(pub(crate) String);

pub(crate) async fn reconcile(step: &StepContext) {
    let Some(state) = step.capability::<dyn SavedState>() else { return };
    let data = step.thread().data();
    match data.get::<Declarations>() {
        Some(given) if data.get::<Saved>().is_none_or(|saved| saved.0 != given.id()) => {
            // As text, since a saved value loses the order and digits of a schema.
            let record = json!({"version": VERSION, "tools": crate::json::write(given.specs()).text()});
            if let Err(error) = state.set(KEY, record).await {
                let warning =
                    format!("the dynamic tools may be missing when this thread is resumed: {error}");
                step.turn().emit(Diagnostic::warning(warning));
            }
            data.insert(Saved(given.id()));
        }
        None if data.get::<Unreadable>().is_none() => {
            let Some(record) = state.get(KEY) else { return };
            // Each schema is compiled, which would hold up other threads' tasks.
            let restored = tokio::task::spawn_blocking(move || read(&record)).await;
            match restored.unwrap_or_else(|error| Err(error.to_string())) {
                // The host may have given others meanwhile.
                Ok(restored) => {
                    data.insert(Saved(restored.id()));
                    data.get_or_init(|| restored);
                }
                Err(cause) => _ = data.insert(Unreadable(cause)),
            }
        }
        _ => {}
    }
}

fn read(record: &Value) -> Result<Declarations, String> {
    let tools = match (record["version"].as_u64(), &record["tools"]) {
        (Some(1), tools) => tools.into(),
        (Some(VERSION), Value::String(text)) => {
            Json::parse_within(text, usize::MAX).map_err(|error| format!("they are damaged: {error}"))?
        }
        (Some(VERSION), _) => return Err("they are damaged: `tools` is no string".into()),
        (Some(other), _) => {
            return Err(format!("they have format version {other}, and this release reads up to {VERSION}"));
        }
        (None, _) => return Err("they have no format version".into()),
    };
    Declarations::from_exact(&tools).map_err(|error| error.to_string())
}
