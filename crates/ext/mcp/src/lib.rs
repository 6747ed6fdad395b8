//! The tools, resources and prompts of MCP servers, over stdio and streamable HTTP, with OAuth.
//!
//! Servers start side by side at the first step, and every thread shares their connections. A server that is slow,
//! dead or noisy costs only its own tools, and a warning says why. Servers that only some threads may reach
//! go into a [`Tenant`](toolyard_extension_api::Tenant).
//!
//! ```
//! use toolyard_extension_api::Extensions;
//! use toolyard_mcp::{Mcp, McpServer, ServerState};
//!
//! let mcp = Mcp::builder()
//!     .server(McpServer::stdio("files", "mcp-server-filesystem").args(["/srv/docs"]).required(true))
//!     .server(McpServer::http("tickets", "https://example.com/mcp").bearer_token_env_var("TICKETS_TOKEN"))
//!     .build()?;
//! Extensions::default().extension(mcp.clone());
//!
//! assert!(mcp.servers().iter().all(|server| server.state == ServerState::NotStarted));
//! assert_eq!(mcp.key_variables(), ["TICKETS_TOKEN"]);
//! # Ok::<(), toolyard_mcp::McpError>(())
//! ```
//!
//! # The project
//!
//! | Case | Result |
//! |---|---|
//! | A revision before 2026 sends `roots/list` | It gets `project`, since all threads share the connection |
//! | Revision 2026-07-28 asks for roots during a tool's call | It gets the folder of the calling thread |
//! | The folder is the home folder, or one above it | It gets none |
//! | `roots(false)` | It gets none. That is the default for `server-filesystem` with folders in its arguments, which would serve the root in their place |
//! | A `cwd` in the project | It starts there with the host's whole `PATH`, and may load what the model wrote |
//! | No `cwd`, and a relative command, or an argument or variable such as `.` or `./data` | `build` fails, and names `cwd` |
//! | No `cwd`, and it fails to start with an argument that names a file in the project | The warning names `cwd` |
//!
//! The model cannot change the existing `files()` that commands and arguments name, nor read the `key_files()` or a
//! `LoginFolder`. For the `Mcp` of a tenant or a thread, give them to that thread's environment yourself.
//!
//! A program starts in `/`, with no folder of the project in its `PATH`. Keep the variables of `key_variables()`
//! from the model's commands.
//!
//! # Start-up
//!
//! Nothing starts before the first step, `start()` or `settled().await`. The last also waits until each server is
//! ready or has failed. Servers start side by side, and all threads share their connections. Tools are planned in
//! the order of the servers' names.
//!
//! `servers()` gives each one's `state` (`disabled`, `not_started`, `starting`, `ready`, `failed`, `stopped`),
//! number of tools, protocol revision and last error.
//!
//! # The cache
//!
//! Each server has one JSON file, `{"version":1,"instructions":…,"tools":[…]}`, replaced atomically when its
//! listing changes. The file's name is a digest of the server's name and of how it is reached: its credentials, the
//! values of its variables, its project and a program's working folder. So a new token or login starts a new file.
//! No setting is stored, and credentials that a listing quotes are masked. Filters apply after it is read, so a
//! change to them holds at once. A damaged or newer file is ignored with a warning, and replaced. The folder is
//! never pruned, and may be deleted at any time.
//!
//! # Changes and failures
//!
//! Each failure is a warning in the plan that says why, and costs only that server's tools.
//!
//! | Event | Result |
//! |---|---|
//! | The server says that its list changed | The next step waits up to 5 s for the new listing. If that is late or fails, the previous one stays |
//! | A listing is older than its `ttlMs` | The next step goes on with it, and has it read again in the background. If that fails it stays, for 60 s more |
//! | A result has an unknown `resultType` | The request fails |
//! | It dies | Its tools stay planned. The next call starts it again and waits |
//! | It fails three times with no call answered between | Calls are refused for 1 s, doubling to 60 s with each further failure |
//! | An optional server has never listed its tools | A step tries it again in the background, at least 10 s after the last failure |
//! | It dies or times out during a call | The call fails and says that it may have run. Only a request that was certainly not sent is sent again |
//! | It sends nothing at all for a call's whole `tool_timeout` | The next call first asks it for a sign of life. With none in `startup_timeout`, it is started again, and then gets the call |
//! | It reports progress | The host gets a `progress` event with the call's id, and `tool_timeout` starts afresh |
//! | A call is cancelled or times out | The server is told, and a late answer is ignored |
//!
//! A listing is kept for at least 5 s, or 60 s if the server announces its changes. Without a `ttlMs` it is kept
//! for 60 s, or until such a server announces one. An idle host does not poll. A listing that differs only in the
//! order of keys replaces the previous one if that came from the cache or a change was announced, so a server that
//! shuffles its keys does not change requests.
//!
//! # Messages and their limits
//!
//! Arguments, results, `_meta`, resources and schemas keep the order of their keys and the digits of their numbers,
//! in both directions and in the cache. White space and needless escapes go, the last value of a repeated key
//! holds, and half a surrogate pair becomes U+FFFD. A message is kept as text, in a few times its size, and one
//! over 16 KiB is read off the async workers.
//!
//! | The server | Result |
//! |---|---|
//! | Replies past `max_message_bytes` or `max_message_values`, or nests 128 levels | That request fails, and names the limit. The connection goes on |
//! | Sends such a request or notification | The request gets an error that names the limit, and the notification is skipped. Over HTTP, an event past `max_message_bytes` ends its stream, and so the call that it belongs to |
//! | Nests 128 levels in a listing of tools | Whatever lies below level 100 is read as `{}`, so that one schema does not cost all tools |
//! | Lists past 1,000 pages, 100,000 tools, or 8 × `max_message_bytes` in all | The listing stops there, with a warning |
//! | Sends requests faster than it takes our replies | Up to 4,096 replies or 1 MiB wait, and later ones are dropped. Over HTTP, 8 are on their way at once, each for at most 30 s |
//! | Does not read | Calls wait until their time-out. Cancellations have a backlog of their own, of the same size |
//! | Asks for more than 64 inputs in one `input_required` result | The call fails |
//!
//! # Approval
//!
//! No hint makes a call safe to repeat after a crash or by a retry. An approval for the thread covers that tool's
//! later calls, except under `Prompt`. A tool whose name a setting narrowly misses is left out, and `check()`
//! fails. A tool whose `execution.taskSupport` is `required` is left out too.
//!
//! # A server's questions
//!
//! A server's elicitation goes to the `dyn UserInput` of the thread that is calling it, with the server's name. A
//! host that can show a form implements `fill`. Any other gets a question whether to answer at all, and then one
//! for each field. No time-out runs meanwhile.
//!
//! | Case | Result |
//! |---|---|
//! | A field is skipped | It gets its default, or is left out |
//! | An answer does not fit its schema or format, or a required one is missing | It is asked again with the reason. After three tries the server gets `cancel` |
//! | The server wants a page opened | The person sees its host and whole URL, and opens it. Only `http` and `https` count. A call that was refused until then is sent again |
//! | Nobody can be asked | The server gets `decline`, and the host a warning |
//! | A program before revision 2026 asks while several threads are calling it | The same, since it does not say for which call |
//! | More than 64 fields or 256 KiB, or a nested object | The request is refused |
//!
//! Such a question cannot outlive the process. The model sees neither it nor its answer.
//!
//! # Prompts
//!
//! Prompts are for people, so no tool offers them. `prompts(server)` lists up to 10,000, and
//! `prompt(server, name, arguments)` gives one's messages. Both start the server if need be.
//!
//! # Names
//!
//! A server's tools are in the namespace `mcp__SERVER`. They are deferred where tool search is available, and
//! listed otherwise.
//!
//! | Case | The model sees |
//! |---|---|
//! | A character outside `A-Z a-z 0-9 _` | `_` in its place |
//! | Tools or servers whose cleaned names collide | Each with a hash of its raw name: `a.b` on `s` becomes `a_b_77c2543178c5` |
//! | `namespace__name` over 64 bytes | A cut name with that hash, in a namespace cut to 49 bytes |
//! | Namespaces that agree in their first 49 bytes | Each cut, with a hash of its server's name |
//! | A name listed twice | The first. The host gets a warning |
//!
//! Calls reach the server under its own names. Hooks match the cleaned `mcp__SERVER__TOOL` and the raw one.
//!
//! # Schemas
//!
//! References, unions, enums and bounds are kept, and arguments are checked before a call is sent. Schemas are read
//! as JSON Schema 2020-12. A tool whose schema rules out an object, or passes `max_schema_bytes`, is skipped with a
//! warning. Arguments are first mended where they can mean only one thing, as for any tool: a quoted number or
//! boolean, or `null` for an optional property. Under a union at the root, a string or `null` stays if a branch
//! that may be meant allows it.
//!
//! | The server lists | The model gets |
//! |---|---|
//! | No root `type`, `properties` or `items` | Those filled in, on the provider's copy only |
//! | A union, `$ref`, `not`, `enum` or `const` at the root | A plain object with every branch's properties, and in `$defs` what they refer to in the branches. Calls are checked against the whole schema |
//! | Tuple `items`, `dependencies`, `$id: "#name"`, `required: true`, `exclusiveMinimum: true`, `nullable: true` | The same meaning in 2020-12 |
//! | A type such as `str`, `float` or `dict` | Its JSON Schema name |
//! | An unknown type, a malformed keyword, or a `$ref` that leads nowhere in the schema | The schema without it. Nothing is fetched |
//! | A whole schema under `properties`, or properties with no schema around them | The object that was meant |
//!
//! # Results
//!
//! | The server sends | The model gets, after a `Wall time` header |
//! |---|---|
//! | Text, or an embedded text resource | That text, within the usual output limit |
//! | An image, or a blob with an image type or none | The image, fitted, or a note if it cannot be decoded |
//! | Audio or other binary data | A note of its type and size |
//! | `structuredContent` | Its JSON after the content, unless the text already repeats it |
//! | More than 1,000 blocks | The text of the later ones as one block, and a count of the images among them |
//! | `isError: true` | The same, marked as a failure |
//!
//! Scripts and hooks get the raw result.
//!
//! # Resource tools
//!
//! With `server`, a listing gives one page and its `nextCursor`. Without, it gives every server's first page, with
//! `nextCursors` and `errors` by server. All three run in parallel and need no approval.

mod auth;
mod builder;
mod cache;
mod claims;
mod digest;
mod elicitation;
mod endpoint;
mod error;
mod extension;
mod json;
mod paths;
mod prompts;
mod quote;
mod remote;
mod server;
mod servers;
mod session;
mod settings;
mod sources;
mod status;
mod task;
mod tools;

pub use auth::{Credential, Login, LoginFolder, LoginState, LoginStore, OAuth};
pub use builder::McpBuilder;
pub use error::McpError;
pub use extension::Mcp;
pub use prompts::{McpPrompt, PromptArgument, PromptMessage};
pub use settings::{ApprovalMode, McpServer};
pub use status::{ServerState, ServerStatus};
pub use tools::McpTool;
pub use tools::convert_schema;
