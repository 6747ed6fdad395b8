use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One part of a message or of a call's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ContentItem {
    /// Text for the model.
    InputText(TextContent),
    /// An image for the model.
    InputImage(ImageContent),
    /// Text from the model.
    OutputText(TextContent),
    /// A part of another type, kept whole.
    #[serde(untagged)]
    Other(Value),
}

impl ContentItem {
    /// Text for the model.
    pub fn text(text: impl Into<String>) -> Self {
        Self::InputText(TextContent::new(text))
    }

    /// An image for the model, usually as a `data:` URL.
    pub fn image(url: impl Into<String>) -> Self {
        Self::InputImage(ImageContent::new(url))
    }

    /// The text, if this part is text or a refusal.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::InputText(part) | Self::OutputText(part) => Some(&part.text),
            Self::InputImage(_) => None,
            Self::Other(part) => part.get("refusal")?.as_str(),
        }
    }
}

record! {
    /// A text part.
    #[derive(Serialize, Deserialize)]
    pub struct TextContent {
        /// The text.
        pub text: String,
        ..
        /// Fields that Toolyard does not interpret.
        #[serde(flatten)]
        pub extra: Map<String, Value>,
    }
}

record! {
    /// An image part.
    #[derive(Serialize, Deserialize)]
    pub struct ImageContent {
        /// Where the image is, usually a `data:` URL.
        pub image_url: String,
        ..
        /// The resolution wanted, such as `high` or `original`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub detail: Option<String>,
        /// Fields that Toolyard does not interpret.
        #[serde(flatten)]
        pub extra: Map<String, Value>,
    }
}

/// What a call's output holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum OutputBody {
    /// Plain text.
    Text(String),
    /// Text and images.
    Content(Vec<ContentItem>),
}

impl OutputBody {
    /// The text, with parts joined by line breaks and images left out.
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Content(parts) => {
                parts.iter().filter_map(ContentItem::as_text).collect::<Vec<_>>().join("\n")
            }
        }
    }
}

impl From<String> for OutputBody {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for OutputBody {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<Vec<ContentItem>> for OutputBody {
    /// A lone text part becomes plain text, which every API can carry.
    fn from(mut parts: Vec<ContentItem>) -> Self {
        match parts.as_mut_slice() {
            [] => Self::Text(String::new()),
            [ContentItem::InputText(part)] => Self::Text(std::mem::take(&mut part.text)),
            _ => Self::Content(parts),
        }
    }
}
