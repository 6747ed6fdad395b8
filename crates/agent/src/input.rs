use serde::de::DeserializeOwned;
use toolyard_extension_api::{JsonSchema, Message, Schema, answer_schema_for};

/// Tries whether an answer can be read as the type that is wanted, which may be stricter than its schema.
pub(crate) type Parse = fn(&str) -> serde_json::Result<()>;

/// What starts a turn. It converts from text, and from a [`Message`] that may hold images.
#[derive(Clone, Debug)]
#[must_use]
pub struct TurnInput {
    pub(crate) message: Message,
    pub(crate) output_schema: Option<Schema>,
    pub(crate) parse: Option<Parse>,
    pub(crate) id: Option<String>,
}

impl TurnInput {
    /// Asks that the turn's answer be JSON of this shape. One that is not is [asked for again](crate::AgentBuilder::answer_retries).
    pub fn with_output_schema(self, schema: impl Into<Schema>) -> Self {
        Self { output_schema: Some(schema.into()), ..self }
    }

    /// Asks that the turn's answer be a `T`, for [`Turn::typed`](crate::Turn::typed) to read.
    pub fn with_output_type<T: DeserializeOwned + JsonSchema>(self) -> Self {
        Self { parse: Some(|text| serde_json::from_str::<T>(text).map(drop)), ..self }
            .with_output_schema(answer_schema_for::<T>())
    }

    /// Names the input, so that sending it again adds nothing: its turn goes on instead, or gives its answer again.
    ///
    /// Once a later turn has started, the repeat fails with [`TurnError::NoTurn`](crate::TurnError::NoTurn).
    ///
    /// A thread remembers its first and its last 1,000 such ids.
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }
}

impl PartialEq for TurnInput {
    fn eq(&self, other: &Self) -> bool {
        (&self.message, &self.output_schema, &self.id) == (&other.message, &other.output_schema, &other.id)
    }
}

impl From<Message> for TurnInput {
    fn from(message: Message) -> Self {
        Self { message, output_schema: None, parse: None, id: None }
    }
}

impl From<String> for TurnInput {
    fn from(text: String) -> Self {
        Message::from(text).into()
    }
}

impl From<&str> for TurnInput {
    fn from(text: &str) -> Self {
        Message::from(text).into()
    }
}
