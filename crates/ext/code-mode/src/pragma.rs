//! How long a call waits for its script and how much it shows, and the first line of a script that says so.

use std::time::Duration;

use serde_json::{Map, Value};
use toolyard_extension_api::{TruncationPolicy, preview};

const EXAMPLE: &str = r#"// @exec: {"yield_time_ms": 10000, "max_output_tokens": 10000}"#;
const DEFAULT_YIELD_MS: u64 = 10_000;
const DEFAULT_TOKENS: u64 = 10_000;

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub(crate) time: Duration,
    pub(crate) output: TruncationPolicy,
}

impl Budget {
    /// Reads `yield_time_ms`, and the limit on output under `tokens_key`.
    pub(crate) fn of(fields: &Map<String, Value>, tokens_key: &str) -> Result<Self, String> {
        let amount = |key: &str, default: u64| match fields.get(key) {
            None | Some(Value::Null) => Ok(default),
            Some(value) => match value.as_f64() {
                Some(number) if number >= 0.0 => Ok(number as u64),
                _ => Err(format!(
                    "`{key}` must be a number that is 0 or more, not {}",
                    preview(&value.to_string())
                )),
            },
        };
        let tokens = usize::try_from(amount(tokens_key, DEFAULT_TOKENS)?).unwrap_or(usize::MAX);
        let time = Duration::from_millis(amount("yield_time_ms", DEFAULT_YIELD_MS)?);
        Ok(Self { time, output: TruncationPolicy::Tokens(tokens) })
    }
}

/// The budget that a script asks for. The pragma is a comment and stays in the source, so line numbers hold.
pub(crate) fn read(source: &str) -> Result<Budget, String> {
    let source = source.trim_start();
    let (first, rest) = source.split_once(['\n', '\r']).unwrap_or((source, ""));
    let pragma = first.strip_prefix("//").and_then(|comment| comment.trim_start().strip_prefix("@exec:"));
    let Some(pragma) = pragma else { return Budget::of(&Map::new(), "max_output_tokens") };
    let refuse = |fault: String| {
        format!("exec pragma {fault}. Nothing ran. Leave the line out, or write it like this: {EXAMPLE}")
    };
    let fields = match serde_json::from_str(pragma.trim()) {
        Ok(Value::Object(fields)) => fields,
        Ok(_) => return Err(refuse("must be a JSON object".into())),
        Err(error) => return Err(refuse(format!("is not valid JSON on a line of its own: {error}"))),
    };
    if let Some(key) =
        fields.keys().find(|key| !matches!(key.as_str(), "yield_time_ms" | "max_output_tokens"))
    {
        return Err(refuse(format!("has the unknown key `{}`", preview(key))));
    }
    if rest.trim().is_empty() {
        return Err("exec pragma has no script after it. Put the JavaScript on the next lines.".into());
    }
    Budget::of(&fields, "max_output_tokens").map_err(|fault| refuse(format!("key {fault}")))
}
