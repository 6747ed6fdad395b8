//! `read_file`, `edit_file`, `write_file` and `search_files`, for models that were not trained on patches.
//!
//! They reach files only through an [`Environment`](toolyard_extension_api::Environment), and change them through the
//! patch extension, so they have its guards, its diff and its care for bytes.
//!
//! ```
//! use toolyard_files::Files;
//! use toolyard_patch::Patch;
//! use toolyard_sandbox::LocalEnvironment;
//! use toolyard_testkit::{Probe, ScriptedModel, json};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let model = ScriptedModel::default().edit_info(|info| info.file_tools = Some(true));
//! let agent = toolyard_agent::Agent::builder(model).extension(LocalEnvironment::new(&folder)?);
//! let probe = Probe::new(agent.extension(Patch::new()).extension(Files::new()));
//!
//! probe.call("write_file", json!({"path": "a.txt", "content": "Hello\n"})).await;
//! assert_eq!(probe.call("read_file", json!({"path": "a.txt"})).await.text(), "1\tHello\n");
//! # Ok(()) }
//! ```
//!
//! `read_file` gives up to 2,000 numbered lines, each cut after 2,000 bytes, or lists a folder. A file to read or
//! change has at most 16 MiB. A tool of the host's or of a client's with one of these names wins.
//!
//! # What is not overwritten
//!
//! | The file | `edit_file` | `write_file` |
//! |---|---|---|
//! | Was not read, written or patched in this thread. A child agent must read for itself | Refused | Refused |
//! | Has changed since | Refused | Refused |
//! | Was only patched, or read in part, with a cut or masked line, before a compaction or in the same response | Allowed | Refused |
//!
//! A digest of each file is saved with the thread, so this holds across a resume. Over MCP, the read and the edit
//! must be in one session, so a client with a session for each request needs the header `Toolyard-Session`.
//!
//! An edit keeps line ends, a BOM, the encoding, the mode and the final line end as a patch does. A write keeps the
//! BOM, the encoding, the mode and the usual line end. Only ASCII can be written to a file that is neither UTF-8
//! nor UTF-16. A masked secret can be neither quoted, changed nor written.
//!
//! # Search
//!
//! It runs ripgrep's libraries inside the environment, so on a remote one only the hits cross the link. An
//! environment of your own supplies `Environment::search`.
//!
//! - It sees what a read may see, and nothing that the sandbox hides. It follows a link to a file, but no link to a
//!   folder.
//! - It leaves out what `.gitignore`, `.ignore` and Git's excludes name, unless `path` names it, and the folders of
//!   version control. Other dot files count. A file with a NUL in its first 8 KiB is binary: it is listed, but not
//!   searched. A later NUL hides nothing.
//! - A `glob` is written as in `.gitignore`, from the folder that is searched: `*.rs`, `src/**/*.{ts,tsx}`,
//!   `!tests`. A folder's name, such as `src` or `crates/cli`, finds all that is under it, unless that name has a
//!   `*` or `?`.
//! - It gives the first 200 hits by path and line, with the total, and of a long line 300 bytes around the match.
//!   It stops after 60 seconds.
//! - UTF-16 needs a BOM. In a legacy encoding, only ASCII is found.
//!
//! # Rules and hooks
//!
//! A rule on `apply_patch` holds for `edit_file` and `write_file`: removing it removes them, and requiring approval
//! asks about their changes. A rule on one of these two holds only for that tool. An `enabled_tools` that lists any
//! of the three allows changes to files.
//!
//! Hooks see the tools under Claude Code's names, with absolute paths, and may rewrite the input. The tool's own
//! name matches too.
//!
//! | Tool | Name | Input |
//! |---|---|---|
//! | `read_file` | `Read` | `file_path`, `offset`, `limit` |
//! | `edit_file` | `Edit` | `file_path`, `old_string`, `new_string`, `replace_all`, `command` |
//! | `write_file` | `Write` | `file_path`, `content`, `command` |
//! | `search_files` | `Grep` | `pattern`, `path`, `glob` |
//! | `search_files` without a `pattern` | `Glob` | `pattern`, which is the glob, and `path` |
//!
//! The `tool_response` of `Edit` and `Write` has `filePath` and `success`. A hook on `Read` sees neither searches
//! nor commands: to keep a file from the model, hide it.
//!
//! A hook on `apply_patch` also runs for an edit or a write, once. For its sake `command` has the call as a patch,
//! and rewriting that blocks the call.

mod change;
mod extension;
mod hooks;
mod known;
mod read;
mod search;
mod target;

pub use extension::Files;
