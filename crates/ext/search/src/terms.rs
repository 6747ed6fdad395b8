//! From text to the terms that are indexed.

use std::sync::LazyLock;

use bm25::{DefaultTokenizer, Language, Tokenizer};

/// A longer word is data, such as a hash or an encoded file.
const MAX_WORD_BYTES: usize = 128;

/// Cuts text at white space and at the punctuation of prose and identifiers. A piece's terms depend on it alone.
pub(crate) fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || (c.is_ascii_punctuation() && c != '\''))
        .filter(|piece| !piece.is_empty())
}

/// Further terms of a document's piece, for a query word of one ideograph, which no pair would match.
pub(crate) fn ideographs(piece: &str) -> impl Iterator<Item = String> {
    piece.chars().filter(|c| is_ideograph(*c)).map(String::from)
}

/// A term's first five letters, as a term of their own. They join what a stemmer leaves apart: `finance`, `financial`.
pub(crate) fn prefix(term: &str) -> String {
    term.chars().take(5).chain(['*']).collect()
}

pub(crate) fn is_prefix(term: &str) -> bool {
    term.ends_with('*')
}

/// The terms of one of the [`pieces`].
pub(crate) fn terms(piece: &str) -> Vec<String> {
    static ANALYZER: LazyLock<Analyzer> =
        LazyLock::new(|| Analyzer(DefaultTokenizer::new(Language::English)));
    ANALYZER.terms(piece)
}

struct Analyzer(DefaultTokenizer);

impl Analyzer {
    fn terms(&self, piece: &str) -> Vec<String> {
        let characters: Vec<char> = piece.chars().collect();
        let mut terms = Vec::new();
        for run in characters.chunk_by(|a, b| is_cjk(*a) == is_cjk(*b)) {
            if is_cjk(run[0]) {
                // These scripts do not mark words, so pairs stand in for them.
                terms.extend(run.windows(run.len().min(2)).map(String::from_iter));
            } else {
                self.add_word(run, &mut terms);
            }
        }
        terms
    }

    fn add_word(&self, word: &[char], terms: &mut Vec<String>) {
        let whole = String::from_iter(word);
        if whole.len() > MAX_WORD_BYTES {
            return;
        }
        let mut text = String::new();
        for (at, character) in word.iter().enumerate() {
            if starts_hump(word, at) {
                text.push(' ');
            }
            text.push(*character);
        }
        if text.len() > whole.len() {
            text = format!("{text} {whole}");
        }
        terms.extend(Tokenizer::tokenize(&self.0, &text));
    }
}

/// True at the `U` of `getUser` and the `S` of `HTTPServer`, but not at the `L` of `URLs`.
pub(crate) fn starts_hump(word: &[char], at: usize) -> bool {
    if at == 0 || !word[at].is_uppercase() {
        return false;
    }
    let lower = |at: usize| word.get(at).is_some_and(|c| c.is_lowercase());
    let plural = word.get(at + 1) == Some(&'s') && !lower(at + 2);
    lower(at - 1) || (word[at - 1].is_alphanumeric() && lower(at + 1) && !plural)
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// Ideographs, kana and hangul.
pub(crate) fn is_cjk(c: char) -> bool {
    is_ideograph(c)
        || matches!(c, '\u{3041}'..='\u{30fa}' | '\u{30fc}'..='\u{30ff}' | '\u{ac00}'..='\u{d7a3}')
}
