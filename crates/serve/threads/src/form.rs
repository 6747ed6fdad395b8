use serde::Deserialize;
use toolyard_extension_api::{FormReply, Json};

/// A client's reply to a form, as every protocol has taken it over from MCP.
#[derive(Debug, Deserialize)]
pub struct Filled {
    action: String,
    #[serde(default)]
    content: Json,
}

impl From<Filled> for FormReply {
    fn from(Filled { action, content }: Filled) -> Self {
        match &*action {
            "accept" if content.view().is_null() => Self::Filled(Json::empty_object()),
            "accept" => Self::Filled(content),
            "decline" => Self::Declined,
            _ => Self::Cancelled,
        }
    }
}
