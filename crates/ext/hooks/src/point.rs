//! The events, and what each lets a hook match and do.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Point {
    Pre,
    Post,
    Failure,
    Permission,
    SessionStart,
    SessionEnd,
    Prompt,
    Stop,
    SubagentStart,
    SubagentStop,
    PreCompact,
    PostCompact,
}

/// What an event's matcher is tested on.
pub(crate) enum Subject {
    Tool,
    /// A child's role.
    Role,
    /// One of these words.
    OneOf(&'static [&'static str]),
    Nothing,
}

impl Point {
    pub(crate) const NAMES: [&str; 12] = [
        "PreToolUse",
        "PostToolUse",
        "PostToolUseFailure",
        "PermissionRequest",
        "SessionStart",
        "SessionEnd",
        "UserPromptSubmit",
        "Stop",
        "SubagentStart",
        "SubagentStop",
        "PreCompact",
        "PostCompact",
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub(crate) fn subject(self) -> Subject {
        match self {
            Self::Pre | Self::Post | Self::Failure | Self::Permission => Subject::Tool,
            Self::SessionStart => Subject::OneOf(&["startup", "resume", "clear", "compact"]),
            Self::SessionEnd => Subject::OneOf(&["other"]),
            Self::PreCompact | Self::PostCompact => Subject::OneOf(&["manual", "auto"]),
            Self::SubagentStart | Self::SubagentStop => Subject::Role,
            Self::Prompt | Self::Stop => Subject::Nothing,
        }
    }

    pub(crate) fn is_about_tools(self) -> bool {
        matches!(self.subject(), Subject::Tool)
    }

    pub(crate) fn is_stop(self) -> bool {
        matches!(self, Self::Stop | Self::SubagentStop)
    }

    pub(crate) fn can_block(self) -> bool {
        !matches!(self, Self::SessionStart | Self::SessionEnd | Self::SubagentStart | Self::PostCompact)
    }

    /// Whether plain text on stdout is for the model.
    pub(crate) fn takes_text(self) -> bool {
        matches!(self, Self::SessionStart | Self::SubagentStart | Self::Prompt)
    }
}
