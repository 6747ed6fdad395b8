//! A turn's items come from the thread's log, since Temporal never has them.

use std::pin::pin;
use std::time::Duration;

use toolyard_agent::{LogError, Threads};
use toolyard_extension_api::ResponseItem;
use toolyard_thread::Record;

use crate::error::TemporalError;
use crate::messages::{TurnKey, TurnResult, WaitingCall};
use crate::turn::{DurableTurn, Standing};

const POLL: Duration = Duration::from_millis(250);

/// What [`DurableTurn::follow`] tells.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Followed {
    /// A message, a call or an output is on record.
    Item(ResponseItem),
    /// These calls wait, and one of them is new.
    Waiting(Vec<WaitingCall>),
}

impl DurableTurn {
    /// [`Self::result`], which meanwhile tells of each item from the turn's start on, and of its questions.
    ///
    /// `threads` are those of the workers' store.
    pub async fn follow(
        &self,
        threads: &Threads,
        mut tell: impl FnMut(Followed),
    ) -> Result<TurnResult, TemporalError> {
        let (mut reader, mut known) =
            (Reader { turn: self.key().await?, position: 0, is_inside: false }, Vec::new());
        loop {
            let standing = {
                let mut standing = pin!(self.standing_beyond(&known));
                loop {
                    let came = tokio::time::timeout(POLL, &mut standing).await;
                    match reader.read(threads, &mut tell).await {
                        Err(LogError::NotFound(_)) => {}
                        Err(LogError::Unavailable(_)) if came.is_err() => {}
                        read => read?,
                    }
                    if let Ok(standing) = came {
                        break standing;
                    }
                }
            };
            match standing? {
                Standing::Answered(result) => return Ok(result),
                Standing::Waiting(calls) => known = calls,
            }
            tell(Followed::Waiting(known.clone()));
        }
    }
}

struct Reader {
    turn: TurnKey,
    position: u64,
    is_inside: bool,
}

impl Reader {
    async fn read(&mut self, threads: &Threads, tell: &mut impl FnMut(Followed)) -> Result<(), LogError> {
        let bytes = threads.store().read_after(&self.turn.thread_id, self.position).await?;
        for line in bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            self.position += line.len() as u64;
            let item = match serde_json::from_slice(line) {
                Ok(Record::TurnStarted(start)) => {
                    self.is_inside = start.input_id.as_ref() == Some(&self.turn.input_id);
                    ResponseItem::Message(start.input)
                }
                Ok(Record::Taken { message, .. }) => ResponseItem::Message(message),
                Ok(Record::Item(proposal)) => proposal.entry.item,
                Ok(Record::Output { entry, .. }) => entry.item,
                _ => continue,
            };
            if self.is_inside {
                tell(Followed::Item(item));
            }
        }
        Ok(())
    }
}
