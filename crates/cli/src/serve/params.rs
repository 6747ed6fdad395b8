//! The parameters of the methods.

use serde::Deserialize;
use serde_json::{Map, Value};
use toolyard::{ContentItem, Message, MessageRole};

use super::access::Access;
use super::message::{RpcError, read};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OpenThread {
    /// Only for `thread/resume`.
    pub(super) thread_id: Option<String>,
    pub(super) dynamic_tools: Option<Value>,
    pub(super) base_instructions: Option<String>,
    pub(super) developer_instructions: Option<String>,
    pub(super) ephemeral: Option<bool>,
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

/// The parameters that threads and turns have in common, and those that the server does not know.
#[derive(Deserialize)]
pub(super) struct Rest(Map<String, Value>);

impl Rest {
    /// What is asked of the environment, and a warning that names whatever is ignored.
    pub(super) fn split(&self, model: &str) -> Result<(Access, Option<String>), RpcError> {
        let (mut access, mut ignored) = (Map::new(), Vec::new());
        for (name, value) in self.0.iter().filter(|(_, value)| !value.is_null()) {
            match name.as_str() {
                name if Access::PARAMETERS.contains(&name) => _ = access.insert(name.into(), value.clone()),
                // Too grave to ignore.
                "permissions" => {
                    return Err(RpcError::params("`permissions` profiles are not supported; use `sandbox`"));
                }
                "model" if value == model => {}
                "model" => ignored.push(format!("`model` (all threads use `{model}`, which `--model` sets)")),
                _ => ignored.push(format!("`{name}`")),
            }
        }
        let warning = (!ignored.is_empty()).then(|| format!("ignored parameters: {}", ignored.join(", ")));
        Ok((read(access.into())?, warning))
    }
}
