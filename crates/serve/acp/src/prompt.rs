//! What the user says, with the files and images that they have attached.

use serde::Deserialize;
use toolyard_extension_api::{ContentItem, Message, MessageRole, preview};
use toolyard_serve_rpc::RpcError;

use crate::calls::fenced;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Prompt {
    pub(crate) session_id: String,
    prompt: Vec<Block>,
}

/// No tagged enum, for which serde would first copy all that a block holds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block {
    r#type: String,
    text: Option<String>,
    data: Option<String>,
    mime_type: Option<String>,
    uri: Option<String>,
    resource: Option<Resource>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    uri: String,
    text: Option<String>,
    blob: Option<String>,
    mime_type: Option<String>,
}

impl Prompt {
    pub(crate) fn into_message(self) -> Result<Message, RpcError> {
        let parts: Vec<_> = self
            .prompt
            .into_iter()
            .map(Block::into_part)
            .collect::<Result<_, _>>()
            .map_err(RpcError::params)?;
        if parts.iter().all(|part| part.as_text().is_some_and(|text| text.trim().is_empty())) {
            return Err(RpcError::params("the `prompt` is empty; give text or an image"));
        }
        Ok(Message::new(MessageRole::User, parts))
    }
}

impl Block {
    fn into_part(self) -> Result<ContentItem, String> {
        let missing = |field: &str| format!("a block of the type `{}` needs `{field}`", self.r#type);
        Ok(match &*self.r#type {
            "text" => ContentItem::text(self.text.ok_or_else(|| missing("text"))?),
            "image" => image(self.mime_type.as_deref(), &self.data.ok_or_else(|| missing("data"))?),
            "resource_link" => ContentItem::text(place(&self.uri.ok_or_else(|| missing("uri"))?)),
            "resource" => self.resource.ok_or_else(|| missing("resource"))?.into_part(),
            other => {
                return Err(format!(
                    "a block of the type `{}` is not taken; send text, images and resources",
                    preview(other)
                ));
            }
        })
    }
}

impl Resource {
    fn into_part(self) -> ContentItem {
        let place = place(&self.uri);
        match (self.text, self.blob, self.mime_type.as_deref()) {
            (Some(text), ..) => {
                ContentItem::text(format!("\n\nAttached, from {place}:\n{}\n", fenced(&text)))
            }
            (_, Some(data), Some(kind)) if kind.starts_with("image/") => image(Some(kind), &data),
            _ => ContentItem::text(format!("{place} (attached, but not text or an image)")),
        }
    }
}

/// The agent goes by an image's bytes, whatever type its URL names.
fn image(kind: Option<&str>, data: &str) -> ContentItem {
    ContentItem::image(format!("data:{};base64,{data}", kind.unwrap_or("image/png")))
}

/// A file's URL as the path that a tool takes, with any lines that it names.
fn place(uri: &str) -> String {
    let file = url::Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    match file.as_ref().and_then(|url| Some((url.to_file_path().ok()?, url.fragment()))) {
        Some((path, Some(lines))) => format!("`{}` ({lines})", path.display()),
        Some((path, None)) => format!("`{}`", path.display()),
        None => uri.to_owned(),
    }
}
