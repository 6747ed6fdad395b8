//! The shell tools of Toolyard: `exec_command`, `write_stdin` and `shell_command`.
//!
//! They run commands through an [`Environment`](toolyard_extension_api::Environment), which does the approving and
//! confining. Without one, they are not offered.
//!
//! ```
//! use toolyard_shell::Shell;
//! use toolyard_testkit::Probe;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let plan = Probe::of(Shell::new().max_processes(8)).plan().await;
//! assert_eq!(plan.why("exec_command"), "the thread has no environment");
//! # }
//! ```
//!
//! # Which tools are offered
//!
//! | When | `exec_command`, `write_stdin` | `shell_command` |
//! |---|---|---|
//! | By default | Direct | Hidden, but callable |
//! | `unified_exec` is off, or the model's `shell_type` is `shell_command` | Absent | Direct |
//! | The guardian role, also if its model prefers `shell_command` | Direct | Absent |
//! | `shell_tool` is off, `shell_type` is `disabled`, or no environment has started | Absent | Absent |
//!
//! # Output
//!
//! | Case | The model reads |
//! |---|---|
//! | Long output | Its two ends, cut once, with the true size and line count. An `OutputStore` gets the whole if it fitted in the buffer |
//! | A redrawn line, as of a progress bar | Its last state, and a note that counts the others |
//! | Bytes that are not UTF-8 | U+FFFD. A character split between two calls arrives whole in the second |
//! | A confined command names a hidden path, or prints words such as `Read-only file system` | The environment's note on what was stopped, in brackets after the output. This is a guess from English messages |
//! | `shell_command` times out | A failed call with code 124, `command timed out after N milliseconds`, and the output so far |
//! | A cancel | `Wall time: N.N seconds`, `aborted by user`, and the output so far |
//! | The environment loses the process | A failed call with code -1 and the cause |
//!
//! A non-zero exit is a result, not a failed call. A wait for approval counts towards neither wall time nor
//! time-out. A script's `output` is cut only by the buffer and by an explicit `max_output_tokens`.
//!
//! # Redrawn lines
//!
//! Redraws are applied as output arrives, from a pipe or a terminal, so stale frames count towards no limit.
//!
//! | The command prints | Effect |
//! |---|---|
//! | CR, or `ESC [ G` | The next text replaces the line. CRLF is a line end, and stays |
//! | `ESC [ K`, `ESC [ 2 K`, `ESC [ J` | Erases |
//! | Backspace, `ESC [ n D` | The next text replaces that many characters |
//! | `ESC [ n A`, `B`, `E`, `F` | Goes up or down, within the last 64 lines and 16 KiB of unread output |
//! | Any other sequence, such as a colour | Stays in the text |
//!
//! A file with CR line ends looks like one redrawn line, so the note says to pipe it through `tr '\r' '\n'`.
//!
//! # How long a command lives
//!
//! A session outlives its call and its turn, and only its own thread can reach it. It ends, with all that it has
//! started, when:
//!
//! - its shell exits, so `server &` does not survive: run a server in the foreground of its own session;
//! - the call that started it, or that is waiting on it, is cancelled or times out;
//! - its thread is dropped.
//!
//! Output is read in the background. A thread keeps the unread output of about 64 ended sessions, and then forgets
//! the oldest.
//!
//! # When a session ends
//!
//! If a command ends after its call has returned, the model's next request says so, once, in a
//! `<background_result>`.
//!
//! - It quotes the last 2,000 bytes of the unread output. All of that stays unread, so `write_stdin` still gives
//!   it, with the exit code.
//! - Nothing is said of an end that `write_stdin` has collected. The news holds up no turn and starts none.
//! - The result is fetched as a `write_stdin` that types nothing, so post hooks, policies and layers treat it like
//!   one. If that tool is removed or needs approval, only the first line is told.
//! - The message has the user's role, since a tool's output needs a call of the model's. `<` is escaped in it, and
//!   it counts as the user's in neither a transcript nor a compaction.
//! - The host gets a `CommandEnded` event before that request, or at the end of the turn if that comes first.
//!
//! # Patches through the shell
//!
//! A script that is only `apply_patch <<'EOF'` with a patch, after an optional `cd DIR &&`, is applied by the patch
//! engine and starts no process. The environment's policy, and the hooks and rules on `apply_patch`, hold for it.
//! An exposure policy stops it with `Catalog::forbid`, and not with `remove`.
//!
//! That needs the `Patch` extension and a role that allows `apply_patch`. `DIR` must be a literal word, plain or
//! quoted. The patch is taken literally, even if the delimiter is not quoted. A script that starts so and holds
//! more is refused, and any other goes to the shell unchanged.
//!
//! A bare patch, which a shell would run line by line, is refused by all three tools with advice to use
//! `apply_patch`. That is any script in which `*** Begin Patch` or a file's header starts a line outside quotes and
//! here-documents, also in the script that a `sh -c` or `bash <<EOF` is given. So is a command that is a unified
//! diff.
//!
//! # Hooks and traces
//!
//! Hooks see all three tools as `Bash`, with the script as `command`, beside its folder and access; post hooks see
//! the output without its header. A rewrite replaces the fields that it has, removes those that it sets to `null`,
//! and keeps the rest. Pre hooks see the text that `write_stdin` types as the `command`, and post hooks the
//! session's script.
//!
//! A patch through the shell also has the aliases `apply_patch`, `Edit` and `Write`, and its input has `patch`: the
//! patch alone, with `workdir` and `DIR` joined to its paths. A rewrite to `{"patch": …}` replaces it. Command
//! hooks see it as a call of each tool.
//!
//! The span of a call that starts a command has the tag `environment`, the environment's own `telemetry_tags`, and
//! `escalation=requested` if the model asked for that.

mod arguments;
mod background;
mod bare_patch;
mod buffer;
mod guidance;
mod heredoc;
mod kind;
mod redraw;
mod report;
mod run;
mod session;
mod sessions;
mod settings;
mod shell;
mod spec;
mod tool;

pub use settings::{EXEC_PERMISSION_APPROVALS, SHELL_TOOL, Shell, UNIFIED_EXEC};
