//! A parsed patch, and why a text is not one.

#[derive(Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(feature = "fuzzing"), expect(unreachable_pub))]
pub struct Document {
    pub(crate) environment: Option<String>,
    pub(crate) operations: Vec<Operation>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Operation {
    pub(crate) path: String,
    pub(crate) action: Action,
    /// Counted while parsing, so that a preview need not walk the lines.
    pub(crate) added: usize,
    pub(crate) removed: usize,
    /// Whether a padded line was read as a marker that could also be this update's context.
    pub(crate) in_doubt: bool,
}

impl Operation {
    pub(crate) fn move_to(&self) -> Option<&str> {
        match &self.action {
            Action::Update { move_to, .. } => move_to.as_deref(),
            Action::Add(_) | Action::Delete => None,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Add(String),
    Delete,
    Update { move_to: Option<String>, hunks: Vec<Hunk> },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Hunk {
    /// Lines to pass first, each after the one before.
    pub(crate) anchors: Vec<String>,
    pub(crate) lines: MarkedLines,
    /// In order, the places of the lines that the patch quotes as one with the next.
    pub(crate) continued: Vec<usize>,
    pub(crate) at_end: bool,
}

/// A hunk's lines in one text, since they may be very many and very short.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct MarkedLines {
    /// Each line has its mark before it, and a line feed after it.
    text: String,
    len: usize,
}

impl MarkedLines {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn push(&mut self, mark: Mark, text: &str) {
        let mark = match mark {
            Mark::Keep => " ",
            Mark::Remove => "-",
            Mark::Add => "+",
        };
        self.text.extend([mark, text, "\n"]);
        self.len += 1;
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.text.truncate(self.text.split_inclusive('\n').take(len).map(str::len).sum());
        self.len = self.len.min(len);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Mark, &str)> {
        self.text.split_terminator('\n').map(|line| match line.split_at(1) {
            ("-", text) => (Mark::Remove, text),
            ("+", text) => (Mark::Add, text),
            (_, text) => (Mark::Keep, text),
        })
    }
}

impl Hunk {
    /// The lines that the file must have.
    pub(crate) fn expected(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().filter(|(mark, _)| *mark != Mark::Add).map(|(_, text)| text)
    }

    /// Those, and the anchors.
    pub(crate) fn quoted(&self) -> impl Iterator<Item = &str> {
        self.anchors.iter().map(String::as_str).chain(self.expected())
    }

    pub(crate) fn added(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().filter(|(mark, _)| *mark == Mark::Add).map(|(_, text)| text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Keep,
    Remove,
    Add,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(not(feature = "fuzzing"), expect(unreachable_pub))]
pub enum ParseError {
    #[error("invalid patch: The first line of the patch must be '*** Begin Patch'")]
    NoBegin,
    #[error("invalid patch: The first line of the patch must be '*** Begin Patch', and it has {0}")]
    OddBegin(String),
    #[error("invalid patch: The last line of the patch must be '*** End Patch'")]
    NoEnd,
    #[error("invalid patch: It has more lines than the limit of {0}. Send smaller patches")]
    TooManyLines(usize),
    #[error("invalid hunk at line {line}, {detail}")]
    Hunk { line: usize, detail: String },
}
