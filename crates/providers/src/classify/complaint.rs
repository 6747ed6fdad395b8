//! The error bodies of all three APIs, of the servers that imitate them, and of gateways that wrap them.

use serde_json::Value;

/// How much of a message is judged. What follows is a stack trace, or a copy of the request.
const JUDGED_CHARS: usize = 1000;
const CODES: &[&str] = &[
    "/code",
    "/type",
    "/status",
    "/error_type",
    "/details/error_code",
    "/innererror/code",
    "/metadata/error_type",
    "/metadata/provider_code",
];

/// What a server says is wrong.
pub(crate) struct Complaint {
    /// The HTTP status, or else the one that the body states.
    pub(crate) status: Option<u64>,
    /// For a person to read. It may hold a key.
    pub(crate) detail: String,
    codes: Vec<String>,
    /// The server's own words, in lower case and without quotation marks.
    text: String,
}

impl Complaint {
    /// Reads an error body, or without a status an error event.
    pub(crate) fn of(status: Option<u16>, body: &Value) -> Self {
        let outer = error_in(body);
        // A gateway's own message may say only that the provider behind it failed.
        let raw = &outer["metadata"]["raw"];
        let parsed: Option<Value> = raw.as_str().and_then(|raw| serde_json::from_str(raw).ok());
        let errors = [outer, error_in(parsed.as_ref().unwrap_or(raw))];
        let fields = |pointer| errors.into_iter().filter_map(move |error| error.pointer(pointer)?.as_str());

        let mut detail = errors.into_iter().filter_map(message).collect::<Vec<_>>().join(": ");
        if let Some(param) = fields("/param").find(|param| !detail.contains(param)) {
            detail = format!("{} (at `{param}`)", detail.trim_end_matches('.'));
        }
        let text = judged(&detail);
        if let Some(explanation) = fields("/misalignment/detailed_explanation").next() {
            detail = format!("{}: {explanation}", detail.trim_end_matches('.'));
        }
        let stated = ["code", "status_code", "status"].into_iter().find_map(|key| {
            let number = outer[key].as_u64().or_else(|| outer[key].as_str()?.parse().ok());
            number.filter(|number| (400..600).contains(number))
        });
        Self {
            status: status.filter(|status| *status >= 300).map(u64::from).or(stated),
            codes: CODES.iter().copied().flat_map(fields).map(str::to_lowercase).collect(),
            detail,
            text,
        }
    }

    /// Whether it has one of these codes. One that starts with `_` is an ending.
    ///
    /// Gateways paste the provider's error into their message, so a code that is no plain word counts there too.
    pub(crate) fn has_code(&self, codes: &[&str]) -> bool {
        let is =
            |given: &str, code: &&str| given == *code || (code.starts_with('_') && given.ends_with(code));
        let mut given = self.codes.iter().map(String::as_str).chain(self.words().filter(|w| w.contains('_')));
        given.any(|given| codes.iter().any(|code| is(given, code)))
    }

    pub(crate) fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.text.contains(phrase))
    }

    /// Whole words only, so that `view_image` and `llama-vision` name no image.
    pub(crate) fn names(&self, words: &[&str]) -> bool {
        self.words().any(|word| words.contains(&word))
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
    }
}

/// Whether a body, an event or a choice that came under a status of success reports an error.
pub(crate) fn is_error(value: &Value) -> bool {
    let error = &value["error"];
    error.as_object().is_some_and(|fields| !fields.is_empty())
        || error.as_str().is_some_and(|text| !text.is_empty())
        || value["object"] == "error"
        || value["type"] == "error"
}

fn error_in(body: &Value) -> &Value {
    let body = body.get(0).unwrap_or(body);
    body.get("error").filter(|error| !error.is_null()).unwrap_or(body)
}

fn message(error: &Value) -> Option<String> {
    let text = error["message"].as_str().or(error["detail"].as_str()).or(error.as_str());
    text.map(str::to_owned).or_else(|| (!error.is_null()).then(|| error.to_string()))
}

fn judged(message: &str) -> String {
    let unquoted = message.chars().take(JUDGED_CHARS).filter(|c| !matches!(c, '\'' | '"' | '`' | '\\'));
    let text = unquoted.collect::<String>().to_lowercase();
    // Pydantic repeats the value that it refuses, and calls every value an input.
    let own = [", input:", ",input:", "input_value="].into_iter().filter_map(|echo| text.find(echo)).min();
    text[..own.unwrap_or(text.len())].replace("input should be", "should be")
}
