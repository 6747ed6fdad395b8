//! Scripts over loopback HTTP. `service` takes a request through the rules to its reply, and each API is one module
//! that implements [`Api`].

mod api;
mod cache;
mod chat;
mod choice;
mod content;
mod field;
mod flatten;
mod images;
mod messages;
mod model;
mod options;
mod responses;
mod schema;
mod segment;
mod service;

use std::sync::Arc;
use std::{fmt, io};

use self::api::Api;
pub use self::options::Quirk;
use self::service::Service;
use crate::Reply;
use crate::loopback::Port;
use crate::player::{Player, script_methods};

/// A model server on a loopback port that plays a script, for testing a real client or a whole program.
///
/// It records and refuses requests as [`ScriptedModel`](crate::ScriptedModel) does. It also answers 400 to a request
/// that the real service would refuse, and lists the causes in [`Self::refusals`]. The API and the model's name decide
/// which rules hold, so name the model that you really use.
///
/// It keeps connections alive and has a thread of its own, so a test may block while it serves. Dropping it closes
/// the port and every connection.
///
/// Write calls in their native form. If the request offers `clock__curr_time`, a call of `clock.curr_time` is sent
/// under that name, and likewise for lowered freeform tools and search.
///
/// # What it refuses
///
/// A refused request uses up no reply. The size limits of strict schemas are not checked.
///
/// | Rule | Responses | Chat Completions | Messages |
/// |---|---|---|---|
/// | Tool names: unique; letters, digits, `_`, `-` | 128 characters; 64 for a namespace | 64 characters | 128 characters |
/// | Call ids: unique, not empty | 64 characters | 40 characters | Letters, digits, `_`, `-` |
/// | One output for each call | Before the next user or developer message | Directly after the calls | First in the next message |
/// | Schemas: an object with no union at the root | Arrays have `items`, objects `properties`; the strict subset | As Responses | The strict subset |
/// | Tool list | No empty namespace; deferred tools need a search tool | 1 to 128 functions | At most 20 strict; not all deferred; a `tool_reference` names a declared tool |
/// | `tool_choice` | The API's forms, and declared tools | As Responses | As Responses |
/// | Images: they can be decoded | | Only in user messages | JPEG, PNG, GIF or WebP |
/// | Reasoning | Comes back with the item that followed it | | Unchanged, with a scripted server's signature |
/// | Other | Text outputs of at most 10,485,760 characters | No unknown field in a message or function | No blank text; at most 4 cache markers; the user speaks first; `max_tokens`; `anthropic-version` |
///
/// | Name | Is also refused |
/// |---|---|
/// | Claude, on any API; any name on Messages | Blank text; over 4 cache markers; an image with the wrong type, over 10 MiB in base64, or over 8,000 pixels a side (2,000 past 20 images); over 600 images |
/// | Claude on Messages | Thinking, `temperature`, a forced call, a prefill or `defer_loading` that its version does not take. From 5.1 on, thinking whose prefix has changed. Where the real model would think, a reply gets a thinking block unasked |
/// | GPT | A pattern with look-around; `tool_search` before 5.4; a reserved namespace from 5.6 on; on Chat Completions, reasoning with tools from 5.4 on |
/// | Mistral on Chat Completions | Roles that do not alternate |
pub struct ScriptedServer {
    player: Arc<Player>,
    service: Arc<Service>,
    port: Port,
}

impl ScriptedServer {
    /// Starts a server of the Responses API, plain and Lite.
    pub fn responses(replies: impl IntoIterator<Item = Reply>) -> io::Result<Self> {
        Self::start(Box::<responses::Responses>::default(), replies)
    }

    /// Starts a server of the Chat Completions API. Reasoning is streamed as `reasoning_content`.
    pub fn chat(replies: impl IntoIterator<Item = Reply>) -> io::Result<Self> {
        Self::start(Box::new(chat::Chat), replies)
    }

    /// Starts a server of the Anthropic Messages API. Reasoning is streamed as signed `thinking` blocks.
    pub fn messages(replies: impl IntoIterator<Item = Reply>) -> io::Result<Self> {
        Self::start(Box::new(messages::Messages), replies)
    }

    /// Gives the model of this name a context window, at four bytes a token. A longer request gets the API's own
    /// overflow error, and `/v1/models` and `/props` state the window.
    #[must_use]
    pub fn with_context_window(self, model: impl Into<String>, tokens: u64) -> Self {
        self.service.state().options.windows.insert(model.into(), tokens);
        self
    }

    /// Gives it a habit of some real servers.
    #[must_use]
    pub fn with_quirk(self, quirk: Quirk) -> Self {
        self.service.state().options.quirks.push(quirk);
        self
    }

    /// Makes a reply with no usage of its own report the request's size, and what it read from the cache and wrote.
    #[must_use]
    pub fn with_measured_usage(self) -> Self {
        self.service.state().options.measured_usage = true;
        self
    }

    /// The path of each GET so far, such as `/v1/models`. These use up no reply, and are not in [`Self::requests`].
    pub fn lookups(&self) -> Vec<String> {
        self.service.state().lookups.clone()
    }

    /// The base URL to give a client: `http://127.0.0.1:PORT/v1`.
    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.port.address)
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.port.connections()
    }

    script_methods!();

    fn start(api: Box<dyn Api>, replies: impl IntoIterator<Item = Reply>) -> io::Result<Self> {
        let player = Arc::<Player>::default();
        player.extend(replies);
        let service = Arc::new(Service::new(api, Arc::clone(&player)));
        let serving = Arc::clone(&service);
        Ok(Self {
            player,
            service,
            port: Port::on_own_thread(Arc::new(move |request| serving.respond(request)))?,
        })
    }
}

impl fmt::Debug for ScriptedServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut server = f.debug_struct("ScriptedServer");
        server
            .field("address", &self.port.address)
            .field("remaining", &self.remaining())
            .finish_non_exhaustive()
    }
}
