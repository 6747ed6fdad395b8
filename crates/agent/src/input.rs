use toolyard_extension_api::{JsonSchema, Message, Schema, answer_schema_for};

/// What starts a turn. It converts from text, and from a [`Message`] that may hold images.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct TurnInput {
    pub(crate) message: Message,
    pub(crate) output_schema: Option<Schema>,
    pub(crate) id: Option<String>,
}

impl TurnInput {
    /// Asks that the turn's answer be JSON of this shape. One that is not is [asked for again](crate::AgentBuilder::answer_retries).
    pub fn with_output_schema(self, schema: impl Into<Schema>) -> Self {
        Self { output_schema: Some(schema.into()), ..self }
    }

    /// Asks that the turn's answer be a `T`, for [`Turn::typed`](crate::Turn::typed) to read.
    pub fn with_output_type<T: JsonSchema>(self) -> Self {
        self.with_output_schema(answer_schema_for::<T>())
    }

    /// Names the input, so that sending it again adds nothing: its turn goes on instead, or gives its answer again.
    ///
    /// Once a later turn has started, the repeat fails with [`TurnError::NoTurn`](crate::TurnError::NoTurn).
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }
}

impl From<Message> for TurnInput {
    fn from(message: Message) -> Self {
        Self { message, output_schema: None, id: None }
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
