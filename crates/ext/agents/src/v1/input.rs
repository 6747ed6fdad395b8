//! What a parent sends its child: one text, or texts and images.

use serde::Deserialize;
use toolyard_extension_api::{ContentItem, JsonSchema, Message, MessageRole, ToolError};

use crate::shared::non_blank;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Item {
    r#type: Kind,
    /// The words of a `text` item.
    text: Option<String>,
    /// The `data:` URL of an `image` item.
    image_url: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Text,
    Image,
}

pub(super) fn message(text: Option<String>, items: Option<Vec<Item>>) -> Result<Message, ToolError> {
    // Models often fill in the field that they do not mean with an empty value.
    match (text.filter(|text| !text.trim().is_empty()), items.filter(|items| !items.is_empty())) {
        (Some(text), None) => Ok(text.into()),
        (None, Some(items)) => {
            Ok(Message::new(MessageRole::User, items.into_iter().map(part).collect::<Result<Vec<_>, _>>()?))
        }
        (None, None) => Err(ToolError::respond("Provide one of: message or items")),
        (Some(_), Some(_)) => Err(ToolError::respond("Provide one of: message or items, not both")),
    }
}

fn part(item: Item) -> Result<ContentItem, ToolError> {
    match (item.r#type, item.text, item.image_url) {
        (Kind::Text, Some(text), _) => Ok(ContentItem::text(non_blank(&text)?)),
        (Kind::Text, None, _) => Err(ToolError::respond("A `text` item needs `text`.")),
        (Kind::Image, _, Some(url)) if url.starts_with("data:image/") => Ok(ContentItem::image(url)),
        (Kind::Image, ..) => Err(ToolError::respond(
            "An `image` item needs an `image_url` that starts with `data:image/`. For a file, give its path as text.",
        )),
    }
}
