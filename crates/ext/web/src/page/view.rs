//! The parts of a page that one answer shows. Each shows at least one line, so that paging always moves on.

use regex::{Regex, RegexBuilder};
use toolyard_extension_api::ToolError;

use super::Page;

const MAX_PATTERN_BYTES: usize = 500;
/// Room for the line that says how to go on.
const FOOTER_BYTES: usize = 120;

impl Page {
    pub(crate) fn read(&self, first: usize, budget: usize) -> Result<String, ToolError> {
        let (first, total) = (first.max(1), self.starts.len());
        let mut shown = self.heading();
        if total == 0 {
            return Ok(shown + "The page has no text. It may need JavaScript, which is not run.");
        } else if first > total {
            return Err(format!("there is no line {first}; the page has {total}").into());
        }
        for number in first..=total {
            let line = self.line(number);
            if number > first && shown.len() + line.len() + FOOTER_BYTES > budget {
                return Ok(format!("{shown}[To read on, open it with lineno {number}.]"));
            }
            shown += &line;
        }
        Ok(shown + "[End of page.]")
    }

    pub(crate) fn find(&self, pattern: &str, budget: usize) -> Result<String, ToolError> {
        let line_at = |offset| self.starts.partition_point(|&start| start <= offset);
        let (mut shown, mut last) = (self.heading(), 0);
        for found in matcher(pattern)?.find_iter(&self.text) {
            let (first, end) = (line_at(found.start()), line_at(found.end() - 1));
            // The space inside a match can run over any number of lines.
            let end = end.min(first + 2);
            let lines: String = (first.max(last + 1)..=end).map(|number| self.line(number)).collect();
            if last > 0 && !lines.is_empty() && shown.len() + lines.len() + FOOTER_BYTES > budget {
                return Ok(format!("{shown}[More matches from line {first} on. Use a longer pattern.]"));
            }
            shown += &lines;
            last = last.max(end);
        }
        Ok(shown + if last == 0 { "[No match.]" } else { "[No more matches.]" })
    }

    fn heading(&self) -> String {
        let title = if self.title.is_empty() { String::new() } else { format!("Title: {}\n", self.title) };
        format!("{title}URL: {}\nLines: {}\n", self.url, self.starts.len())
    }

    fn line(&self, number: usize) -> String {
        let end = self.starts.get(number).copied().unwrap_or(self.text.len());
        let line = format!("L{number}: {}", &self.text[self.starts[number - 1]..end]);
        format!("{}\n", line.trim_end())
    }
}

/// Matches the text whatever its case and spacing, and with or without Markdown's backslashes.
fn matcher(pattern: &str) -> Result<Regex, ToolError> {
    if pattern.trim().is_empty() || pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!("send a pattern of 1 to {MAX_PATTERN_BYTES} bytes that is not blank").into());
    }
    let literal = |c: char| {
        let backslash = if c.is_ascii_punctuation() { r"\\?" } else { "" };
        format!("{backslash}{}", regex::escape(&c.to_string()))
    };
    let words: Vec<String> =
        pattern.split_whitespace().map(|word| word.chars().map(literal).collect()).collect();
    Ok(RegexBuilder::new(&words.join(r"\s+")).case_insensitive(true).build()?)
}
