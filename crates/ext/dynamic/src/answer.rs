//! A client's answer, and the output that it becomes.

use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{
    CallSource, ContentItem, FunctionCallError, Json, JsonRef, ToolError, ToolInvocation, ToolOutput, json,
};

const REMOTE_IMAGE: &str = "remote image URLs are not supported; use an inline data URL instead";
const NO_IMAGE_INPUT: &str = "image content omitted because you do not support image inputs";

/// What a client says to a call: text and inline images, and whether the call succeeded.
///
/// | The client | The model reads | A script gets |
/// |---|---|---|
/// | Answers with text | The texts, joined by line breaks | That string |
/// | Adds images | Text and images in order. Without image input, a note in place of each image | `{text, images}`, the images as URLs |
/// | Says `"success": false` | `Tool call failed: `, then the content | An exception |
/// | Gives an error, or is gone | The text of the `ToolError` that `call` returns | An exception |
/// | Sends a malformed answer | `dynamic tool response was invalid: `, then the fault | An exception |
/// | Sends an image URL that is not `data:` | `remote image URLs are not supported; use an inline data URL instead` | An exception |
/// | Stays silent | That the call timed out, and may have taken effect | An exception |
///
/// The model gets each image fitted, or a note if it cannot be decoded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct DynamicAnswer {
    parts: Vec<Part>,
    success: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    Image(String),
}

impl DynamicAnswer {
    /// A success that says `text`.
    pub fn text(text: impl Into<String>) -> Self {
        Self { parts: vec![Part::Text(text.into())], success: true }
    }

    /// Adds an image, as a base64 `data:` URL of a PNG, JPEG, GIF or WebP. A URL that is not `data:` is refused.
    pub fn with_image(mut self, url: &str) -> Result<Self, ToolError> {
        self.parts.push(Part::image(url)?);
        Ok(self)
    }

    /// Makes it a failure. The model reads it after a marker, and a script gets an exception.
    pub fn failed(self) -> Self {
        Self { success: false, ..self }
    }

    /// Reads `{"contentItems": […], "success": true}`. The error names the fault, and is meant for the model.
    pub fn from_json(answer: &Value) -> Result<Self, ToolError> {
        Self::from_exact(&answer.into())
    }

    /// [`Self::from_json`], for an answer that came as text.
    pub fn from_exact(answer: &Json) -> Result<Self, ToolError> {
        let items = answer.at("contentItems");
        if !items.is_array() {
            return Err(invalid("`contentItems` must be an array"));
        }
        let success =
            answer.at("success").as_bool().ok_or_else(|| invalid("`success` must be true or false"))?;
        let parts = items.items().enumerate().map(|(index, item)| Part::from_json(index, item));
        Ok(Self { parts: parts.collect::<Result<_, _>>()?, success })
    }

    /// Whether the client says that the call succeeded.
    pub fn is_success(&self) -> bool {
        self.success
    }

    pub(crate) fn into_output(self, call: &ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for part in &self.parts {
            match part {
                Part::Text(text) => texts.push(text.as_str()),
                Part::Image(url) => images.push(url.as_str()),
            }
        }
        let text = texts.join("\n");
        // A script would take a failed output's value for a success, so only the model gets one.
        if !self.success && (images.is_empty() || *call.source() != CallSource::Direct) {
            let cause = if text.trim().is_empty() { "the client gave no reason" } else { &text };
            return Err(FunctionCallError::failed(cause));
        }
        if images.is_empty() {
            return Ok(ToolOutput::text(text));
        }
        let value = json!({"text": text, "images": images});
        let sees_images = call.step().model().accepts_images();
        let parts = self.parts.into_iter().map(|part| match part {
            Part::Text(text) => ContentItem::text(text),
            Part::Image(url) if sees_images => ContentItem::image(url),
            Part::Image(_) => ContentItem::text(NO_IMAGE_INPUT),
        });
        let output = ToolOutput::content(parts.collect()).with_value(value);
        Ok(if self.success { output } else { output.failed() })
    }
}

impl Part {
    fn from_json(index: usize, item: JsonRef<'_>) -> Result<Self, ToolError> {
        let string = |field: &str| {
            item.at(field)
                .as_str()
                .ok_or_else(|| invalid(&format!("`contentItems[{index}].{field}` must be a string")))
        };
        match item.at("type").as_str().as_deref() {
            Some("inputText") => Ok(Self::Text(string("text")?.into_owned())),
            Some("inputImage") => Self::image(&string("imageUrl")?),
            _ => Err(invalid(&format!("`contentItems[{index}].type` must be `inputText` or `inputImage`"))),
        }
    }

    fn image(url: &str) -> Result<Self, ToolError> {
        let is_inline = url.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"));
        if is_inline { Ok(Self::Image(url.to_owned())) } else { Err(ToolError::respond(REMOTE_IMAGE)) }
    }
}

fn invalid(fault: &str) -> ToolError {
    ToolError::respond(format!("dynamic tool response was invalid: {fault}"))
}
