use serde::{Deserialize, Serialize};

record! {
    /// What a patch would do, as far as the model has written it. Nothing has been checked or changed.
    #[derive(Serialize, Deserialize)]
    pub struct PatchPreview {
        /// Its operations so far, in order. They replace those of the call's earlier previews.
        pub files: Vec<PatchedFile>,
    }
}

record! {
    /// One operation of a patch.
    #[derive(Serialize, Deserialize)]
    pub struct PatchedFile {
        /// The path, as the model wrote it.
        pub path: String,
        /// What is done to it.
        pub action: PatchAction,
        ..
        /// Where it moves to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub move_to: Option<String>,
        /// How many lines start with `+`.
        pub added: usize,
        /// How many lines start with `-`.
        pub removed: usize,
    }
}

/// What a patch does to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PatchAction {
    /// Creates it.
    Add,
    /// Edits or moves it.
    Update,
    /// Removes it.
    Delete,
}

record! {
    /// What a turn's patches have changed so far.
    #[derive(Serialize, Deserialize)]
    pub struct TurnDiff {
        /// A unified diff in Git's format. It replaces the turn's earlier ones, and is empty if the changes cancel out.
        pub diff: String,
    }
}
