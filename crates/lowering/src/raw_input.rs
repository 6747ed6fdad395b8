use crate::tools::INPUT;

/// Draws the text of the top-level string `input` out of JSON arguments that arrive in pieces.
#[derive(Debug, Default)]
pub(crate) struct RawInput {
    place: Place,
    depth: usize,
    /// The last string seen outside the input, unless a comma has followed it.
    key: String,
    /// An escape sequence that is not whole yet.
    escape: String,
}

#[derive(Clone, Copy, Debug, Default)]
enum Place {
    #[default]
    BetweenStrings,
    OtherString,
    OtherEscape,
    Input,
    Done,
}

impl RawInput {
    /// The raw text that this piece adds.
    pub(crate) fn push(&mut self, piece: &str) -> String {
        let mut text = String::new();
        for c in piece.chars() {
            match (self.place, c) {
                (Place::BetweenStrings, '"') if self.depth == 1 && self.key == INPUT => {
                    self.place = Place::Input
                }
                (Place::BetweenStrings, '"') => {
                    self.key.clear();
                    self.place = Place::OtherString;
                }
                (Place::BetweenStrings, '{' | '[') => self.depth += 1,
                (Place::BetweenStrings, '}' | ']') => self.depth = self.depth.saturating_sub(1),
                (Place::BetweenStrings, ',') => self.key.clear(),
                (Place::BetweenStrings, _) => {}
                (Place::OtherString, '"') => self.place = Place::BetweenStrings,
                (Place::OtherString, '\\') => self.place = Place::OtherEscape,
                (Place::OtherString | Place::OtherEscape, _) => {
                    self.key.push(c);
                    self.place = Place::OtherString;
                }
                (Place::Input, _) if c == '\\' || !self.escape.is_empty() => self.push_escape(c, &mut text),
                (Place::Input, '"') => self.place = Place::Done,
                (Place::Input, _) => text.push(c),
                (Place::Done, _) => break,
            }
        }
        text
    }

    fn push_escape(&mut self, c: char, text: &mut String) {
        self.escape.push(c);
        let whole = match self.escape.as_bytes() {
            // The first half of a surrogate pair.
            [_, b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
            [_, b'u', ..] => 6,
            _ => 2,
        };
        if self.escape.len() >= whole {
            match serde_json::from_str::<String>(&format!("\"{}\"", self.escape)) {
                Ok(decoded) => text.push_str(&decoded),
                Err(_) => self.place = Place::Done,
            }
            self.escape.clear();
        }
    }
}
