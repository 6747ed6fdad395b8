use serde::{Deserialize, Serialize};
use toolyard_protocol::{HistoryEntry, OpenQuestion, PayloadKind, Resolution, ToolName};

/// What the model reads of a call whose input the end of the response cut off.
pub const CUT_OFF: &str = "Tool call not run: the response ended before its input was complete. Call it again, and \
                           split a long input over several calls.";

/// A call of the model's that has no output yet, with all that is on record about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// Its id.
    pub id: String,
    /// The tool.
    pub tool: ToolName,
    /// Its form.
    pub kind: PayloadKind,
    /// Its input, as text.
    pub input: String,
    /// Whether the input is what the pre hooks made of it, so that they do not run again.
    pub is_hooked: bool,
    /// Why it must not run, in words for the model.
    pub refusal: Option<String>,
    /// Its questions, oldest first. Only the last can be open.
    pub asked: Vec<Asked>,
}

impl Call {
    /// The call in `entry`, if it holds one.
    pub fn of(entry: &HistoryEntry, refusal: Option<String>) -> Option<Self> {
        let item = &entry.item;
        Some(Self {
            id: item.call_id().unwrap_or_default().to_owned(),
            tool: item.tool_name()?,
            kind: item.call_kind()?,
            input: item.call_input()?.into_owned(),
            is_hooked: false,
            refusal,
            asked: Vec::new(),
        })
    }
}

/// A question, and its answer once there is one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Asked {
    /// The question.
    pub question: OpenQuestion,
    /// The answer.
    pub resolution: Option<Resolution>,
}

impl Asked {
    pub(crate) fn open(question: OpenQuestion) -> Self {
        Self { question, resolution: None }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.resolution.is_none()
    }
}
