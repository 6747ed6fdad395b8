use serde::{Deserialize, Serialize};
use serde_json::Value;

record! {
    /// A standing approval, which spares later calls a question. It is kept in the thread's log.
    #[derive(Eq, Serialize, Deserialize)]
    pub struct Grant {
        /// Who reads it, by convention `extension.what`. A new shape of `value` needs a new kind.
        pub kind: String,
        /// What it covers, in that reader's terms.
        pub value: Value,
    }
}

/// How long a [`Grant`] lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantScope {
    /// Until the turn's answer.
    Turn,
    /// For the rest of the thread.
    Thread,
}
