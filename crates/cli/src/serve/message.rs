//! JSON-RPC messages from the client, and the errors that it may get.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::peer::RequestError;

pub(super) enum Incoming {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Response {
        id: Value,
        result: Result<Value, RequestError>,
    },
    /// `id` is null if the line has none that can be read.
    Malformed {
        id: Value,
        error: RpcError,
    },
}

#[derive(Serialize)]
pub(super) struct RpcError {
    code: i32,
    message: String,
}

impl RpcError {
    /// The request is not one, or cannot be met.
    pub(super) fn invalid(message: impl ToString) -> Self {
        Self { code: -32600, message: message.to_string() }
    }

    pub(super) fn unknown_method(message: String) -> Self {
        Self { code: -32601, message }
    }

    pub(super) fn params(message: impl std::fmt::Display) -> Self {
        Self { code: -32602, message: format!("invalid params: {message}") }
    }

    pub(super) fn internal(message: impl ToString) -> Self {
        Self { code: -32603, message: message.to_string() }
    }
}

impl Incoming {
    /// `None` for a blank line, and for a notification, since none asks anything of the server.
    pub(super) fn parse(line: &[u8]) -> Option<Self> {
        let parsed = match str::from_utf8(line).map(|text| text.trim_start_matches('\u{feff}')) {
            Ok(text) if text.trim().is_empty() => return None,
            Ok(text) => serde_json::from_str(text).map_err(|error| format!("the line is not JSON: {error}")),
            Err(error) => Err(format!("the line is not UTF-8: {error}")),
        };
        match parsed {
            Ok(Value::Object(members)) => Self::of(members),
            Ok(_) => Some(Self::anonymous(RpcError::invalid("a line must hold one JSON object"))),
            Err(message) => Some(Self::anonymous(RpcError { code: -32700, message })),
        }
    }

    /// The thread that a request names.
    pub(super) fn thread(&self) -> Option<String> {
        let Self::Request { params, .. } = self else { return None };
        params["threadId"].as_str().map(str::to_owned)
    }

    pub(super) fn anonymous(error: RpcError) -> Self {
        Self::Malformed { id: Value::Null, error }
    }

    fn of(mut members: Map<String, Value>) -> Option<Self> {
        let method = members.remove("method");
        let id = match members.remove("id") {
            Some(id @ (Value::String(_) | Value::Number(_))) => id,
            // An error is never answered, or two programs could trade them for ever.
            None | Some(Value::Null) if members.contains_key("error") => return None,
            None if method.as_ref().and_then(Value::as_str).is_some_and(|name| !super::is_method(name)) => {
                return None;
            }
            _ => return Some(Self::anonymous(RpcError::invalid("`id` must be a string or a number"))),
        };
        let error = members.remove("error").filter(|error| !error.is_null());
        Some(match (method, members.remove("result"), error) {
            (Some(Value::String(method)), ..) => {
                let params = members.remove("params").filter(|params| !params.is_null());
                Self::Request { id, method, params: params.unwrap_or_else(|| Map::new().into()) }
            }
            (None, _, Some(error)) => {
                let message = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
                Self::Response { id, result: Err(RequestError::Refused(message)) }
            }
            (None, Some(result), None) => Self::Response { id, result: Ok(result) },
            _ => {
                let error = RpcError::invalid(
                    "a message needs a `method` that is a string, a `result` or an `error`",
                );
                Self::Malformed { id, error }
            }
        })
    }
}

/// Reads a method's parameters. The error names the one that is wrong.
pub(super) fn read<T: DeserializeOwned>(params: Value) -> Result<T, RpcError> {
    if !params.is_object() {
        return Err(RpcError::params("`params` must be an object"));
    }
    serde_path_to_error::deserialize(params).map_err(RpcError::params)
}
