//! What a call came to, as the result of `tools/call`.

use toolyard_extension_api::{
    ContentItem, HistoryEntry, Json, JsonRef, OutputBody, ResponseItem, ToolInvocation, ToolOutput,
};

const UNSTRUCTURED: &str =
    "[The call succeeded, but its result was replaced, and so has no structured form.]";

/// What an output has beyond the model's view of it.
pub(crate) enum Answer {
    /// Another server's result, and whether it is within the limit on outputs.
    Passed { result: Json, fits: bool },
    /// A tool's value, and whether the model reads just that.
    Own { value: Json, is_text: bool },
}

impl Answer {
    pub(crate) fn of(call: &ToolInvocation, output: &ToolOutput) -> Self {
        let text = output.body_text();
        match output.mcp_result() {
            Some(result) => {
                Self::Passed { result: result.clone(), fits: text.len() <= call.output_limit().max_bytes() }
            }
            None => {
                let value = output.exact_value();
                Self::Own { is_text: value.text() == text, value }
            }
        }
    }
}

pub(crate) struct CallResult {
    content: Vec<Json>,
    structured: Option<Json>,
    is_error: bool,
}

fn text_block(text: &str) -> Json {
    Json::object([("type", "text"), ("text", text)])
}

fn block(part: &ContentItem) -> Json {
    match part {
        ContentItem::InputImage(image) => {
            let data = image.image_url.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
            match data {
                Some((kind, data)) => Json::object([("type", "image"), ("data", data), ("mimeType", kind)]),
                None => text_block(&format!("[image: {}]", image.image_url)),
            }
        }
        part => {
            part.as_text().map_or_else(|| text_block(Json::of(part).unwrap_or_default().text()), text_block)
        }
    }
}

impl CallResult {
    pub(crate) fn error(text: &str) -> Self {
        Self { content: vec![text_block(text)], structured: None, is_error: true }
    }

    /// `note` is there if a search has something to say in place of hits.
    pub(crate) fn of_search(hits: Json, note: Option<&str>, is_error: bool) -> Self {
        let found = Json::object([("tools", hits)]);
        Self {
            content: vec![text_block(note.unwrap_or(found.text()))],
            structured: (!is_error).then_some(found),
            is_error,
        }
    }

    /// `entry` is what a model would get: cut to the limit, and with its images fitted.
    pub(crate) fn of_output(entry: &HistoryEntry, answer: Option<&Answer>, has_schema: bool) -> Self {
        let object = |value: JsonRef<'_>| value.is_object().then(|| Json::from(value));
        let structured = match answer {
            Some(Answer::Passed { result, .. }) => object(result.at("structuredContent")),
            Some(Answer::Own { value, is_text }) if !entry.failed && (has_schema || *is_text) => {
                object(value.view())
            }
            _ => None,
        };
        let content = match (answer, &entry.item) {
            (Some(Answer::Passed { result, fits: true }), _) => {
                result.at("content").items().map(Json::from).collect()
            }
            (_, ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output))
                if let OutputBody::Content(parts) = &output.output =>
            {
                parts.iter().map(block).collect()
            }
            _ => vec![text_block(&entry.output_text())],
        };
        Self { content, structured, is_error: entry.failed }
    }

    /// A client that was promised a structured result throws away a success that has none, text and all.
    pub(crate) fn keep_promise(&mut self) {
        if self.structured.is_none() && !self.is_error {
            self.add_text(UNSTRUCTURED);
            self.is_error = true;
        }
    }

    pub(crate) fn add_text(&mut self, text: &str) {
        self.content.push(text_block(text));
    }

    pub(crate) fn into_fields(self) -> Json {
        let structured = self.structured.map(|value| ("structuredContent", value));
        let (content, is_error) = (("content", Json::array(self.content)), ("isError", self.is_error.into()));
        Json::object([content].into_iter().chain(structured).chain([is_error]))
    }
}
