//! The machine that commands run on and files are changed on.

pub use toolyard_extension_api::{
    Access, Environment, EnvironmentError, EnvironmentInfo, Environments, FileAttributes, FileChange,
    FileEditor, FileHit, FileHits, FileKind, FileMetadata, FileQuery, FoundFile, HostPath, PatchEngine,
    PatchWatcher, Process, ProcessEvent, ShellCommand, TextEdit, find_file,
};
