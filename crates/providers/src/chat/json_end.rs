/// Finds where a streamed JSON object ends, reading each byte once. It does not validate.
#[derive(Default)]
pub(super) struct JsonEnd {
    state: State,
    depth: usize,
    has_members: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Blank,
    Open,
    InString,
    Escaped,
    Closed,
    NoObject,
}

impl JsonEnd {
    pub(super) fn push(&mut self, text: &str) {
        use State::{Blank, Closed, Escaped, InString, NoObject, Open};
        for byte in text.bytes() {
            self.state = match (self.state, byte) {
                (InString, b'\\') => Escaped,
                (InString, b'"') => Open,
                (InString | Escaped, _) => InString,
                (state, _) if byte.is_ascii_whitespace() => state,
                (Blank | Open, b'{') => {
                    self.depth += 1;
                    Open
                }
                (Open, b'}') => {
                    self.depth -= 1;
                    if self.depth == 0 { Closed } else { Open }
                }
                (Open, _) => {
                    self.has_members = true;
                    if byte == b'"' { InString } else { Open }
                }
                (Blank | Closed | NoObject, _) => NoObject,
            };
        }
    }

    pub(super) fn is_blank(&self) -> bool {
        self.state == State::Blank
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state == State::Closed
    }

    pub(super) fn is_empty_object(&self) -> bool {
        self.is_closed() && !self.has_members
    }
}
