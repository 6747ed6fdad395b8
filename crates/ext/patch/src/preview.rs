//! Previews of a patch that the model is still writing.

use std::time::Duration;

use tokio::time::Instant;
use toolyard_extension_api::{ArgumentConsumer, EventKind, PatchAction, PatchPreview, PatchedFile};

use crate::parser::Parser;
use crate::syntax::{Action, Operation};

const INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Previewer {
    parser: Parser,
    sent_at: Option<Instant>,
    /// The number of operations at the last preview, and the last of them. Only that one can still grow.
    sent: Option<(usize, PatchedFile)>,
}

impl Previewer {
    fn news(&mut self) -> Option<EventKind> {
        let operations = self.parser.operations();
        let state = Some((operations.len(), describe(operations.last()?)));
        if state == self.sent {
            return None;
        }
        (self.sent, self.sent_at) = (state, Some(Instant::now()));
        Some(PatchPreview::new(operations.iter().map(describe).collect::<Vec<_>>()).into())
    }
}

impl ArgumentConsumer for Previewer {
    fn push(&mut self, delta: &str) -> Option<EventKind> {
        self.parser.push(delta);
        if self.sent_at.is_some_and(|sent_at| sent_at.elapsed() < INTERVAL) { None } else { self.news() }
    }

    fn finish(&mut self) -> Option<EventKind> {
        self.parser.flush();
        self.news()
    }
}

fn describe(operation: &Operation) -> PatchedFile {
    let action = match operation.action {
        Action::Add(_) => PatchAction::Add,
        Action::Delete => PatchAction::Delete,
        Action::Update { .. } => PatchAction::Update,
    };
    let mut file = PatchedFile::new(&operation.path, action);
    file.move_to = operation.move_to().map(str::to_owned);
    (file.added, file.removed) = (operation.added, operation.removed);
    file
}
