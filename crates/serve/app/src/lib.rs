//! Serves a Toolyard agent to clients of Codex's app-server protocol, such as its Python SDK.
//!
//! ```no_run
//! # async fn serve(agent: toolyard_agent::Agent) -> Result<(), Box<dyn std::error::Error>> {
//! toolyard_serve_app::stdio(agent).await?;
//! # Ok(()) }
//! ```
//!
//! The manual's page on JSON-RPC has the methods and messages. These are the edge cases.
//!
//! Codex's logins, list of models, archives, names, goals, compaction, mentions and skills are not served. Its SDK
//! refuses `include_turns` on a resume or a fork, for want of a Codex version. Ids are strings or numbers, and a
//! `jsonrpc` member is accepted and never sent. Blank lines and unknown notifications are ignored. A line has at
//! most 2,000,000 values, and an error's `id` is null if none can be read.
//!
//! # Methods
//!
//! Requests that name one `threadId` are handled in order. While one waits, as the resume of a long log does, all
//! other messages pass it, so match replies by their `id`. The waiting requests may exceed the longest line by 4
//! MiB, at 4 KiB or more each, and further ones for a thread that waits are refused. Up to `limits.max_rpc_threads`
//! threads may be open, and all may run turns at once.
//!
//! `input` lists `{"type":"text","text":…}`, `{"type":"image","url":"data:…"}` and
//! `{"type":"localImage","path":…}`, whose path starts from the server's folder. `baseInstructions` replaces the
//! configured `instructions`, and `developerInstructions` follows them.
//!
//! Ids, schemas, a tool's arguments and its `contentItems` keep the order of their keys and the digits of their
//! numbers. An `outputSchema` is at most `limits.max_spec_bytes`.
//!
//! `model` names one of the server's provider, and `effort` its reasoning effort. A turn may change them for the
//! thread. `config` takes `sandbox_mode`, `approval_policy`, `model` and `model_reasoning_effort`. Any other key in
//! it, or another `modelProvider`, is refused. An unknown parameter is ignored with a `warning`, unless it
//! looks like a restriction, as `sandboxMode` does.
//!
//! A thread is saved from its first turn on, and saved turns have no reasoning, patches or dynamic calls. A list
//! has 25 threads by default, and `searchTerm` looks in the `preview`, which is the first prompt.
//!
//! # Folder, sandbox and approvals
//!
//! A thread may narrow the server's configuration for its commands, patches and MCP calls, and for its children.
//! Asking for more is refused with -32602 and the option that would allow it.
//!
//! | Parameter | Values | Allowed |
//! |---|---|---|
//! | `sandbox` | `read-only`, `workspace-write`, `danger-full-access` | The server's mode, or one earlier in this list |
//! | `cwd` | A folder; a relative path starts from the server's | Inside the server's folder or writable roots, once links are resolved. Anywhere if the thread is `read-only` or the server has no sandbox |
//! | `approvalPolicy` | `never`, `on-request` (or `on-failure`), `untrusted` | The server's. Any if that is `on-request`, or `never` with no sandbox |
//!
//! `thread/resume` goes by what the thread last had, for each of these that it leaves out:
//!
//! - The folder is the thread's, if the request could have named it. Otherwise it is the server's, with a
//!   `warning`.
//! - The sandbox, the approval policy and network access are the stricter of the thread's and the server's, with a
//!   `warning`. A `sandboxPolicy` with `networkAccess` gets the server's network access back.
//! - A tool's `enabled = false` or `require_approval = true` that the `-c` of any `run` or `serve` has set holds,
//!   until a `-c` lifts it.
//! - An `untrusted` thread on a server that allows only `never` is refused, until the request names `never`.
//!
//! `turn/start` may change these for the thread, with a `sandboxPolicy` for the sandbox, unless a turn runs or the
//! thread is ephemeral and has had one. That ends its running commands and standing approvals. `permissions` is
//! refused.
//!
//! A thread and its forks remember the reviewer, until a resume or a turn names another.
//!
//! # Child agents
//!
//! `thread/started` announces a child, with `rootThreadId` in its `thread`, before any other notification or
//! request carries its id. `rootThreadId` is the client's thread that it descends from. A child asks for approvals
//! under its own id, has no dynamic tools, and takes no `turn/` methods. Check `threadId` before you act on
//! `turn/completed`.
//!
//! # Items
//!
//! A call's item has the call's id, and starts before anyone is asked about it. A turn's `items` is empty. A
//! message voided by a retry completes with no text. A command ends as `completed`, `declined` or `failed`, the
//! last also for an exit code other than 0, and one that has yielded has no `exitCode`. A dynamic call is
//! `completed` only with `success: true`, and its `contentItems` hold the answer or why there is none. A token
//! `total` counts from when the thread was opened.
//!
//! # Approvals
//!
//! A command's `reason` has further lines if it would leave the sandbox, use another shell or get a terminal, and
//! last what the model says. A change's `diff` is the content for `add` and `delete`, and unified hunks for
//! `update`. Without a `sessionGrant`, `acceptForSession` is `accept`. In a child agent's thread, `cancel` only
//! refuses. Any other decision is a denial.
//!
//! Any other call asks by a form with no fields. `serverName` is the tool's namespace without `mcp__`, and
//! `message` is the question. `_meta` has `codex_approval_kind: "mcp_tool_call"`, `tool_name`, and the arguments as
//! `tool_params`. The `action` is `accept`, `decline` or `cancel`. If the request's `_meta` has
//! `persist: "session"`, then accepting with the same in the result's `_meta` allows the tool for the rest of the
//! thread.
//!
//! A request without `_meta` is an MCP server's own form. Accept it with a `content` that fits its
//! `requestedSchema`.
//!
//! # Permissions
//!
//! ```text
//! {"permissions": {"network": {"enabled": true}, "fileSystem": {"read": [], "write": ["/srv/out"]}}, "scope": "turn"}
//! ```
//!
//! - A request is granted whole or not at all. If the client grants a part, nothing is granted, and the model is
//!   told what it could ask for instead.
//! - The grant must name each path itself, not a folder above it. Access that was not asked for is ignored.
//! - `fileSystem.entries` may list plain paths to read or write. A pattern, an exception or an unknown field in
//!   `network` or `fileSystem` denies the request.
//!
//! Leave a skipped question out of the answers. An unknown id fails the call.
//!
//! # A slow reader
//!
//! While unread output is at `limits.max_rpc_backlog_bytes` or more:
//!
//! - No model is asked or read, so every turn pauses. Calls that have started go on and report, which can take the
//!   backlog past the limit. A provider may drop a stream that is paused for long, and the step is then retried.
//! - `progress`, `patch_preview` and `notification` events are dropped, and only a turn's latest diff is kept.
//!   Nothing else is lost.
//! - Input is still read, so an interrupt takes effect at once. Reading pauses only if the unread replies to the
//!   client's own lines reach the limit by themselves (or 64 KiB, if that is more).
//!
//! # The end
//!
//! When input ends, the requests that were read are answered. Then every turn is interrupted, and the logs are
//! synced. A turn with an open approval or question is kept for `thread/resume`, and in any other every call gets
//! an output. To let a turn finish, keep the input open until its `turn/completed`. The exit status is 0; 1 if the
//! output was closed, or if the client took none of the remaining output for 5 seconds; 130 after a signal.

mod access;
mod events;
mod history;
mod items;
mod methods;
mod opening;
mod params;
mod requests;
mod reviewer;
mod server;
mod standing;

use std::sync::Arc;

use toolyard_serve_rpc::{Link, LinkError};
use toolyard_serve_threads::ThreadHost;

/// Serves the client on standard input and output, until it leaves.
pub async fn stdio(host: impl ThreadHost) -> Result<(), LinkError> {
    serve(host, Link::stdio()).await
}

/// Serves the client at the other end of `link`, until it leaves. Its threads are then closed.
pub async fn serve(host: impl ThreadHost, link: Link) -> Result<(), LinkError> {
    let settings = host.settings();
    let (line, backlog) = (settings.max_line_bytes, settings.max_backlog_bytes);
    link.serve(&methods::DIALECT, line, backlog, |peer| server::Server::new(Arc::new(host), peer)).await
}
