//! The agent's own messages to the model. Each stands between tags, on lines of their own.

use toolyard_extension_api::{Message, MessageRole, ResponseItem};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Note {
    Summary,
    FoundTools,
    Aborted,
    NewWindow,
    WrongAnswer,
    Situation,
    Inventory,
}

impl Note {
    const ALL: [Self; 7] = [
        Self::Summary,
        Self::FoundTools,
        Self::Aborted,
        Self::NewWindow,
        Self::WrongAnswer,
        Self::Situation,
        Self::Inventory,
    ];

    fn tag(self) -> &'static str {
        match self {
            Self::Summary => "conversation_summary",
            Self::FoundTools => "found_tools",
            Self::Aborted => "turn_aborted",
            Self::NewWindow => "new_context",
            Self::WrongAnswer => "wrong_answer",
            Self::Situation => "situation",
            Self::Inventory => "tool_update",
        }
    }

    /// What holds until further notice is the host's word. The rest has the user's role, which can open a request.
    fn role(self) -> MessageRole {
        match self {
            Self::Situation | Self::Inventory => MessageRole::Developer,
            _ => MessageRole::User,
        }
    }

    pub(crate) fn saying(self, text: &str) -> ResponseItem {
        let tag = self.tag();
        let mut message = Message::from(format!("<{tag}>\n{text}\n</{tag}>"));
        message.role = self.role();
        ResponseItem::Message(message)
    }

    pub(crate) fn of(item: &ResponseItem) -> Option<Self> {
        let ResponseItem::Message(message) = item else { return None };
        let tag = message.content.first()?.as_text()?.strip_prefix('<')?.lines().next()?.strip_suffix('>')?;
        Self::ALL.into_iter().find(|note| note.tag() == tag && note.role() == message.role)
    }
}
