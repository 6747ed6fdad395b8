//! All that a workflow knows of its turn. It has no clock and does no I/O.

use serde::{Deserialize, Serialize};
use toolyard_extension_api::Decision;

use crate::messages::{
    Given, MAX_BATCH_BYTES, Reply, Steered, Stretch, TurnKey, TurnRequest, WaitingCall, json_bytes,
};

const UNANSWERED: &str = "nobody answered in time";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) turn: TurnKey,
    request: Option<TurnRequest>,
    pub(crate) copy: Option<String>,
    question_timeout_seconds: Option<u64>,
    pub(crate) waiting: Vec<WaitingCall>,
    answers: Vec<Given>,
    steered: Steered,
    steered_count: u64,
}

impl Progress {
    pub(crate) fn new(request: TurnRequest, first_run: &str, run: &str) -> Self {
        let input_id = request.input_id.clone().unwrap_or_else(|| first_run.to_owned());
        let turn = TurnKey {
            thread_id: request.thread_id.clone(),
            input_id,
            run_id: run.to_owned(),
            traceparent: request.traceparent.clone(),
        };
        Self {
            turn,
            question_timeout_seconds: request.question_timeout_seconds,
            request: Some(request),
            ..Self::default()
        }
    }

    /// Only a question that is listed takes an answer, or one sent early would approve a call that nobody has seen.
    pub(crate) fn check(&self, reply: &Reply) -> Result<(usize, Given), String> {
        let call_id = reply.call_id.clone();
        let Some(place) = self.waiting.iter().position(|call| call.question.call_id == call_id) else {
            return Err(format!("no call `{call_id}` waits for an answer: it is unknown, or has had one"));
        };
        let call = &self.waiting[place];
        let resolution = reply.resolution().ok_or("give `allow` or `resolution`, and not both")?;
        if !call.question.asks.takes(&resolution) {
            return Err(format!("the call `{call_id}` waits for another kind of answer"));
        }
        check_room(&self.answers, &resolution)
            .map(|()| (place, Given { call_id, digest: call.digest.clone(), resolution }))
    }

    pub(crate) fn answer(&mut self, reply: &Reply, now: u64) -> Result<(), String> {
        // No timer runs beside an activity.
        self.deny_overdue(now);
        let (place, given) = self.check(reply)?;
        self.waiting.remove(place);
        self.answers.push(given);
        Ok(())
    }

    pub(crate) fn check_steer(&self, text: &str) -> Result<(), String> {
        check_room(&self.steered, &text)
    }

    pub(crate) fn steer(&mut self, text: String) -> Result<(), String> {
        self.check_steer(&text)?;
        self.steered.push((self.steered_count, text));
        self.steered_count += 1;
        Ok(())
    }

    pub(crate) fn steered(&self) -> Steered {
        self.steered.clone()
    }

    pub(crate) fn forget_steered_below(&mut self, number: u64) {
        self.steered.retain(|(own, _)| *own >= number);
    }

    pub(crate) fn can_move(&self) -> bool {
        self.waiting.is_empty() || !self.answers.is_empty()
    }

    pub(crate) fn next_stretch(&mut self) -> Stretch {
        let (turn, steered) = (self.turn.clone(), self.steered());
        Stretch {
            turn,
            request: self.request.take(),
            copy: self.copy.clone(),
            answers: std::mem::take(&mut self.answers),
            steered,
        }
    }

    /// A question that was listed before keeps its deadline, and one that was answered meanwhile stays so.
    pub(crate) fn wait_for(&mut self, mut calls: Vec<WaitingCall>, now: u64) {
        calls.retain(|call| self.answers.iter().all(|given| given.digest != call.digest));
        for call in &mut calls {
            let known = self.waiting.iter().find(|known| known.digest == call.digest);
            let fresh = self.question_timeout_seconds.map(|timeout| now.saturating_add(timeout));
            call.deadline = known.map_or(fresh, |known| known.deadline);
        }
        self.waiting = calls;
    }

    pub(crate) fn next_deadline(&self) -> Option<u64> {
        self.waiting.iter().filter_map(|call| call.deadline).min()
    }

    pub(crate) fn deny_overdue(&mut self, now: u64) {
        let overdue =
            self.waiting.extract_if(.., |call| call.deadline.is_some_and(|deadline| deadline <= now));
        self.answers.extend(overdue.map(|call| Given {
            call_id: call.question.call_id,
            digest: call.digest,
            resolution: Decision::Deny(UNANSWERED.into()).into(),
        }));
    }
}

fn check_room(waiting: &impl Serialize, more: &impl Serialize) -> Result<(), String> {
    match json_bytes(more).saturating_add(json_bytes(waiting)) {
        ..=MAX_BATCH_BYTES => Ok(()),
        bytes => Err(format!(
            "with what came since the turn last waited, it has {bytes} bytes, over the limit of {MAX_BATCH_BYTES}"
        )),
    }
}
