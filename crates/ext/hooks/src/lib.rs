//! Command hooks on Toolyard's tool calls and threads.
//!
//! A hook is a shell command. It reads a call as JSON on stdin, and can block it, rewrite it or withhold its result.
//! Others answer approvals, vet the user's input, add context, or keep a turn from ending.
//! A guard that crashes, runs out of time or answers nonsense blocks the call, unless it is marked `advisory`.
//!
//! ```
//! use toolyard_extension_api::json;
//! use toolyard_hooks::CommandHooks;
//!
//! let guard = json!({"type": "command", "command": "/opt/guards/no-push", "timeout": 5});
//! let hooks = CommandHooks::new()
//!     .events(&json!({"PreToolUse": [{"matcher": "Bash", "hooks": [guard]}]}), "the host's settings")?
//!     .withhold_variables(["OPENAI_API_KEY"]);
//! assert!(hooks.warnings().is_empty());
//! # Ok::<(), toolyard_hooks::HooksError>(())
//! ```
//!
//! The manual's page on hooks has the events, inputs and answers. These are the edge cases.
//!
//! # When they run
//!
//! `PreToolUse` runs for `exec` and `tool_search` too, but not for `wait` or a `write_stdin` that types nothing.
//! `PostToolUse` also runs on the end of a command that had yielded. `UserPromptSubmit` sees steered input, and not
//! a child agent's. `Stop` does not follow an error or a cancel, nor `SubagentStart` a compaction. `SessionEnd`
//! hooks run side by side, within the clean-up time-out. A thread that is only planned or only makes calls has no
//! session, and on a Temporal worker each stretch of a turn is one.
//!
//! # Slips
//!
//! A hook that could never run guards nothing, so slips stop the program with status 2 and the right spelling.
//!
//! | Written | Result |
//! |---|---|
//! | An event, type or key of Codex CLI or Claude Code that Toolyard lacks, such as `Notification` or `async` | A warning |
//! | Such a type before a call, a prompt or an approval, unless `advisory`; `if` on an approval | An error |
//! | A curly quote or an invisible character in a command | A warning with its code |
//! | Any other unknown event, type or key; bad JSON; a bad value; an event written twice | An error |
//! | A matcher that narrowly misses a tool: `bash`, `Shell`, `Bash.`, `Bash(git push:*)`, `mcp__shpo__find` | An error |
//! | A matcher that narrowly misses one of its event's words: `Startup` | An error |
//! | A matcher that fits nothing and resembles nothing, such as `WebFetch` or `logout`, or one on an event that tests nothing | A warning |
//!
//! [`CommandHooks::check`] checks the matchers for tools other than the shell and patches. The file has at most 1
//! MiB. A command reads no start-up file, and where there is no bash, `/bin/sh` runs it.
//!
//! # Input
//!
//! Stdin is one line of JSON, which the hook need not read. Nothing of a call is in its arguments or environment.
//! Inputs, results and rewrites keep their order and digits, and secrets are masked in prompts, answers and
//! summaries. `session_id` is the user's thread, also in a child. `permission_mode` is `plan`, `bypassPermissions`
//! under the policy `never`, or `default`. Both transcript paths are `null`, and `custom_instructions` is empty. In
//! a `PermissionRequest`, a command's justification is `tool_input.description`. `NAMESPACENAME` matches too. A
//! hook that matches both `Bash` and `apply_patch` runs twice for a patch through the shell.
//!
//! # Answers
//!
//! A rewrite leaves the original input in the history, and after a call it is a broken answer. So is too much
//! output, or JSON mixed with text, but not an unknown key in an answer that refuses. A broken hook leaves a
//! failure's text as it is. An advisory hook's decisions count.
//!
//! A `PermissionRequest` hook's consent covers one call, unless another hook denies or breaks, or its
//! `updatedInput` differs from the input. `updatedPermissions` and `interrupt` are ignored. A host with nobody to
//! ask still refuses, though `toolyard run` without a terminal consults the hook.
//!
//! Plain stdout at a stop, a compaction or a session's end is for the user, and the last two ignore
//! `additionalContext`.
//!
//! - Context is a developer message, masked and cut like an output. That of a start is left out if it is the hook's
//!   last and still in the history, so a resume does not repeat it.
//! - Dropped input is in neither history nor log. Its turn fails with the reason (`TurnError::Blocked`); for
//!   steered input that is a warning. Steered input is on record only once the hooks have passed it, and a cancel
//!   before then keeps it for the next turn.
//! - A turn that goes on reads the reasons in a `<stop_hook>` message, which outlives a crash. Its budget and step
//!   limit hold, and after `limits.max_stop_blocks` (8) rounds it ends with a warning.
//! - Without compaction a turn goes on with all of its context, and fails once that no longer fits.
//!
//! Every run emits a `HookRan` event, which the terminal shows as a line. The stderr of a hook that passes,
//! rewrites or breaks goes there, and not to the model.
//!
//! # Order
//!
//! Hooks run one at a time, in the order written, and the first block ends the chain, except at a stop. Each sees
//! the rewrites of those before it. After a rewrite, the hooks before the last rewriter that match the final input
//! run again on it, so no order lets a rewrite past a guard. If one of them then wants another change, the call is
//! blocked. Another order of keys, or `1.5` for `1.50`, is no change there.
//!
//! # The process
//!
//! A hook runs on the host, outside the sandbox, in the default environment's folder, which is also in
//! `$CLAUDE_PROJECT_DIR`. The model can write there, so loading code from it is turned off.
//!
//! | What | In a hook |
//! |---|---|
//! | `PATH`, `PYTHONPATH`, `NODE_PATH`, `PERL5LIB`, `RUBYLIB`, `LD_LIBRARY_PATH` and their like | No relative entry, and none in the project. Name a program of the project by its path: `.venv/bin/ruff` |
//! | Python | `PYTHONSAFEPATH` is set. A script outside the project still finds the modules beside it. Before 3.11, a `python` or `python3` that the command itself starts with an option gets `-I` |
//! | Files that the command names, also through `~`, a variable or `$(git rev-parse --show-toplevel)` | Commands and patches cannot change them. A Rust host gets the list from `CommandHooks::files` |
//! | Variables that look secret, such as `SLACK_TOKEN` | Withheld, unless the command names them: `SLACK_TOKEN=$SLACK_TOKEN /opt/notify` |
//! | Toolyard's own keys | Always withheld. A Rust host names them with `withhold_variables` |
//!
//! - A time-out, a cancel or output past `limits.max_hook_output_bytes` kills its process group.

mod answer;
mod config;
mod extension;
mod files;
mod hook;
mod input;
mod inspect;
mod matcher;
mod moment;
mod near_miss;
mod point;
mod process;
mod program;
mod run;
mod settings;
mod view;

pub use config::HooksError;
pub use extension::CommandHooks;
pub use inspect::HookStatus;
pub use settings::HOOKS;
