//! What a `Content-Type` says of a page.

use encoding_rs::Encoding;
use toolyard_extension_api::ToolError;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Html,
    Text,
    Undeclared,
}

pub(crate) struct ContentType {
    pub(super) format: Format,
    pub(super) charset: Option<&'static Encoding>,
}

impl ContentType {
    pub(crate) fn parse(header: &str) -> Result<Self, ToolError> {
        let media = header.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let suffix = media.rsplit(['/', '+']).next().unwrap_or_default();
        let format = match (media.as_str(), suffix) {
            ("", _) => Format::Undeclared,
            ("text/html" | "application/xhtml+xml", _) => Format::Html,
            (_, "json" | "x-ndjson" | "xml" | "javascript" | "yaml" | "toml") => Format::Text,
            _ if media.starts_with("text/") => Format::Text,
            _ => return Err(format!("it is {media:.100}, and only HTML, text and JSON can be read").into()),
        };
        Ok(Self { format, charset: charset_parameter(header) })
    }
}

pub(super) fn charset_parameter(content_type: &str) -> Option<&'static Encoding> {
    let mut parameters = content_type.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, label) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Encoding::for_label(label.trim_matches([' ', '"', '\'']).as_bytes())
}
