use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use tokio::sync::Notify;
use toolyard_base::lock;
use toolyard_extension_api::{ArgumentDelta, Completion, ModelEvent, ResponseItem, StopReason};

use crate::reply::{Beat, Part, Refusal};
use crate::{Reply, Request, fail, pairing};

/// Plays a script and records the requests, whatever carries them.
#[derive(Default)]
pub(crate) struct Player {
    state: Mutex<State>,
    received: Notify,
}

#[derive(Default)]
struct State {
    replies: VecDeque<Reply>,
    played: usize,
    calls: usize,
    requests: Vec<Request>,
    refusals: Vec<String>,
}

impl State {
    fn next_reply(&mut self, number: usize) -> Result<Reply, String> {
        let reply = match self.replies.front() {
            Some(reply) if reply.repeats => Some(reply.clone()),
            _ => self.replies.pop_front(),
        };
        let played = self.played;
        self.played += usize::from(reply.is_some());
        reply.ok_or_else(|| {
            let replies = if played == 1 { "reply" } else { "replies" };
            format!(
                "the script ended after {played} {replies}, and request {number} needs another: \
                 a turn goes on until a reply has no call"
            )
        })
    }
}

impl Player {
    /// The beats of the next response. The last is a completion, unless an earlier one ends the stream.
    pub(crate) fn answer(&self, request: &Request) -> Result<Vec<Beat>, Refusal> {
        let reply = self.take(request);
        self.received.notify_waiters();
        // Unlocked, because a computed reply may look at the model.
        let reply = reply.map_err(Refusal::invalid)?.resolve(request);
        if let Some(refusal) = reply.refusal {
            return Err(refusal);
        }
        let mut beats = Vec::with_capacity(reply.parts.len() + 1);
        let mut state = self.state();
        for part in reply.parts {
            match part {
                Part::Call { mut item, named, piece } => {
                    state.calls += 1;
                    if !named {
                        item.set_call_id(format!("call_{}", state.calls));
                    }
                    beats.extend(piece.map(|piece| deltas(&item, piece)).unwrap_or_default());
                    beats.push(Beat::Event(ModelEvent::Item(item)));
                }
                Part::Beat(beat) => beats.push(beat),
                Part::Computed(_) => {}
            }
        }
        let mut completion = Completion::new(reply.stop.unwrap_or(StopReason::Finished));
        completion.usage = reply.usage;
        completion.announces_calls = reply.announces_calls;
        beats.push(Beat::Event(ModelEvent::Completed(completion)));
        let ends =
            |beat: &Beat| matches!(beat, Beat::Cut | Beat::Error(_) | Beat::Event(ModelEvent::Completed(_)));
        beats.truncate(beats.iter().position(ends).map_or(beats.len(), |end| end + 1));
        Ok(beats)
    }

    /// Records the transport's refusal, and the request if it was one for the model.
    pub(crate) fn refuse(&self, request: Option<Request>, cause: &str) {
        let mut state = self.state();
        state.requests.extend(request);
        state.refusals.push(cause.into());
        self.received.notify_waiters();
    }

    fn take(&self, request: &Request) -> Result<Reply, String> {
        let paired = pairing::check(request.history());
        let mut state = self.state();
        state.requests.push(request.clone());
        let number = state.requests.len();
        let paired = paired.map_err(|fault| format!("the scripted model refuses request {number}: {fault}"));
        paired.and_then(|()| state.next_reply(number)).inspect_err(|cause| state.refusals.push(cause.clone()))
    }

    pub(crate) fn extend(&self, replies: impl IntoIterator<Item = Reply>) {
        let replies: Vec<_> = replies.into_iter().collect();
        self.state().replies.extend(replies);
    }

    pub(crate) fn remaining(&self) -> usize {
        self.state().replies.len()
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    pub(crate) fn refusals(&self) -> Vec<String> {
        self.state().refusals.clone()
    }

    #[track_caller]
    pub(crate) fn request(&self, index: usize) -> Request {
        let state = self.state();
        match state.requests.get(index) {
            Some(request) => request.clone(),
            None => fail(format!("there is no request at index {index}: {} came", state.requests.len())),
        }
    }

    #[track_caller]
    pub(crate) fn last_request(&self) -> Request {
        let count = self.state().requests.len();
        self.request(count.saturating_sub(1))
    }

    pub(crate) async fn wait_for_request(&self, index: usize) -> Request {
        loop {
            let received = self.received.notified();
            if let Some(request) = self.state().requests.get(index) {
                return request.clone();
            }
            received.await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

fn deltas(call: &ResponseItem, piece: usize) -> Vec<Beat> {
    let (input, Some(tool), Some(id)) = (call_input(call), call.tool_name(), call.call_id()) else {
        return Vec::new();
    };
    let characters: Vec<char> = input.chars().collect();
    let pieces = characters.chunks(piece).map(String::from_iter);
    pieces.map(|text| Beat::Event(ModelEvent::ArgumentDelta(ArgumentDelta::new(id, &tool, text)))).collect()
}

/// The text that a call streams. A search's arguments come whole.
fn call_input(call: &ResponseItem) -> &str {
    match call {
        ResponseItem::FunctionCall(call) => &call.arguments,
        ResponseItem::CustomToolCall(call) => &call.input,
        _ => "",
    }
}

/// The methods that a scripted model and a scripted server share.
macro_rules! script_methods {
    () => {
        /// Adds replies at the end of the script.
        pub fn extend(&self, replies: impl IntoIterator<Item = $crate::Reply>) {
            self.player.extend(replies);
        }

        /// How many replies are left.
        pub fn remaining(&self) -> usize {
            self.player.remaining()
        }

        /// The requests so far, refused ones too.
        pub fn requests(&self) -> Vec<$crate::Request> {
            self.player.requests()
        }

        /// Why each refused request was refused. A refusal that the script asked for is not here.
        pub fn refusals(&self) -> Vec<String> {
            self.player.refusals()
        }

        /// The request at `index`, from 0.
        ///
        /// # Panics
        /// If it has not come.
        #[track_caller]
        pub fn request(&self, index: usize) -> $crate::Request {
            self.player.request(index)
        }

        /// The latest request.
        ///
        /// # Panics
        /// If none has come.
        #[track_caller]
        pub fn last_request(&self) -> $crate::Request {
            self.player.last_request()
        }

        /// Waits for the request at `index`, from 0.
        pub async fn wait_for_request(&self, index: usize) -> $crate::Request {
            self.player.wait_for_request(index).await
        }
    };
}

pub(crate) use script_methods;
