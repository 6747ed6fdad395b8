//! Lays a question out so that a model's text can neither hide a part of itself nor pass for ours.

use toolyard::Question;

use super::output::Colour;

const GUTTER: &str = "  | ";
const CONTINUED: &str = "  + ";

pub(super) struct Page {
    text: String,
    columns: usize,
    rows: usize,
}

impl Page {
    pub(super) fn new(columns: usize, rows: usize) -> Self {
        Self { text: "\n".into(), columns, rows }
    }

    /// For text that is read later, and perhaps not at a terminal.
    pub(super) fn for_output() -> Self {
        #[cfg(unix)]
        if let Ok(size) = rustix::termios::tcgetwinsize(std::io::stderr())
            && size.ws_col > 0
        {
            return Self::new(size.ws_col.into(), usize::MAX);
        }
        Self::new(usize::MAX, usize::MAX)
    }

    /// Adds a line of our own. Nothing else starts at the margin.
    pub(super) fn say(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
    }

    /// Adds anyone's text in full, line by line.
    pub(super) fn quote(&mut self, text: &str) {
        text.split('\n').for_each(|line| self.item(line));
    }

    /// Adds anyone's text as one line. It is wrapped here, as the terminal's own wrapping would reach the margin.
    pub(super) fn item(&mut self, line: &str) {
        self.text.push_str(GUTTER);
        let mut used = GUTTER.len();
        for c in line.chars().flat_map(spelled_out) {
            let most = if c.is_ascii() { 1 } else { 2 };
            if used + most > self.columns {
                self.text.extend(["\n", CONTINUED]);
                used = CONTINUED.len();
            }
            self.text.push(c);
            used += most;
        }
        self.text.push('\n');
    }

    /// [`Self::item`], in the colour of a diff's line.
    pub(super) fn diff_line(&mut self, line: &str) {
        let start = self.text.len();
        self.item(line);
        if let Some(colour) = Colour::of_diff(line) {
            let shown = self.text.split_off(start);
            self.text += &(colour.paint(shown.trim_end_matches('\n')) + "\n");
        }
    }

    /// Adds a question, with its options by number.
    pub(super) fn question(&mut self, asker: &str, question: &Question) {
        self.say(&format!("{asker} asks:"));
        self.quote(&format!("{}: {}", question.header, question.question));
        for (number, option) in (1..).zip(&question.options) {
            let colon = if option.description.is_empty() { "" } else { ": " };
            self.item(&format!("{number}. {}{colon}{}", option.label, option.description));
        }
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }

    pub(super) fn finish(mut self, question: &str) -> String {
        let lines = self.text.lines().count();
        if lines >= self.rows {
            self.say(&format!("This request has {lines} lines. Scroll up to read all of it."));
        }
        self.text + question
    }
}

/// Escapes what has no glyph of its own: controls, zero-width and combining characters, unusual spaces.
fn spelled_out(c: char) -> impl Iterator<Item = char> {
    c.escape_debug().skip(usize::from(matches!(c, '\\' | '\'' | '"')))
}
