//! What a host does with a thread: it starts and stops turns, answers, restarts, forks and goes on.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use futures::StreamExt;
use toolyard::threads::ThreadStatus;
use toolyard::{
    Agent, Answer, Decision, History, LogError, ModelErrorKind, Thread, ThreadOptions, TurnError,
};

use super::disk::Disk;
use super::ledger::Ledger;
use super::model::{ANSWER, input_of, turn_of};
use super::script::{Conversation, Network, Tag, Turn};
use super::tally::{Breach, Fault};

const POLL: Duration = Duration::from_millis(2);

pub(super) struct Player<'a> {
    pub(super) agent: &'a Agent,
    pub(super) options: &'a (dyn Fn() -> ThreadOptions + Sync),
    pub(super) disk: &'a Disk,
    pub(super) setting: &'a Conversation,
    pub(super) ledger: &'a Ledger,
    pub(super) rng: Rng,
    /// The id and the plan of a turn, for each time that one has started or gone on.
    pub(super) stretches: Vec<(String, &'a Turn)>,
}

impl<'a> Player<'a> {
    /// Plays a turn, and all that follows from it. `None` if the thread is lost, which is in the ledger.
    pub(super) async fn play(&mut self, mut thread: Thread, plan: &'a Turn) -> Result<Option<Thread>> {
        if let Some(writes) = plan.power_cut {
            self.settle().await;
            self.disk.fail_after(thread.id(), writes);
        }
        let mut turn = thread.start(input_of(plan.number));
        loop {
            let is_over = self.follow(turn, plan).await;
            if plan.power_cut.is_some() {
                self.settle().await;
            }
            let has_crashed = self.disk.has_failed(thread.id());
            let restarts = has_crashed || (self.setting.logged && (!self.is_settled() || self.one_in(4)));
            if restarts {
                let Some(resumed) = self.restart(thread, plan).await? else { return Ok(None) };
                thread = resumed;
            }
            self.disk.restore(thread.id(), &mut self.rng)?;
            let gives_up = if thread.questions().is_empty() { !self.one_in(3) } else { self.one_in(6) };
            if !has_crashed && (is_over || gives_up) {
                break;
            }
            self.settle().await;
            // Its input is not on record if it was cancelled in the queue, or lost with the power.
            if turn_of(&thread.history()) != Some(plan.number) {
                break;
            }
            self.answer(&thread, restarts).await;
            self.ledger.fault(if has_crashed { Fault::GoOnAfterCut } else { Fault::GoOn });
            turn = thread.go_on();
        }
        if !thread.questions().is_empty() {
            self.ledger.fault(Fault::Overtaken);
        }
        if self.setting.logged && self.one_in(8) { self.fork(thread).await } else { Ok(Some(thread)) }
    }

    /// Waits until the last event of every turn has been heard.
    pub(super) async fn settle(&self) {
        self.ledger.book().awaiting.1 = "a turn's last event";
        while !self.is_settled() {
            tokio::time::sleep(POLL).await;
        }
    }

    /// Lets go of the thread in one of three ways, and resumes it at once.
    pub(super) async fn restart(&mut self, thread: Thread, plan: &Turn) -> Result<Option<Thread>> {
        // A thread that has yet to write has no log to resume.
        if self.stretches.len() == 1 {
            self.settle().await;
        }
        self.ledger.book().awaiting.1 = "the log to be free";
        let id = thread.id().to_owned();
        let mut before = self.is_settled().then(|| (thread.history(), thread.questions()));
        if self.disk.has_failed(&id) {
            _ = thread.close().await;
            self.disk.restore(&id, &mut self.rng)?;
            self.ledger.fault(Fault::PowerCut);
            self.ledger.book().cut_short(plan.number);
            before = None;
        } else {
            self.disk.restore(&id, &mut self.rng)?;
            if self.one_in(3) {
                thread.close().await?;
                self.ledger.fault(Fault::Close);
            } else {
                drop(thread);
                self.ledger.fault(if before.is_some() { Fault::Resume } else { Fault::ResumeAtOnce });
            }
        }
        let Some(thread) = self.resume(&id).await else { return Ok(None) };
        if let Some((history, questions)) = before {
            self.compare(&history, &thread.history());
            if questions != thread.questions() {
                self.differs(format!("{questions:?} came back as {:?}", thread.questions()));
            }
        }
        Ok(Some(thread))
    }

    /// Whether it has its answer. A dropped turn is not waited for, so whatever comes next is on its heels.
    async fn follow(&mut self, mut turn: toolyard::Turn, plan: &'a Turn) -> bool {
        self.ledger.book().awaiting = (plan.number, "the turn's end");
        self.stretches.push((turn.id().to_owned(), plan));
        if let Some(stop) = plan.stop {
            _ = tokio::time::timeout(stop.wait, turn.by_ref().take(stop.events).count()).await;
            if stop.by_drop {
                return false;
            }
            turn.cancel();
        }
        let result = turn.finish().await;
        if !is_explained(&result, plan, self.setting) {
            let detail = format!("the turn ended with {result:?}");
            self.ledger.book().breach(Breach::WrongOutcome, plan.number, detail);
        }
        if matches!(result, Err(TurnError::Waiting(_))) {
            self.ledger.fault(Fault::Wait);
        }
        result.is_ok()
    }

    /// Answers some of the questions, each of them twice.
    async fn answer(&mut self, thread: &Thread, has_restarted: bool) {
        for question in thread.questions() {
            let Some(tag) = Tag::find(&question.input).filter(|_| !self.one_in(5)) else { continue };
            let allows = !self.one_in(3);
            let decision = |allows| if allows { Decision::Allow } else { Decision::Deny("No.".into()) };
            self.ledger.book().verdicts.insert(tag, allows);
            let first = thread.answer(&question.call_id, decision(allows)).await;
            let second = thread.answer(&question.call_id, decision(!allows)).await;
            if first.is_err() || second.is_ok() {
                let detail = format!("two answers for {tag} gave {first:?} and {second:?}");
                self.ledger.book().breach(Breach::WrongOutcome, tag.turn, detail);
            }
            self.ledger.fault(if allows { Fault::Approval } else { Fault::Denial });
            if has_restarted {
                self.ledger.fault(Fault::AnswerAfterRestart);
            }
        }
    }

    /// Goes on in a copy, which lacks the last turn unless that is finished.
    async fn fork(&mut self, thread: Thread) -> Result<Option<Thread>> {
        self.settle().await;
        let id = match self.agent.threads()?.fork(thread.id(), None).await {
            Err(LogError::TooFewTurns { .. }) => return Ok(Some(thread)),
            id => id?,
        };
        let Some(copy) = self.resume(&id).await else { return Ok(None) };
        let (mut original, copied) = (thread.history(), copy.history());
        if !matches!(thread.summary().status, ThreadStatus::Completed | ThreadStatus::Cancelled) {
            turn_of(&original).into_iter().for_each(|turn| self.ledger.book().cut_short(turn));
            self.ledger.book().left_out.extend(turn_of(&original));
            original = original.iter().take(copied.len()).cloned().collect();
        }
        self.compare(&original, &copied);
        self.ledger.fault(Fault::Fork);
        std::fs::remove_file(self.disk.log_of(thread.id()))?;
        Ok(Some(copy))
    }

    async fn resume(&self, id: &str) -> Option<Thread> {
        (self.options)().resume(id).await.map_err(|error| self.differs(error.to_string())).ok()
    }

    fn compare(&self, before: &History, after: &History) {
        if before != after {
            let same = before.iter().zip(after.iter()).take_while(|(old, new)| old == new).count();
            self.differs(format!(
                "item {same} was {:?}, and came back as {:?}",
                before.get(same),
                after.get(same)
            ));
        }
    }

    fn differs(&self, how: String) {
        self.ledger.book().breach_in_any_turn(Breach::LogDiffers, how);
    }

    fn is_settled(&self) -> bool {
        self.ledger.book().turn_ends.values().map(Vec::len).sum::<usize>() >= self.stretches.len()
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }
}

/// Only these faults may cost a turn its answer.
fn is_explained(result: &Result<Answer, TurnError>, plan: &Turn, setting: &Conversation) -> bool {
    match result {
        Ok(answer) => answer.text == ANSWER,
        Err(TurnError::Cancelled) => plan.stop.is_some(),
        Err(TurnError::Waiting(questions)) => setting.waits && !questions.is_empty(),
        Err(TurnError::Log(_)) => plan.power_cut.is_some(),
        Err(TurnError::Fatal(_)) => plan.may_be_fatal,
        Err(TurnError::Internal(_)) => plan.may_panic,
        // A busy machine can use up the retries of a client that has so little patience.
        Err(TurnError::Model(error)) => {
            setting.network == Network::Stalls
                && matches!(error.kind(), ModelErrorKind::BrokenStream | ModelErrorKind::Unreachable)
        }
        Err(_) => false,
    }
}
