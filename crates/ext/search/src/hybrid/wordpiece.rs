//! BERT's uncased tokenizer.

use std::collections::HashMap;

use unicode_general_category::{GeneralCategory as Category, get_general_category as category};
use unicode_normalization::UnicodeNormalization;

/// The model was trained on this many tokens, the two markers included.
const MAX_TOKENS: usize = 128;
/// A longer word is one unknown token.
const MAX_WORD_CHARS: usize = 100;

pub(super) struct WordPiece {
    ids: HashMap<String, i32>,
    unknown: i32,
    start: i32,
    end: i32,
}

impl WordPiece {
    /// Reads a `vocab.txt`: one token a line, whose id is its line's number.
    pub(super) fn new(vocabulary: &str) -> Result<Self, String> {
        let tokens = vocabulary.trim_start_matches('\u{feff}').lines();
        let ids: HashMap<_, _> = tokens.map(|token| token.trim_end().to_owned()).zip(0..).collect();
        let id = |token: &str| ids.get(token).copied().ok_or_else(|| format!("it has no line `{token}`"));
        Ok(Self { unknown: id("[UNK]")?, start: id("[CLS]")?, end: id("[SEP]")?, ids })
    }

    /// A marker such as `[SEP]` in the text stays text.
    pub(super) fn encode(&self, text: &str) -> Vec<i32> {
        let mut tokens = vec![self.start];
        let mut word = String::new();
        let plain = text.chars().filter(|&c| !is_invisible(c)).nfd();
        for c in plain.filter(|&c| category(c) != Category::NonspacingMark).flat_map(char::to_lowercase) {
            if c.is_whitespace() {
                self.finish(&mut word, &mut tokens);
            } else if is_punctuation(c) || is_ideograph(c) {
                self.finish(&mut word, &mut tokens);
                word.push(c);
                self.finish(&mut word, &mut tokens);
            } else {
                word.push(c);
            }
            if tokens.len() >= MAX_TOKENS {
                break;
            }
        }
        self.finish(&mut word, &mut tokens);
        tokens.truncate(MAX_TOKENS - 1);
        tokens.push(self.end);
        tokens
    }

    fn finish(&self, word: &mut String, tokens: &mut Vec<i32>) {
        match self.pieces(word) {
            Some(pieces) => tokens.extend(pieces),
            None => tokens.push(self.unknown),
        }
        word.clear();
    }

    /// Takes the longest known piece each time.
    fn pieces(&self, mut word: &str) -> Option<Vec<i32>> {
        if word.chars().count() > MAX_WORD_CHARS {
            return None;
        }
        let mut pieces = Vec::new();
        while !word.is_empty() {
            let prefix = if pieces.is_empty() { "" } else { "##" };
            let mut piece = format!("{prefix}{word}");
            while !self.ids.contains_key(&piece) {
                piece.pop();
                if piece.len() <= prefix.len() {
                    return None;
                }
            }
            pieces.push(self.ids[&piece]);
            word = &word[piece.len() - prefix.len()..];
        }
        Some(pieces)
    }
}

fn is_invisible(c: char) -> bool {
    let other = matches!(category(c), Category::Control | Category::Format | Category::PrivateUse);
    c == char::REPLACEMENT_CHARACTER || other && !matches!(c, '\t' | '\n' | '\r')
}

fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() || category(c).abbreviation().starts_with('P')
}

/// The blocks that the model's tokenizer splits into single characters. Kana and Hangul are not among them.
fn is_ideograph(c: char) -> bool {
    matches!(
        u32::from(c),
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2A6DF | 0x2A700..=0x2B81F | 0x2B920..=0x2CEAF | 0x2F800..=0x2FA1F
    )
}
