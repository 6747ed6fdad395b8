/// Finds where a streamed JSON object or array ends, reading each byte once. It does not validate.
#[derive(Default)]
pub(crate) struct JsonEnd {
    state: State,
    is_array: bool,
    depth: usize,
    has_members: bool,
    values: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Blank,
    Open,
    InString,
    Escaped,
    Closed,
    Other,
}

impl JsonEnd {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        use State::{Blank, Closed, Escaped, InString, Open, Other};
        for &byte in bytes {
            self.state = match (self.state, byte) {
                (InString, b'\\') => Escaped,
                (InString, b'"') => Open,
                (InString | Escaped, _) => InString,
                (state, _) if byte.is_ascii_whitespace() => state,
                (Blank, b'{' | b'[') => {
                    (self.is_array, self.depth) = (byte == b'[', 1);
                    Open
                }
                (Open, _) => self.between_strings(byte),
                (Blank | Closed | Other, _) => Other,
            };
        }
    }

    fn between_strings(&mut self, byte: u8) -> State {
        self.values += usize::from(matches!(byte, b',' | b'{' | b'['));
        match (byte, self.is_array) {
            (b'{', false) | (b'[', true) => self.depth += 1,
            (b'}', false) | (b']', true) => self.depth -= 1,
            _ => self.has_members = true,
        }
        match byte {
            b'"' => State::InString,
            _ if self.depth == 0 => State::Closed,
            _ => State::Open,
        }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.state == State::Blank
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state == State::Closed
    }

    pub(crate) fn is_object(&self) -> bool {
        self.is_closed() && !self.is_array
    }

    pub(crate) fn is_empty_object(&self) -> bool {
        self.is_object() && !self.has_members
    }

    /// About how many values it has held so far.
    pub(crate) fn values(&self) -> usize {
        self.values
    }
}
