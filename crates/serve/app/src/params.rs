//! The parameters of the methods.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use toolyard_extension_api::{ContentItem, Json, Message, MessageRole, Schema, Spelling, preview};
use toolyard_serve_rpc::{RpcError, read};

use crate::access::Access;

const MAX_IMAGE_BYTES: u64 = 50 << 20;
/// How many ignored parameters a warning names.
const MAX_NAMED: usize = 20;

pub(crate) struct Initialize {
    pub(crate) name: String,
    pub(crate) unwanted: HashSet<String>,
}

impl Initialize {
    /// None of them is required.
    pub(crate) fn read(params: &Json) -> Self {
        let unwanted = params.at("capabilities").at("optOutNotificationMethods").items();
        Self {
            name: params.at("clientInfo").at("name").as_str().unwrap_or_default().into(),
            unwanted: unwanted.filter_map(|method| method.as_str().map(String::from)).collect(),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OpenThread {
    /// Not for `thread/start`.
    pub(crate) thread_id: Option<String>,
    /// Taken from the text, and not read a second time.
    #[serde(skip)]
    pub(crate) dynamic_tools: Option<Json>,
    pub(crate) base_instructions: Option<String>,
    pub(crate) developer_instructions: Option<String>,
    pub(crate) ephemeral: Option<bool>,
    pub(crate) exclude_turns: Option<bool>,
}

impl OpenThread {
    pub(crate) const PARAMETERS: [&str; 6] = [
        "threadId",
        "dynamicTools",
        "baseInstructions",
        "developerInstructions",
        "ephemeral",
        "excludeTurns",
    ];

    pub(crate) fn read(params: &Json) -> Result<Self, RpcError> {
        Ok(Self { dynamic_tools: given(params, "dynamicTools"), ..read(params)? })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ForkThread {
    last_turn_id: Option<String>,
    before_turn_id: Option<String>,
}

impl ForkThread {
    pub(crate) const PARAMETERS: [&str; 2] = ["lastTurnId", "beforeTurnId"];

    /// The turn at which the copy ends, and 1 if it has that turn too.
    pub(crate) fn end(self) -> Result<Option<(String, usize)>, RpcError> {
        match (self.last_turn_id, self.before_turn_id) {
            (Some(_), Some(_)) => Err(RpcError::params("give `lastTurnId` or `beforeTurnId`, not both")),
            (last, before) => Ok(last.map(|id| (id, 1)).or(before.map(|id| (id, 0)))),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListThreads {
    pub(crate) archived: Option<bool>,
    pub(crate) cursor: Option<String>,
    pub(crate) cwd: Option<Folders>,
    pub(crate) limit: Option<usize>,
    pub(crate) parent_thread_id: Option<String>,
    pub(crate) search_term: Option<String>,
    pub(crate) sort_direction: Option<Direction>,
    pub(crate) sort_key: Option<SortKey>,
}

impl ListThreads {
    pub(crate) const PARAMETERS: [&str; 8] =
        ["archived", "cursor", "cwd", "limit", "parentThreadId", "searchTerm", "sortDirection", "sortKey"];
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a path, or a list of paths")]
pub(crate) enum Folders {
    One(PathBuf),
    Several(Vec<PathBuf>),
}

impl Folders {
    /// As threads remember them.
    pub(crate) fn resolved(self) -> Vec<PathBuf> {
        let folders = match self {
            Self::One(folder) => vec![folder],
            Self::Several(folders) => folders,
        };
        folders.into_iter().map(|folder| folder.canonicalize().unwrap_or(folder)).collect()
    }
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Direction {
    Asc,
    Desc,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SortKey {
    CreatedAt,
    #[serde(alias = "recency_at")]
    UpdatedAt,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReadThread {
    pub(crate) thread_id: String,
    pub(crate) include_turns: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CloseThread {
    pub(crate) thread_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StartTurn {
    pub(crate) thread_id: String,
    pub(crate) input: Input,
    #[serde(skip)]
    pub(crate) output_schema: Option<Schema>,
}

impl StartTurn {
    pub(crate) const PARAMETERS: [&str; 3] = ["threadId", "input", "outputSchema"];

    pub(crate) fn read(params: &Json, max_schema_bytes: usize) -> Result<Self, RpcError> {
        let output_schema = given(params, "outputSchema").map(Schema::from);
        match output_schema.as_ref().map(Schema::json) {
            Some(schema) if !schema.view().is_object() => {
                return Err(RpcError::params("outputSchema: it must be an object"));
            }
            Some(schema) if schema.text().len() > max_schema_bytes => {
                return Err(RpcError::params(format!(
                    "outputSchema: it is over the limit of {max_schema_bytes} bytes, which `limits.max_spec_bytes` sets"
                )));
            }
            _ => {}
        }
        Ok(Self { output_schema, ..read(params)? })
    }
}

fn given(params: &Json, name: &str) -> Option<Json> {
    params.view().get(name).filter(|value| !value.is_null()).map(Json::from)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SteerTurn {
    pub(crate) thread_id: String,
    pub(crate) input: Input,
    pub(crate) expected_turn_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InterruptTurn {
    pub(crate) thread_id: String,
    pub(crate) turn_id: String,
}

/// What the user says.
#[derive(Deserialize)]
#[serde(try_from = "Vec<Part>")]
pub(crate) struct Input(pub(crate) Message);

/// No tagged enum, for which serde would first copy all that a part holds.
#[derive(Deserialize)]
struct Part {
    r#type: Kind,
    text: Option<String>,
    url: Option<String>,
    path: Option<PathBuf>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Kind {
    Text,
    Image,
    LocalImage,
}

impl TryFrom<Vec<Part>> for Input {
    type Error = String;

    fn try_from(parts: Vec<Part>) -> Result<Self, Self::Error> {
        let is_blank = |part: &Part| {
            part.r#type == Kind::Text && part.text.as_ref().is_some_and(|text| text.trim().is_empty())
        };
        if parts.iter().all(is_blank) {
            return Err("it is empty; give text or an image".into());
        }
        let content = parts.into_iter().map(|part| match part.r#type {
            Kind::Text => part.text.map(ContentItem::text).ok_or("missing field `text`".into()),
            Kind::Image => {
                let url = part.url.filter(|url| url.starts_with("data:"));
                url.map(ContentItem::image).ok_or("an image's `url` must be a `data:` URL".into())
            }
            Kind::LocalImage => {
                let path = part.path.ok_or("missing field `path`")?;
                image_at(&path).map_err(|cause| format!("cannot read the image {}: {cause}", path.display()))
            }
        });
        Ok(Self(Message::new(MessageRole::User, content.collect::<Result<Vec<_>, String>>()?)))
    }
}

/// The agent goes by an image's bytes, whatever type its URL names.
fn image_at(path: &Path) -> std::io::Result<ContentItem> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_IMAGE_BYTES {
        return Err(std::io::Error::other("it must be a file of at most 50 MiB"));
    }
    Ok(ContentItem::image(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(std::fs::read(path)?))))
}

/// A name that misses one of these, or has its start, is refused. To ignore it would leave the thread freer than meant.
const RESTRICTIONS: [&str; 5] =
    ["sandbox", "sandboxPolicy", "approvalPolicy", "approvalsReviewer", "ephemeral"];

/// What is asked of the environment, and a warning that names whatever is neither that nor the method's `own`.
pub(crate) fn rest(
    params: &Json,
    own: &[&str],
    provider: &str,
) -> Result<(Access, Option<String>), RpcError> {
    // Too grave to ignore.
    if given(params, "permissions").is_some() {
        return Err(RpcError::params("`permissions` profiles are not supported; use `sandbox`"));
    }
    let is_known = |name: &str| own.contains(&name) || Access::PARAMETERS.contains(&name);
    for (name, _) in params.view().fields().filter(|(name, value)| !value.is_null() && !is_known(name)) {
        let lower = name.to_ascii_lowercase();
        let by_word =
            RESTRICTIONS.into_iter().find(|known| known.get(..7).is_some_and(|start| lower.contains(start)));
        if let Some(meant) = Spelling::of(&name).nearest(RESTRICTIONS).or(by_word) {
            return Err(RpcError::params(format!("`{}` is unknown; write `{meant}`", preview(&name))));
        }
    }
    Ok((Access::read(params, provider)?, ignored(params, is_known)))
}

/// A warning that names the parameters which are not known.
pub(crate) fn ignored(params: &Json, is_known: impl Fn(&str) -> bool) -> Option<String> {
    let mut unknown = params.view().fields().filter(|(name, value)| !value.is_null() && !is_known(name));
    let mut names: Vec<_> =
        unknown.by_ref().take(MAX_NAMED).map(|(name, _)| format!("`{}`", preview(&name))).collect();
    names.extend(Some(unknown.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    (!names.is_empty()).then(|| format!("ignored parameters: {}", names.join(", ")))
}
