//! The content blocks of a request.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use toolyard_extension_api::{CallOutput, ContentItem, FunctionCall, Json, OutputBody, ToolSearchOutput};

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// Of base64 text.
const MAX_IMAGE_BYTES: usize = 5 << 20;
const IMAGE_UNFIT: &str = "[An image was left out: only PNG, JPEG, GIF and WebP images can be sent.]";
const IMAGE_TOO_LARGE: &str = "[An image was left out: it is over 5 MiB in base64.]";
const PART_UNFIT: &str = "[An attachment was left out: only text and images can be sent.]";
const IMAGE_MOVED: &str = "[The image follows the results.]";
const NO_OUTPUT: &str = "[no output]";

/// A block or a tool, and whether the prompt up to it is to be cached.
#[derive(Serialize)]
pub(super) struct Cacheable<T> {
    #[serde(flatten)]
    pub(super) value: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CacheControl {
    Ephemeral,
}

impl<T> From<T> for Cacheable<T> {
    fn from(value: T) -> Self {
        Self { value, cache_control: None }
    }
}

pub(super) fn cache_through<T>(list: &mut [Cacheable<T>]) {
    if let Some(last) = list.last_mut() {
        last.cache_control = Some(CacheControl::Ephemeral);
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Input<'a>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<Block<'a>>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Thinking(&'a Value),
    #[serde(untagged)]
    ToolReference(&'a Json),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Source<'a> {
    Base64 { media_type: &'static str, data: &'a str },
    Url { url: &'a str },
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Input<'a> {
    /// As the model wrote it, so that keys keep their order and numbers their digits.
    Object(&'a RawValue),
    Empty {},
}

impl<'a> Block<'a> {
    /// The API refuses blank text.
    pub(super) fn text(text: &'a str) -> Option<Self> {
        (!text.trim().is_empty()).then_some(Self::Text { text })
    }

    pub(super) fn part(part: &'a ContentItem) -> Option<Self> {
        match part {
            ContentItem::InputImage(image) => Some(match source(&image.image_url) {
                Ok(source) => Self::Image { source },
                Err(text) => Self::Text { text },
            }),
            _ => Self::text(part.as_text().unwrap_or(PART_UNFIT)),
        }
    }

    pub(super) fn call(call: &'a FunctionCall) -> Self {
        let input = as_object(&call.arguments).map_or(Input::Empty {}, Input::Object);
        Self::ToolUse { id: &call.call_id, name: &call.name, input }
    }

    /// A result with references may hold nothing else.
    pub(super) fn references(search: &'a ToolSearchOutput) -> Self {
        let content = search.tools.iter().map(Self::ToolReference).collect();
        Self::ToolResult {
            tool_use_id: search.call_id.as_deref().unwrap_or_default(),
            content,
            is_error: false,
        }
    }

    /// A failed result may hold only text, so its images go to `moved`.
    pub(super) fn result(output: &'a CallOutput, is_error: bool, moved: &mut Vec<Self>) -> Self {
        let mut content: Vec<_> = match &output.output {
            OutputBody::Text(text) => Self::text(text).into_iter().collect(),
            OutputBody::Content(parts) => parts.iter().filter_map(Self::part).collect(),
            _ => vec![Self::Text { text: PART_UNFIT }],
        };
        if is_error {
            let images = content.iter_mut().filter(|block| matches!(block, Self::Image { .. }));
            moved.extend(images.map(|image| std::mem::replace(image, Self::Text { text: IMAGE_MOVED })));
        }
        if content.is_empty() {
            content.push(Self::Text { text: NO_OUTPUT });
        }
        Self::ToolResult { tool_use_id: &output.call_id, content, is_error }
    }
}

fn as_object(json: &str) -> Option<&RawValue> {
    serde_json::from_str::<&RawValue>(json).ok().filter(|raw| raw.get().starts_with('{'))
}

/// The error is a note for the model: an image that the API refuses would fail every later request too.
fn source(url: &str) -> Result<Source<'_>, &'static str> {
    let (scheme, rest) = url.split_once(':').ok_or(IMAGE_UNFIT)?;
    if ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) {
        return Ok(Source::Url { url });
    }
    let (head, data) = rest.split_once(',').ok_or(IMAGE_UNFIT)?;
    let head = head.to_ascii_lowercase().replace("image/jpg", "image/jpeg");
    let media_type = IMAGE_TYPES.into_iter().find(|known| head.split(';').next() == Some(known));
    match media_type.filter(|_| scheme.eq_ignore_ascii_case("data") && head.ends_with(";base64")) {
        Some(_) if data.len() > MAX_IMAGE_BYTES => Err(IMAGE_TOO_LARGE),
        Some(media_type) if !data.is_empty() => Ok(Source::Base64 { media_type, data }),
        _ => Err(IMAGE_UNFIT),
    }
}
