//! The APIs that a server may speak.

use serde::{Deserialize, Serialize};

/// The API that a server speaks.
///
/// # Responses
///
/// Requests have `store: false` and ask for encrypted reasoning, which goes back in the next one. A call starts at
/// its `output_item.done`, once, even if that event is repeated. One that was announced and never closed is taken
/// from the completion's `output`, or else gets a failed output. If no call was closed, every call in that `output`
/// runs.
///
/// With `ModelInfo::use_responses_lite`, tools and instructions go at the head of the input, hosted tools are left
/// out, `parallel_tool_calls` is false and `reasoning.context` is `all_turns`.
///
/// # Chat Completions
///
/// Instructions and the host's opening messages become one system message, and neighbours of one role are merged.
/// Many chat templates refuse a second system message, or roles that do not alternate. So every server but OpenAI
/// gets later host messages as the user's, a short assistant message between an output and a user message, and a
/// short user message where the history starts or ends with the model.
///
/// `reasoning_content`, `reasoning`, `reasoning_details` and Gemini's thought signatures (`extra_content`) go back
/// under the names they came with, to the provider that made them. Mistral's `thinking` parts are shown and not
/// sent back.
///
/// A call starts once its arguments are a whole object and the next call or the finish reason has come. Until then
/// its id or signature may still arrive. Claude's calls wait for the finish reason, which may be a refusal.
///
/// | The server sends | Result |
/// |---|---|
/// | An `index` that is missing, repeated or starts at 1 | A new id or name starts a new call |
/// | No id, or one id for several calls | The runtime gives each call a unique one |
/// | The id, the name or the finished call again | One call |
/// | Arguments as an object, or `{}` before the real ones | The real arguments |
/// | `finish_reason: "stop"` with calls | The calls run |
/// | `finish_reason: "tool_calls"` with no call | The model is told so and asked again, at most twice in a row |
/// | `finish_reason: "length"` | Whole calls run. A cut one gets a failed output |
/// | The finish reason of a filter, such as `content_filter` or `safety` | No further call starts, and the turn ends |
/// | A finish reason without `[DONE]`, or the reverse | A complete response. With neither, it is a broken stream |
/// | An error in a chunk, a choice, an array or an `error` event | A typed error |
///
/// # Messages
///
/// The key goes in `x-api-key`, with `anthropic-version: 2023-06-01`.
///
/// | Subject | What is sent |
/// |---|---|
/// | Instructions | `system`, with the developer messages that open the history. Later developer messages are user text, in place |
/// | Roles | Neighbours of one role are merged and blank text is left out. A short user message is added if the history starts or ends with the model |
/// | Outputs | `tool_result` blocks, first in one user message. A failed call has `is_error`. An empty output reads `[no output]` |
/// | Images | PNG, JPEG, GIF or WebP of up to 5 MiB in base64, or an HTTP(S) URL. Any other becomes a note. A failed call's images follow the results. The history's images are already fitted |
/// | Thinking | `thinking` and `redacted_thinking` blocks, unchanged and in order, to the provider that made them, while their binding holds |
/// | `max_tokens` | `max_output_tokens`. By default the model's limit, or 32,000 if that is unknown; at most a quarter of a known context window, but 4,096 above a thinking budget |
/// | `thinking`, `temperature`, `tool_choice` | As the model takes them |
/// | Output schema | `output_config.format`, with objects closed and bounds moved into descriptions. A schema with recursion, `allOf`, a map, a tuple or an untyped part goes in words |
/// | Tools | Functions, without `strict`. `disable_parallel_tool_use` unless prompt and model both allow parallel calls |
/// | Search hits | With `native_tools`, by `defer_loading` and `tool_reference` |
/// | Calls in the history, no tool on offer | One placeholder tool, `no_tools`, and `tool_choice: none` |
/// | Cache markers | Up to four: the last tool that is not deferred, the end of the instructions (or else of `system`) and the ends of the last two user messages |
///
/// Opening events, indexes and usage are optional, and so is `message_stop` after a stop reason. Deltas stream at
/// once. Blocks are held until the stop reason, which may forbid their calls, and then passed on in the order they
/// started. So no call starts before the response ends, and none if it breaks first. Text blocks in a row make one
/// message, without their citations. Input tokens include those read from and written to the cache. Blocks of a
/// server's own tools are kept in the history, but neither run nor sent back.
///
/// | `stop_reason` | `StopReason` |
/// |---|---|
/// | `max_tokens`, `model_context_window_exceeded` | `TokenLimit`. A last call with empty or partial input is not run |
/// | `refusal` | `ContentFilter`. Every call is dropped, and a warning gives the reason in `stop_details` |
/// | `schema_enforcement_failed`, `server_timeout` | None: the error `UnmetSchema` or `Server` |
/// | `tool_use` | `Finished`. If no call came, the model is told so and asked again, at most twice in a row |
/// | `pause_turn` | `Finished`, with a diagnostic. The turn does not continue by itself |
/// | Any other | `Finished`. Calls run whatever the reason says |
///
/// # Irregular streams
///
/// On each API the client also takes:
///
/// - A whole response as one JSON document, from a server that does not stream.
/// - A BOM, any kind of line end, events with no blank line between them, and any content type but HTML.
/// - A character whose UTF-16 halves come in two deltas. A half that stays alone becomes U+FFFD.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WireApi {
    /// OpenAI's Responses API, at `<base_url>/responses`.
    #[default]
    Responses,
    /// OpenAI's Chat Completions API, at `<base_url>/chat/completions`.
    Chat,
    /// Anthropic's Messages API, at `<base_url>/messages`.
    Messages,
}
