//! The dispatcher: one call moves at a time, in any order that the claim table allows.

use toolyard_protocol::{Asks, Claims, OpenQuestion};
use toolyard_thread::{Admission, Call, ClaimTable, Place, Record};

use super::trace::{Event, Plan};
use super::world::{Upset, World};
use crate::support::{approval, output};

const MOST_MOVES: u32 = 500;

pub(super) struct Calls {
    table: ClaimTable,
    tasks: Vec<Task>,
    cursor: usize,
}

struct Task {
    call: usize,
    place: Place,
    stage: Stage,
    /// What the state says of a direct call.
    recorded: Option<Call>,
    has_claims: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Queued,
    Admitted,
    Resting,
    Running,
}

/// Makes up a call, and gives its number.
pub(super) fn plan(world: &mut World, id: String, caller: Option<usize>) -> usize {
    let rng = &mut world.rng;
    let key = ["a", "b"][rng.usize(..2)];
    let claims = match rng.u8(..9) {
        0 => Claims::nothing(),
        1 => Claims::after_writes(),
        2 => Claims::writes_everything(),
        3 => Claims::reads_everything(),
        4 | 5 => Claims::nothing().reads(key),
        _ => Claims::nothing().writes(key),
    };
    let asks = match rng.u8(..10) {
        0..3 if caller.is_none() => vec![approval()],
        3 if caller.is_none() => vec![approval(), Asks::Result],
        _ => Vec::new(),
    };
    let (is_read_only, settles_late) = (rng.u8(..5) == 0, rng.u8(..4) == 0);
    let is_safe_to_repeat = is_read_only || rng.u8(..4) == 0;
    world.calls.push(Plan { id, caller, claims, settles_late, asks, is_safe_to_repeat, is_read_only });
    world.calls.len() - 1
}

impl Calls {
    pub(super) fn new(world: &mut World) -> Self {
        Self { table: ClaimTable::new([1, 2, 8, 8][world.rng.usize(..4)]), tasks: Vec::new(), cursor: 0 }
    }

    pub(super) fn start_ready(&mut self, world: &mut World) {
        for recorded in world.state().ready_calls(&mut self.cursor) {
            let call = world.call_of(&recorded.id).unwrap();
            match &recorded.refusal {
                Some(refusal) => record_output(world, call, refusal.clone()),
                None => self.join(world, call, None, Some(recorded)),
            }
        }
    }

    /// Goes on until each call has ended or waits for an answer.
    pub(super) fn finish(&mut self, world: &mut World) -> Result<(), Upset> {
        self.start_ready(world);
        let mut moves = 0..MOST_MOVES;
        while self.tick(world) {
            moves.next().ok_or_else(|| Upset::Stall("its calls go round in circles".into()))?;
            world.meanwhile()?;
        }
        let waits = self.tasks.iter().any(|task| task.stage == Stage::Resting);
        let has_cause_to_stop = self.tasks.is_empty() || (waits && self.table.is_at_rest());
        if !has_cause_to_stop {
            return Err(Upset::Stall("calls wait for each other".into()));
        }
        self.vanish(world);
        if world.state().has_open_calls() {
            world.commit(Record::Halted);
        }
        Ok(())
    }

    /// Moves one call, if any can move.
    pub(super) fn tick(&mut self, world: &mut World) -> bool {
        let can_move = |task: &Task| match task.stage {
            Stage::Queued => false,
            Stage::Admitted => true,
            Stage::Resting => {
                let (state, id) = (world.state(), &world.calls[task.call].id);
                state.may_start(id) || state.resolution(id).is_some()
            }
            Stage::Running => {
                !self.tasks.iter().any(|other| world.calls[other.call].caller == Some(task.call))
            }
        };
        let movable: Vec<_> = (0..self.tasks.len()).filter(|index| can_move(&self.tasks[*index])).collect();
        let Some(index) = world.rng.choice(movable) else { return false };
        let task = &mut self.tasks[index];
        match task.stage {
            Stage::Running => self.work(world, index),
            Stage::Resting => {
                task.stage = Stage::Queued;
                self.table.step_up(&task.place);
            }
            _ if task.has_claims => self.prepare(world, index),
            _ => {
                (task.stage, task.has_claims) = (Stage::Queued, true);
                self.table.settle(&task.place, world.calls[task.call].claims.clone());
            }
        }
        self.admit(world);
        true
    }

    pub(super) fn abort(&mut self, world: &mut World) {
        while let Some(last) = self.tasks.len().checked_sub(1) {
            self.end(world, last, "aborted");
        }
    }

    /// The calls are gone without outputs: they were put aside, or their process died.
    pub(super) fn vanish(&mut self, world: &mut World) {
        self.tasks.drain(..).for_each(|task| world.witness(Event::Left(task.call)));
    }

    fn join(&mut self, world: &mut World, call: usize, caller: Option<Place>, recorded: Option<Call>) {
        let plan = &world.calls[call];
        let has_claims = !plan.settles_late;
        let place = self.table.join(caller.as_ref(), has_claims.then(|| plan.claims.clone()));
        self.tasks.push(Task { call, place, stage: Stage::Queued, recorded, has_claims });
        world.witness(Event::Queued(call));
        self.admit(world);
    }

    fn admit(&mut self, world: &mut World) {
        while let Some(admission) = self.table.poll() {
            let (Admission::Go(place) | Admission::Fail(place)) = &admission;
            let index = self.tasks.iter().position(|task| task.place == *place).unwrap();
            match admission {
                Admission::Go(_) => self.tasks[index].stage = Stage::Admitted,
                Admission::Fail(_) => self.end(world, index, "stuck"),
            }
        }
    }

    /// Starts the call as soon as the state lets it, so that a state which is too lenient shows.
    fn prepare(&mut self, world: &mut World, index: usize) {
        let task = &mut self.tasks[index];
        let (call, plan) = (task.call, world.calls[task.call].clone());
        let Some(recorded) = &mut task.recorded else {
            if world.state().refuses_call(false).is_some() {
                return self.end(world, index, "over budget");
            }
            world.commit(Record::NestedStarted { call_id: plan.id, tool: "pay".into() });
            task.stage = Stage::Running;
            return world.witness(Event::Ran { call, input: String::new() });
        };
        if !std::mem::replace(&mut recorded.is_hooked, true) {
            recorded.input = format!("{{\"hooked\":{}}}", world.rng.u32(..));
        }
        let input = recorded.input.clone();
        let asked = world.state().ready_calls(&mut 0).into_iter().find(|call| call.id == plan.id);
        if !world.state().may_start(&plan.id) {
            if !world.state().questions().iter().any(|question| question.call_id == plan.id) {
                return self.end(world, index, "refused");
            }
            task.stage = Stage::Resting;
            self.table.stand_back(&task.place);
        } else if let Some(asks) = plan.asks.get(asked.map_or(0, |call| call.asked.len())) {
            let question = OpenQuestion::new(&plan.id, "pay", &input, asks.clone());
            let event = Event::Asked { call, asks: asks.clone(), input };
            world.commit_as(Record::Asked { question, masked: false }, [event]);
        } else {
            world.commit(Record::Started { call_id: plan.id, safe_to_repeat: plan.is_safe_to_repeat });
            if !plan.is_read_only {
                world.log.sync();
            }
            task.stage = Stage::Running;
            world.witness(Event::Ran { call, input });
        }
    }

    fn work(&mut self, world: &mut World, index: usize) {
        let Task { call, ref place, .. } = self.tasks[index];
        let place = place.clone();
        if place.depth() < 2 && world.one_in(4) {
            for _ in 0..world.rng.u8(1..=2) {
                let nested = plan(world, format!("nested-{}", world.calls.len()), Some(call));
                self.join(world, nested, Some(place.clone()), None);
            }
        } else if world.one_in(12) {
            let record = [Record::NewWindowWanted, Record::Context { text: "a hook's word".into() }];
            let record = record[world.rng.usize(..2)].clone();
            world.commit(record);
        } else {
            self.end(world, index, "done");
        }
    }

    fn end(&mut self, world: &mut World, index: usize, how: &str) {
        let task = self.tasks.remove(index);
        if task.recorded.is_some() {
            record_output(world, task.call, format!("call {} {how}", task.call));
        }
        self.table.leave(&task.place);
        world.witness(Event::Left(task.call));
    }
}

fn record_output(world: &mut World, call: usize, text: String) {
    let mut record = output(&world.calls[call].id, &text);
    if let Record::Output { failure, .. } = &mut record {
        *failure = world.one_in(3).then(|| "alike".into());
    }
    world.commit_as(record, [Event::Output(call, text)]);
    // A handler that was given up on may still report.
    if world.one_in(15) {
        world.commit(output(&world.calls[call].id, "late"));
    }
}
