use serde::{Deserialize, Serialize};
use toolyard_protocol::{Message, MessageRole, ResponseItem};

/// How the text starts that stands in for an image which could not be sent.
pub const IMAGE_NOTE: &str = "[An image was left out";

/// A kind of message from Toolyard itself to the model. Each stands between tags, on lines of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Note {
    /// Replaces a compacted conversation.
    Summary,
    /// Introduces the searches that outlive a compaction.
    FoundTools,
    /// Says that the user stopped a turn.
    Aborted,
    /// Opens a new context window.
    NewWindow,
    /// Asks for a reply again.
    WrongAnswer,
    /// States the thread's situation.
    Situation,
    /// States what the tools can reach now.
    Inventory,
    /// States what extensions want known, such as a project's rules.
    Briefing,
    /// Says that plan mode has begun or ended.
    Mode,
    /// Tells of work that has outlived its call.
    Background,
}

impl Note {
    const ALL: [Self; 10] = [
        Self::Summary,
        Self::FoundTools,
        Self::Aborted,
        Self::NewWindow,
        Self::WrongAnswer,
        Self::Situation,
        Self::Inventory,
        Self::Briefing,
        Self::Mode,
        Self::Background,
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
            Self::Briefing => "briefing",
            Self::Mode => "collaboration_mode",
            Self::Background => "background_result",
        }
    }

    /// What holds until further notice is the host's word. The rest has the user's role, which can open a request.
    fn role(self) -> MessageRole {
        match self {
            Self::Situation | Self::Inventory | Self::Briefing | Self::Mode => MessageRole::Developer,
            _ => MessageRole::User,
        }
    }

    /// A note of this kind.
    pub fn saying(self, text: &str) -> ResponseItem {
        let tag = self.tag();
        let mut message = Message::from(format!("<{tag}>\n{text}\n</{tag}>"));
        message.role = self.role();
        ResponseItem::Message(message)
    }

    /// The kind of `item`, if it is a note.
    pub fn of(item: &ResponseItem) -> Option<Self> {
        let ResponseItem::Message(message) = item else { return None };
        let tag = message.content.first()?.as_text()?.strip_prefix('<')?.lines().next()?.strip_suffix('>')?;
        Self::ALL.into_iter().find(|note| note.tag() == tag && note.role() == message.role)
    }
}
