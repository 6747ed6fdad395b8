//! The parameters of the methods.

use serde::Deserialize;
use toolyard::{ContentItem, Json, Limits, Message, MessageRole, Schema, preview};

use super::access::Access;
use super::message::{RpcError, read};
use crate::config::limits::check_schema;

/// How many ignored parameters a warning names.
const MAX_NAMED: usize = 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OpenThread {
    /// Only for `thread/resume`.
    pub(super) thread_id: Option<String>,
    /// Taken from the text, and not read a second time.
    #[serde(skip)]
    pub(super) dynamic_tools: Option<Json>,
    pub(super) base_instructions: Option<String>,
    pub(super) developer_instructions: Option<String>,
    pub(super) ephemeral: Option<bool>,
}

impl OpenThread {
    pub(super) const PARAMETERS: [&str; 5] =
        ["threadId", "dynamicTools", "baseInstructions", "developerInstructions", "ephemeral"];

    pub(super) fn read(params: &Json) -> Result<Self, RpcError> {
        Ok(Self { dynamic_tools: given(params, "dynamicTools"), ..read(params)? })
    }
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
    #[serde(skip)]
    pub(super) output_schema: Option<Schema>,
}

impl StartTurn {
    pub(super) const PARAMETERS: [&str; 3] = ["threadId", "input", "outputSchema"];

    pub(super) fn read(params: &Json, limits: &Limits) -> Result<Self, RpcError> {
        let output_schema = given(params, "outputSchema").map(Schema::from);
        if let Some(schema) = &output_schema {
            let is_object = schema.json().view().is_object();
            let checked =
                if is_object { check_schema(schema, limits) } else { Err("it must be an object".into()) };
            checked.map_err(|fault| RpcError::params(format!("outputSchema: {fault}")))?;
        }
        Ok(Self { output_schema, ..read(params)? })
    }
}

fn given(params: &Json, name: &str) -> Option<Json> {
    params.view().get(name).filter(|value| !value.is_null()).map(Json::from)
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

/// No tagged enum, for which serde would first copy all that a part holds.
#[derive(Deserialize)]
struct Part {
    r#type: Kind,
    text: Option<String>,
    url: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Kind {
    Text,
    Image,
}

impl TryFrom<Vec<Part>> for Input {
    type Error = &'static str;

    fn try_from(parts: Vec<Part>) -> Result<Self, Self::Error> {
        let is_blank = |part: &Part| {
            part.r#type == Kind::Text && part.text.as_ref().is_some_and(|text| text.trim().is_empty())
        };
        if parts.iter().all(is_blank) {
            return Err("it is empty; give text or an image");
        }
        let content = parts.into_iter().map(|part| match part.r#type {
            Kind::Text => part.text.map(ContentItem::text).ok_or("missing field `text`"),
            Kind::Image => {
                let url = part.url.filter(|url| url.starts_with("data:"));
                url.map(ContentItem::image).ok_or("an image's `url` must be a `data:` URL")
            }
        });
        Ok(Self(Message::new(MessageRole::User, content.collect::<Result<Vec<_>, _>>()?)))
    }
}

/// What is asked of the environment, and a warning that names whatever is neither that nor the method's `own`.
pub(super) fn rest(params: &Json, own: &[&str], model: &str) -> Result<(Access, Option<String>), RpcError> {
    let (mut ignored, mut more) = (Vec::new(), 0);
    for (name, value) in params.view().fields().filter(|(_, value)| !value.is_null()) {
        match &*name {
            name if own.contains(&name) || Access::PARAMETERS.contains(&name) => {}
            // Too grave to ignore.
            "permissions" => {
                return Err(RpcError::params("`permissions` profiles are not supported; use `sandbox`"));
            }
            "model" if value == model => {}
            "model" => ignored.push(format!("`model` (all threads use `{model}`, which `--model` sets)")),
            _ if ignored.len() >= MAX_NAMED => more += 1,
            name => ignored.push(format!("`{}`", preview(name))),
        }
    }
    ignored.extend((more > 0).then(|| format!("and {more} more")));
    let warning = (!ignored.is_empty()).then(|| format!("ignored parameters: {}", ignored.join(", ")));
    Ok((read(params)?, warning))
}
