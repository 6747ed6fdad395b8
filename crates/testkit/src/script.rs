use std::path::Path;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use toolyard_extension_api::{Json, ResponseItem, StopReason};
use toolyard_text::{read_settings, syntax_hint};

use crate::Reply;

const VERSION: u64 = 1;
const MAX_MIB: u64 = 64;

/// The model's side of a conversation, read from JSON. Every result still comes from the real tools.
///
/// ```
/// use toolyard_testkit::{Script, ScriptedModel};
///
/// let script = Script::parse(r#"{
///     "version": 1,
///     "replies": [
///         {"items": [{"text": "Let me look."}, {"call": "clock.curr_time", "arguments": {}}]},
///         {"items": [{"text": "Done."}], "usage": {"input_tokens": 120, "output_tokens": 4}}
///     ]
/// }"#)?;
/// assert_eq!(ScriptedModel::new(script).remaining(), 2);
/// # Ok::<(), toolyard_testkit::ScriptError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Script(Vec<Reply>);

/// Why a script cannot be used. One line, with the place and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ScriptError(String);

impl Script {
    /// Reads a Unicode file of at most 64 MiB.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ScriptError> {
        let path = path.as_ref();
        let located = |cause: String| ScriptError(format!("{}: {cause}", path.display()));
        let text = read_settings(path, MAX_MIB << 20)
            .map_err(|error| located(format!("cannot read the script: {error}")))?;
        Self::parse(&text).map_err(|error| located(error.0))
    }

    /// Reads a script's text.
    pub fn parse(text: &str) -> Result<Self, ScriptError> {
        let text = text.trim_start_matches('\u{feff}');
        serde_json::from_str::<IgnoredAny>(text).map_err(|error| {
            let hint = syntax_hint(text, error.line(), error.column());
            ScriptError(format!("the script is not JSON: {error}{hint}"))
        })?;
        // First, since a newer script would otherwise be refused for a field that is sound in its version.
        match serde_json::from_str::<Head>(text).ok().map(|head| head.version) {
            Some(version) if version.view().as_u64() == Some(VERSION) => {}
            Some(version) => {
                return Err(ScriptError(format!(
                    "the script has version {version}, and this build reads version {VERSION}"
                )));
            }
            None => {
                return Err(ScriptError(format!(
                    r#"the script has no version: write it as {{"version": {VERSION}, "replies": […]}}"#
                )));
            }
        }
        Ok(Self(read::<FileForm>(text)?.replies.into_iter().map(Reply::from).collect()))
    }
}

impl IntoIterator for Script {
    type Item = Reply;
    type IntoIter = std::vec::IntoIter<Reply>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

fn read<T: DeserializeOwned>(text: &str) -> Result<T, ScriptError> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
        .map_err(|error| ScriptError(error.to_string()))
}

#[derive(Deserialize)]
struct Head {
    version: Json,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileForm {
    #[serde(rename = "version")]
    _version: u64,
    replies: Vec<ReplyForm>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a reply, such as {"items": [{"text": "Hello."}]}"#)]
struct ReplyForm {
    items: Vec<Item>,
    usage: Option<UsageForm>,
    stop: Option<StopForm>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `input_tokens` and `output_tokens`")]
struct UsageForm {
    input_tokens: u64,
    output_tokens: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum StopForm {
    Finished,
    TokenLimit,
    ContentFilter,
    Cut,
    Hang,
}

impl From<ReplyForm> for Reply {
    fn from(form: ReplyForm) -> Self {
        let mut reply: Self = form.items.into_iter().map(|item| item.0).collect();
        if let Some(usage) = form.usage {
            reply = reply.usage(usage.input_tokens, usage.output_tokens);
        }
        match form.stop {
            None | Some(StopForm::Finished) => reply,
            Some(StopForm::TokenLimit) => reply.stop(StopReason::TokenLimit),
            Some(StopForm::ContentFilter) => reply.stop(StopReason::ContentFilter),
            Some(StopForm::Cut) => reply.and(Self::cut()),
            Some(StopForm::Hang) => reply.and(Self::hang()),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "ItemForm")]
struct Item(Reply);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an item, such as {"text": "Hello."}"#)]
struct ItemForm {
    text: Option<String>,
    reasoning: Option<String>,
    call: Option<String>,
    search: Option<String>,
    item: Option<ResponseItem>,
    arguments: Option<Json>,
    input: Option<String>,
    limit: Option<u64>,
    id: Option<String>,
    deltas: Option<usize>,
}

impl TryFrom<ItemForm> for Item {
    type Error = String;

    fn try_from(form: ItemForm) -> Result<Self, String> {
        let is_call = form.call.is_some();
        let options = [
            ("arguments", form.arguments.is_some() && !is_call, "`call`"),
            ("input", form.input.is_some() && !is_call, "`call`"),
            ("deltas", form.deltas.is_some() && !is_call, "`call`"),
            ("limit", form.limit.is_some() && form.search.is_none(), "`search`"),
            ("id", form.id.is_some() && !is_call && form.search.is_none(), "`call` or `search`"),
        ];
        if let Some((option, _, owner)) = options.iter().find(|(_, stray, _)| *stray) {
            return Err(format!("`{option}` goes only with {owner}"));
        }
        let mut reply = match (form.text, form.reasoning, form.call, form.search, form.item) {
            (Some(text), None, None, None, None) => Reply::text(text),
            (None, Some(summary), None, None, None) => Reply::reasoning(summary),
            (None, None, Some(tool), None, None) => match (form.arguments, form.input) {
                (Some(_), Some(_)) => {
                    return Err(
                        "a call has `arguments` for a function or `input` for a freeform tool, not both"
                            .into(),
                    );
                }
                (None, Some(input)) => Reply::custom_call(tool, input),
                (Some(json), None) => {
                    Reply::raw_call(tool, json.view().as_str().unwrap_or(json.text().into()))
                }
                (None, None) => Reply::raw_call(tool, "{}"),
            },
            (None, None, None, Some(query), None) => Reply::search(match form.limit {
                Some(limit) => json!({"query": query, "limit": limit}),
                None => json!({"query": query}),
            }),
            (None, None, None, None, Some(item)) => Reply::item(item),
            _ => {
                return Err(
                    "an item has exactly one of `text`, `reasoning`, `call`, `search` and `item`".into()
                );
            }
        };
        if let Some(id) = form.id {
            reply = reply.id(id);
        }
        if let Some(characters) = form.deltas {
            reply = reply.deltas(characters);
        }
        Ok(Self(reply))
    }
}
