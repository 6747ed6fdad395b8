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
    first_half: Option<u16>,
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
                (Place::Input, _) => {
                    self.end_pair(None, &mut text);
                    match c {
                        '"' => self.place = Place::Done,
                        _ => text.push(c),
                    }
                }
                (Place::Done, _) => break,
            }
        }
        text
    }

    fn push_escape(&mut self, c: char, text: &mut String) {
        self.escape.push(c);
        if self.escape.len() < if self.escape.starts_with("\\u") { 6 } else { 2 } {
            return;
        }
        let escape = std::mem::take(&mut self.escape);
        match escape.strip_prefix("\\u").and_then(|digits| u16::from_str_radix(digits, 16).ok()) {
            Some(first_half @ 0xd800..0xdc00) => {
                self.end_pair(None, text);
                self.first_half = Some(first_half);
            }
            Some(unit) => self.end_pair(Some(unit), text),
            None => match serde_json::from_str::<String>(&format!("\"{escape}\"")) {
                Ok(decoded) => {
                    self.end_pair(None, text);
                    text.push_str(&decoded);
                }
                Err(_) => self.place = Place::Done,
            },
        }
    }

    /// Half of a surrogate pair that stays alone becomes U+FFFD, as it does in the finished call.
    fn end_pair(&mut self, unit: Option<u16>, text: &mut String) {
        let decoded = char::decode_utf16(self.first_half.take().into_iter().chain(unit));
        text.extend(decoded.map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)));
    }
}
