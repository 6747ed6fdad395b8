//! The engine, for tools that change one file at a time.

use std::path::Path;

use toolyard_extension_api::{
    Environment, FileChange, FileEditor, FunctionCallError, Secrets, TextEdit, ToolInvocation, async_trait,
};
use toolyard_text::with_line_feeds;

use crate::encoding::{Frame, refuse_wide};
use crate::engine::Engine;
use crate::lines::Lines;
use crate::replace::{Replacement, as_shown};
use crate::staging::{Content, Transition, writes_mask};
use crate::turn::TurnPatches;

#[async_trait]
impl FileEditor for Engine {
    fn max_file_bytes(&self) -> u64 {
        self.max_file_bytes
    }

    fn text(&self, bytes: &[u8]) -> Result<String, String> {
        let (_, body) = Frame::open(bytes)?;
        let file = Lines::of_bytes(&body);
        refuse_wide(&file)?;
        Ok(as_shown(&file))
    }

    fn edit(&self, path: &Path, old: &[u8], edit: &TextEdit, secrets: &Secrets) -> Result<Vec<u8>, String> {
        let name = path.display();
        let (frame, body) = Frame::open(old).map_err(|reason| format!("Cannot change {name}: {reason}"))?;
        let file = Lines::of_bytes(&body);
        refuse_wide(&file).map_err(|reason| format!("Cannot change {name}: {reason}"))?;
        // A model that copies the first line may copy the BOM with it.
        let bare = |text: &'_ str| -> String {
            text.strip_prefix('\u{feff}').filter(|_| frame != Frame::Bare).unwrap_or(text).to_owned()
        };
        let new = frame.wrap(match edit {
            TextEdit::Replace { old, new, all } => {
                let (old, new) = (with_line_feeds(&bare(old)), with_line_feeds(&bare(new)));
                Replacement { path, old: &old, new: &new, all: *all, max_bytes: self.max_file_bytes }
                    .apply(&file, secrets)?
            }
            TextEdit::Write(text) if !text.is_ascii() && str::from_utf8(&body).is_err() => {
                return Err(format!(
                    "{name} is not UTF-8, so only ASCII can be written to it. Replace just the parts that change, \
                     or convert the file first."
                ));
            }
            TextEdit::Write(text) => with_ends_of(&file, &bare(text)),
            _ => return Err("This kind of edit is not supported.".into()),
        });
        if new.len() as u64 > self.max_file_bytes {
            return Err(format!("{name} would be larger than the limit of {} bytes.", self.max_file_bytes));
        }
        if writes_mask(old, &new, secrets) {
            return Err(format!(
                "That would write `{}` into {name}. That text only stands for a secret that you are not shown. \
                 Replace just the text around it, or have the program read the value from a variable, or ask the \
                 user to fill it in.",
                Secrets::MASK
            ));
        }
        Ok(new)
    }

    async fn commit(
        &self,
        call: &ToolInvocation,
        environment: &dyn Environment,
        path: &Path,
        old: Option<Vec<u8>>,
        new: Vec<u8>,
    ) -> Result<(), FunctionCallError> {
        let patches =
            call.cancellation().run_until_cancelled(call.untimed(TurnPatches::lock(call.turn()))).await;
        let patches =
            patches.ok_or_else(|| FunctionCallError::respond("The call was cancelled before any write."))?;
        let path = path.to_owned();
        let file = Transition {
            before: old.clone().map_or(Content::Absent, Content::of),
            after: Content::of(new.clone()),
            origin: old.as_ref().map(|_| path.clone()),
        };
        let (transitions, size) = (vec![(path.clone(), file)], call.payload().text().len());
        let change = match old {
            Some(old) => FileChange::Update { path, old, new },
            None => FileChange::Create { path, new },
        };
        let committed = patches.commit(call, environment, vec![change], transitions, size).await;
        committed.map_err(|error| FunctionCallError::respond(error.to_string()))
    }
}

/// A model is never shown how lines end, so they end as most of the file's do, unless it writes a CR itself.
fn with_ends_of(file: &Lines<&[u8]>, text: &str) -> Vec<u8> {
    let count = |end: &str| (0..file.len()).filter(|&place| file.get(place).1 == end.as_bytes()).count();
    let usual =
        ["\r", "\r\n", "\n"].into_iter().max_by_key(|end| count(end)).filter(|_| !text.contains('\r'));
    text.replace('\n', usual.unwrap_or("\n")).into_bytes()
}
