//! Why hunks do not apply to a file, in words for the model.

use std::path::Path;

use toolyard_extension_api::preview;

use crate::lines::Text;
use crate::marker::is_marker_like;
use crate::matching::Exhausted;
use crate::nearest::{self, listing, shown};
use crate::syntax::Hunk;

/// Places count lines from 0.
pub(crate) enum Miss<'h> {
    /// What was not found, and where the search began.
    Anchor(&'h str, usize),
    Lines(&'h Hunk, usize),
    Ambiguous {
        nearer: usize,
        stricter: usize,
    },
    /// Different lines that one line of a hunk could stand for.
    TwoReadings([usize; 2]),
    Indentation(&'h Hunk, usize),
    /// What would be added, and a line that shows the file not to be UTF-8.
    NotAscii {
        character: char,
        place: usize,
    },
    Exhausted,
}

impl From<Exhausted> for Miss<'_> {
    fn from(_: Exhausted) -> Self {
        Self::Exhausted
    }
}

impl Miss<'_> {
    pub(crate) fn explain(self, path: &Path, file: &Text<'_>) -> String {
        let path = path.display();
        match self {
            Self::Anchor(anchor, from) => {
                let text = format!("Failed to find context '{}' in {path}", shown(&preview(anchor)));
                if anchor.starts_with('-') && anchor.contains("@@") {
                    return text
                        + "\n'@@' takes no line numbers. Write it alone, or with a line of the file.";
                }
                not_found(
                    text + "\nThe text after '@@' must be a whole line of the file.",
                    file,
                    &[anchor],
                    from,
                )
            }
            Self::Lines(hunk, from) => {
                let wanted: Vec<_> = hunk.expected().collect();
                let mut text = format!("Failed to find expected lines in {path}:\n");
                wanted.iter().for_each(|line| text += &(shown(line) + "\n"));
                if hunk.at_end {
                    text += "\nWith '*** End of File', they must be the last lines of the file.";
                }
                if wanted.iter().any(|line| is_marker_like(line)) {
                    text += "\nA line that starts with a space is context. Put no space before '***' or '@@' otherwise.";
                }
                not_found(text, file, &wanted, from)
            }
            Self::Ambiguous { nearer, stricter } => format!(
                "A hunk fits two places in {path}: line {} is nearer to its anchor but differs in spacing or \
                 punctuation, and line {} fits better. Copy the lines exactly, with more context.{}",
                nearer + 1,
                stricter + 1,
                listing(file, [nearer, stricter])
            ),
            Self::TwoReadings(places) => format!(
                "A hunk fits two places in {path} that look alike but are not the same. Add context that only one \
                 of them has.{}{}",
                listing(file, places),
                nearest::difference(file.get(places[0]), file.get(places[1]))
                    .map(|(one, other)| format!("\nThe first has {one} where the second has {other}."))
                    .unwrap_or_default()
            ),
            Self::Indentation(hunk, start) => {
                let places = start.saturating_sub(1)..file.len().min(start + hunk.expected().count() + 1);
                let has_tabs = places.clone().any(|place| file.get(place).starts_with('\t'));
                format!(
                    "A hunk fits {path} only if indentation is ignored, and no one change of indentation explains \
                     the difference, so it is unclear where the added lines belong. Copy the file's indentation{}, \
                     after each line's mark. The file's lines are:{}",
                    if has_tabs { ", which has tabs" } else { "" },
                    listing(file, places)
                )
            }
            Self::NotAscii { character, place } => format!(
                "{path} is not UTF-8, as its line {} shows, so only ASCII can be added to it, and the patch adds {}. \
                 Keep such lines as context and use an escape for new characters, or convert the file first.",
                place + 1,
                nearest::named(character)
            ),
            Self::Exhausted => format!(
                "Matching in {path} passed the limit on work for one patch. \
                 Use one '*** Update File' for each file and exact context, or send smaller patches."
            ),
        }
    }
}

fn not_found(mut text: String, file: &Text<'_>, wanted: &[&str], from: usize) -> String {
    if from > 0 {
        text += &format!("\nThe search began after line {from}: anchors and hunks must be in file order.");
    }
    format!("{text}\n{}", nearest::describe(file, wanted, "the hunk"))
}

pub(crate) fn unreadable(path: &Path, reason: &str) -> String {
    format!("Failed to read file to update {}: {reason}", path.display())
}
