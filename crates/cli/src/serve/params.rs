//! The parameters of the methods.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};
use toolyard::{ContentItem, Message, MessageRole};

use super::message::RpcError;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OpenThread {
    /// Only for `thread/resume`.
    pub(super) thread_id: Option<String>,
    pub(super) dynamic_tools: Option<Value>,
    pub(super) base_instructions: Option<String>,
    pub(super) developer_instructions: Option<String>,
    #[serde(flatten)]
    pub(super) rest: Rest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CloseThread {
    pub(super) thread_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StartTurn {
    pub(super) thread_id: String,
    pub(super) input: Input,
    pub(super) output_schema: Option<Map<String, Value>>,
    #[serde(flatten)]
    pub(super) rest: Rest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SteerTurn {
    pub(super) thread_id: String,
    pub(super) input: Input,
    pub(super) expected_turn_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct InterruptTurn {
    pub(super) thread_id: String,
    pub(super) turn_id: String,
}

/// What the user says.
#[derive(Deserialize)]
#[serde(try_from = "Vec<Part>")]
pub(super) struct Input(pub(super) Message);

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Part {
    Text { text: String },
    Image { url: String },
}

impl TryFrom<Vec<Part>> for Input {
    type Error = &'static str;

    fn try_from(parts: Vec<Part>) -> Result<Self, Self::Error> {
        if parts.iter().all(|part| matches!(part, Part::Text { text } if text.trim().is_empty())) {
            return Err("it is empty; give text or an image");
        }
        let content = parts.into_iter().map(|part| match part {
            Part::Text { text } => Ok(ContentItem::text(text)),
            Part::Image { url } if url.starts_with("data:") => Ok(ContentItem::image(url)),
            Part::Image { .. } => Err("an image's `url` must be a `data:` URL"),
        });
        Ok(Self(Message::new(MessageRole::User, content.collect::<Result<Vec<_>, _>>()?)))
    }
}

/// Parameters that the server does not act on.
#[derive(Deserialize)]
pub(super) struct Rest(Map<String, Value>);

impl Rest {
    /// A warning that names them. Those that say where or how freely tools act are too grave to ignore.
    pub(super) fn check(&self) -> Result<Option<String>, RpcError> {
        let mut ignored = Vec::new();
        for (name, value) in self.0.iter().filter(|(_, value)| !value.is_null()) {
            let option = match name.as_str() {
                "cwd" if value.as_str().is_some_and(is_working_directory) => continue,
                "cwd" => "-C DIR",
                "sandbox" | "sandboxPolicy" | "permissions" => "-c sandbox_mode=MODE",
                "approvalPolicy" => "-c approval_policy=POLICY",
                _ => {
                    ignored.push(format!("`{name}`"));
                    continue;
                }
            };
            return Err(RpcError::params(format!(
                "`{name}` is the same for all threads; leave it out, and start the server with `{option}`"
            )));
        }
        Ok((!ignored.is_empty()).then(|| format!("ignored parameters: {}", ignored.join(", "))))
    }
}

fn is_working_directory(path: &str) -> bool {
    matches!((Path::new(path).canonicalize(), Path::new(".").canonicalize()), (Ok(one), Ok(other)) if one == other)
}
