//! A scripted MCP server on raw JSON-RPC, for this workspace's tests and benchmarks. It is not a supported API.
//!
//! [`ScriptedMcp::http`] serves on a loopback port. [`ScriptedMcp::stdio`] gives a command that runs the current
//! program again as the server: a test binary needs [`mcp_child!`](crate::mcp_child) once, and any other program
//! calls [`serve_if_child`] first. The test harness prints a banner before the server's first message.
//!
//! | Field of the description | Meaning |
//! |---|---|
//! | `protocol` | `2025-11-25` (the default), an earlier revision, or `2026-07-28` |
//! | `instructions`, `tools`, `resources`, `templates`, `prompts` | Listed as given. A tool may be just a name: see [`tool`] |
//! | `page_size`, `repeat_cursor`, `empty_cursor` | Paging. The last makes the first cursor `""` |
//! | `hold` | Methods that wait for `release(method)` |
//! | `exit` | The child prints this to stderr and exits before it reads |
//! | `banner` | The child prints this line before every message |
//! | `linger` | The child goes on for two minutes after its input ends |
//! | `bearer`, `oauth` | HTTP 401 without that token, or always, with an OAuth challenge |
//! | `raw` | By method, the texts of the messages that answer it. They are sent as they are, but for `$ID` |
//! | `plain_json` | HTTP sends a `raw` answer as a JSON body, and not as events |
//! | `stall_replies` | HTTP never accepts the client's replies to the server's requests |
//! | `keep_texts` | Keeps the bytes of each message for [`ScriptedMcp::texts`] |
//!
//! A resource's `text` or `blob` is what reading it gives. A tool's `does` is not listed and scripts its calls, which
//! otherwise return `NAME ARGUMENTS` as text:
//!
//! | Field of `does`, in order of effect | Meaning |
//! |---|---|
//! | `raw` | The texts that answer a call, in place of all below |
//! | `progress` | A list of progress notifications' parameters. One with a `hold` waits for its `release` |
//! | `hold` | Waits for `release` of this name |
//! | `elicit` | Asks with these parameters, as its revision does, and answers with the client's reply as text |
//! | `die` | The child exits, or the HTTP connection breaks |
//! | `add` | Adds this tool and announces the change |
//! | `status` | Answers with this HTTP status |
//! | `error`, `result`, `text`, `repeat: [text, count]`, `env: [names]` | The answer |

mod engine;
mod folder;
mod http;
mod stdio;

use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub use self::engine::tool;
use self::folder::Folder;
pub use self::stdio::serve_if_child;
use crate::fail;
use crate::loopback::Port;

/// Lets this test binary be the child process of [`ScriptedMcp::stdio`].
#[macro_export]
macro_rules! mcp_child {
    () => {
        #[test]
        #[ignore = "the entry point of the scripted MCP server's process"]
        fn scripted_mcp_child() {
            $crate::mcp::serve_if_child();
        }
    };
}

/// A scripted server and the record of what it received, over all its processes or connections.
#[derive(Debug)]
pub struct ScriptedMcp {
    listener: Option<Port>,
    folder: Folder,
    _directory: TempDir,
}

#[track_caller]
fn must<T>(result: std::io::Result<T>) -> T {
    result.unwrap_or_else(|error| fail(format!("the scripted MCP server failed: {error}")))
}

impl ScriptedMcp {
    /// A server to start with [`Self::command`] and [`Self::args`].
    pub fn stdio(description: Value) -> Self {
        let directory = must(tempfile::tempdir());
        let folder = Folder(directory.path().into());
        must(folder.describe(&description));
        Self { listener: None, folder, _directory: directory }
    }

    /// A server that listens at [`Self::url`] until it is dropped.
    pub fn http(description: Value) -> Self {
        let mut server = Self::stdio(description);
        server.listener = Some(must(http::listen(server.folder.clone())));
        server
    }

    /// The program to run.
    pub fn command(&self) -> String {
        must(std::env::current_exe()).display().to_string()
    }

    /// Its arguments. The test harness takes the last for one more filter.
    pub fn args(&self) -> Vec<String> {
        let folder = format!("{}{}", stdio::ARGUMENT, self.folder.0.display());
        vec!["--ignored".into(), "scripted_mcp_child".into(), folder]
    }

    /// The endpoint of an HTTP server.
    #[track_caller]
    pub fn url(&self) -> String {
        let Some(listener) = &self.listener else { fail("a stdio server has no URL") };
        format!("http://{}/mcp", listener.address)
    }

    /// Changes one field of the description, for running servers too. Nothing is announced.
    pub fn set(&self, field: &str, value: Value) {
        let mut description = self.folder.description();
        description[field] = value;
        must(self.folder.describe(&description));
    }

    /// Ends every hold of this name, now and later.
    pub fn release(&self, name: &str) {
        must(std::fs::write(self.folder.gate(name), ""));
    }

    /// Makes an HTTP server answer 404 to the sessions that it has begun.
    pub fn forget_sessions(&self) {
        self.set("forgotten", self.received("initialize").len().into());
    }

    /// The messages with this method, in order. Those over HTTP have `headers`, named in lower case. There are also
    /// `process/started` with a `pid`, `http/get`, `http/delete`, and `http/closed` for a held call that was dropped.
    pub fn received(&self, method: &str) -> Vec<Value> {
        self.folder.received(method)
    }

    /// Every message as it came, with its order and digits. The description must have `keep_texts`.
    pub fn texts(&self) -> Vec<String> {
        self.folder.texts()
    }

    /// The names of the tools called so far.
    pub fn calls(&self) -> Vec<String> {
        let calls = self.received("tools/call");
        calls.iter().filter_map(|call| call["params"]["name"].as_str().map(Into::into)).collect()
    }

    /// The id of every process that has started.
    pub fn pids(&self) -> Vec<u64> {
        self.received("process/started").iter().filter_map(|start| start["pid"].as_u64()).collect()
    }

    /// Waits for the `count`th message with this method.
    pub async fn wait_for(&self, method: &str, count: usize) -> Value {
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            if let Some(message) = self.received(method).into_iter().nth(count.saturating_sub(1)) {
                return message;
            }
            if Instant::now() > deadline {
                fail(format!("`{method}` did not come {count} time(s). Received:\n{}", self.folder.log()));
            }
            tokio::time::sleep(folder::POLL).await;
        }
    }
}
