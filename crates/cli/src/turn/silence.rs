//! Notices that a person has been looking at nothing while the model reads its request.

use std::io::IsTerminal;
use std::time::Duration;

use tokio::time::Instant;
use toolyard::EventKind;

use crate::terminal::Format;

const LONG: Duration = Duration::from_secs(5);

pub(super) struct Silence {
    is_watched: bool,
    running_calls: usize,
    since: Option<Instant>,
}

impl Silence {
    pub(super) fn new(format: Format) -> Self {
        Self {
            is_watched: format == Format::Text && std::io::stderr().is_terminal(),
            running_calls: 0,
            since: None,
        }
    }

    pub(super) fn hear(&mut self, event: &EventKind) {
        match event {
            EventKind::TurnStarted(_) => self.since = Some(Instant::now()),
            EventKind::CallStarted(_) => (self.running_calls, self.since) = (self.running_calls + 1, None),
            EventKind::CallFinished(_) => {
                self.running_calls = self.running_calls.saturating_sub(1);
                self.since = (self.running_calls == 0).then(Instant::now);
            }
            EventKind::TextDelta(_)
            | EventKind::ReasoningDelta(_)
            | EventKind::Message(_)
            | EventKind::TurnFinished(_) => {
                self.since = None;
            }
            _ => {}
        }
    }

    /// Ends once for each long silence.
    pub(super) async fn has_lasted(&mut self) {
        let Some(since) = self.since.filter(|_| self.is_watched) else { return std::future::pending().await };
        tokio::time::sleep_until(since + LONG).await;
        self.since = None;
    }
}
