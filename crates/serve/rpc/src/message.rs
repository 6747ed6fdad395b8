//! JSON-RPC messages from the client, and the errors that it may get.

use serde::de::DeserializeOwned;
use serde_json::json;
use toolyard_extension_api::{Json, JsonError, JsonKind, JsonRef};

use crate::dialect::Dialect;

pub(crate) enum Incoming {
    Request {
        id: Json,
        method: String,
        params: Json,
    },
    Notification {
        method: String,
        params: Json,
    },
    Response {
        id: Json,
        result: Result<Json, RequestError>,
    },
    /// `id` is null if the line has none that can be read.
    Malformed {
        id: Json,
        error: RpcError,
    },
}

/// Why a request to the client has no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The client answered with an error that has this message.
    #[error("the client answered with an error: {0}")]
    Refused(String),
    /// The answer cannot be taken, for this reason.
    #[error("the client's reply was invalid: {0}")]
    Invalid(String),
    /// The client's input has ended.
    #[error("the client disconnected before it answered")]
    Closed,
}

/// The answer to a client's request that has failed.
#[derive(Debug)]
pub struct RpcError {
    code: i32,
    message: String,
}

impl From<RpcError> for Json {
    fn from(error: RpcError) -> Self {
        json!({"code": error.code, "message": error.message}).into()
    }
}

impl RpcError {
    /// One with any code.
    pub fn new(code: i32, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }

    /// The request is not one, or cannot be met.
    pub fn invalid(message: impl ToString) -> Self {
        Self::new(-32600, message)
    }

    /// Its parameters are wrong.
    pub fn params(message: impl std::fmt::Display) -> Self {
        Self::new(-32602, format!("invalid params: {message}"))
    }

    /// The fault is the server's.
    pub fn internal(message: impl ToString) -> Self {
        Self::new(-32603, message)
    }
}

impl Incoming {
    /// `None` for a line that asks for nothing.
    pub(crate) fn parse(line: &[u8], dialect: &Dialect) -> Option<Self> {
        let parsed = match str::from_utf8(line).map(|text| text.trim_start_matches('\u{feff}')) {
            Ok(text) if text.trim().is_empty() => return None,
            // Its values are counted once its id is known, so that the refusal reaches whoever waits for it.
            Ok(text) => Json::parse_within(text, usize::MAX).map_err(|error| match error {
                JsonError::TooDeep => error.to_string(),
                _ => format!("the line is not JSON: {error}"),
            }),
            Err(error) => Err(format!("the line is not UTF-8: {error}")),
        };
        match parsed {
            Ok(message) if message.view().is_object() => Self::of(message.view(), dialect),
            Ok(_) => Some(Self::anonymous(RpcError::invalid("a line must hold one JSON object"))),
            Err(message) => Some(Self::anonymous(RpcError { code: -32700, message })),
        }
    }

    pub(crate) fn conversation(&self, dialect: &Dialect) -> Option<String> {
        let (Self::Request { params, .. } | Self::Notification { params, .. }) = self else { return None };
        params.at(dialect.conversation).as_str().map(String::from)
    }

    pub(crate) fn anonymous(error: RpcError) -> Self {
        Self::Malformed { id: Json::default(), error }
    }

    fn of(message: JsonRef<'_>, dialect: &Dialect) -> Option<Self> {
        const NAMES: [&str; 5] = ["id", "method", "params", "result", "error"];
        let mut members = [None; NAMES.len()];
        for (name, value) in message.fields() {
            NAMES
                .iter()
                .position(|known| *known == name)
                .into_iter()
                .for_each(|at| members[at] = Some(value));
        }
        let [id, method, params, result, error] = members;
        let name = method.and_then(JsonRef::as_str);
        let params = || params.filter(|params| !params.is_null()).map_or_else(Json::empty_object, Json::from);
        let id = match id {
            Some(id) if matches!(id.kind(), JsonKind::String | JsonKind::Number) => id.into(),
            // An error is never answered, or two programs could trade them for ever.
            _ if id.is_none_or(JsonRef::is_null) && error.is_some() => return None,
            None if name.as_ref().is_some_and(|name| !dialect.lacks_id(name)) => {
                return name.map(|method| Self::Notification { method: method.into(), params: params() });
            }
            _ => return Some(Self::anonymous(RpcError::invalid("`id` must be a string or a number"))),
        };
        if message.text().len() > Json::MAX_VALUES && message.values() > Json::MAX_VALUES {
            let fault = JsonError::TooManyValues(Json::MAX_VALUES).to_string();
            return Some(match method {
                Some(_) => Self::Malformed { id, error: RpcError::invalid(fault) },
                None => Self::Response { id, result: Err(RequestError::Invalid(fault)) },
            });
        }
        Some(match (name, result, error.filter(|error| !error.is_null())) {
            (Some(method), ..) => Self::Request { id, method: method.into(), params: params() },
            (_, _, Some(error)) if method.is_none() => {
                let message = error.at("message").as_str().unwrap_or(error.text().into());
                Self::Response { id, result: Err(RequestError::Refused(message.into())) }
            }
            (_, Some(result), None) if method.is_none() => Self::Response { id, result: Ok(result.into()) },
            _ => {
                let error = RpcError::invalid(
                    "a message needs a `method` that is a string, a `result` or an `error`",
                );
                Self::Malformed { id, error }
            }
        })
    }
}

/// Reads a method's parameters.
pub fn read<T: DeserializeOwned>(params: &Json) -> Result<T, RpcError> {
    read_object(params, "`params`").map_err(RpcError::params)
}

/// The error names the member that is wrong. Members that `T` lacks are skipped, and take no memory.
pub(crate) fn read_object<T: DeserializeOwned>(json: &Json, what: &str) -> Result<T, String> {
    // Serde would also read an array as a struct.
    if !json.view().is_object() {
        return Err(format!("{what} must be an object"));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json.text())).map_err(|fault| {
        // The place is one in our compact copy, not in the client's line.
        let (text, column) = (fault.to_string(), fault.inner().column());
        text.strip_suffix(&format!(" at line 1 column {column}")).unwrap_or(&text).to_owned()
    })
}
