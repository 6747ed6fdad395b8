//! One request, and a response that may be broken, filtered, cut off or empty.

use serde_json::json;
use toolyard_protocol::{Cost, ResponseItem, StopReason, TokenUsage};
use toolyard_thread::{Flaw, FlawKind, Proposal, Record, Response};

use super::calls::{Calls, plan};
use super::trace::Event;
use super::world::{Upset, World};
use crate::support::{responded, said};

pub(super) fn request(world: &mut World, calls: &mut Calls) -> Result<(), Upset> {
    world.witness(Event::Read(world.state().history()));
    world.commit(Record::Requested { overhead: 20 });
    let mut reply = Reply::default();
    match reply.stream(world, calls) {
        Err(Upset::Cancel) => {
            let refused = reply.doubtful.map(Event::Refused);
            world.commit_as(responded(StopReason::Interrupted), refused);
            return Err(Upset::Cancel);
        }
        streamed => streamed?,
    }
    let stop = reply.end(world);
    calls.finish(world)?;
    if stop == StopReason::Interrupted && world.one_in(3) { Err(Upset::Failure) } else { Ok(()) }
}

#[derive(Default)]
struct Reply {
    calls: Vec<usize>,
    has_text: bool,
    /// The last item, if it is a call whose input may have been cut off.
    doubtful: Option<usize>,
}

impl Reply {
    fn stream(&mut self, world: &mut World, calls: &mut Calls) -> Result<(), Upset> {
        let items = match world.rng.u8(..3) {
            _ if world.is_calm => 1,
            0 => world.rng.u8(..2),
            _ => world.rng.u8(1..6),
        };
        for _ in 0..items {
            self.doubtful = None;
            if world.one_in(8) {
                let item = json!({"type": "reasoning", "summary": [], "encrypted_content": "opaque"});
                world.commit(Record::Item(Proposal::of(
                    serde_json::from_value::<ResponseItem>(item).unwrap(),
                )));
            } else if items == 1 || world.one_in(6) {
                self.has_text = true;
                world.commit(said("Words."));
            } else {
                self.call(world);
            }
            calls.start_ready(world);
            while world.rng.bool() && calls.tick(world) {}
            world.meanwhile()?;
        }
        Ok(())
    }

    fn call(&mut self, world: &mut World) {
        let fresh = format!("c{}", world.calls.len());
        let given = [&*fresh, &*fresh, "same", ""][world.rng.usize(..4)];
        let id = world.state().call_ids().clone().claim(given);
        let call = plan(world, id.clone(), None);
        let mut proposal =
            Proposal::of(ResponseItem::function_call(id, "pay", format!("{{\"call\":{call}}}")));
        proposal.refusal = world.one_in(15).then(|| "no such tool".into());
        proposal.doubtful = world.one_in(6);
        self.doubtful = proposal.doubtful.then_some(call);
        self.calls.push(call);
        let refused = proposal.refusal.as_ref().map(|_| Event::Refused(call));
        world.commit_as(Record::Item(proposal), refused);
    }

    fn end(self, world: &mut World) -> StopReason {
        let stop = match world.rng.u8(..14) {
            _ if world.is_calm => StopReason::Finished,
            0 | 1 => StopReason::Interrupted,
            2 => StopReason::TokenLimit,
            3 => StopReason::ContentFilter,
            _ => StopReason::Finished,
        };
        let mut response = Response::new(stop);
        let flaw = |kind| Some(Flaw { kind, fault: "it is flawed".into(), ask: "Again.".into() });
        if stop == StopReason::Interrupted {
            world.commit(Record::Withdrawn);
        } else if stop != StopReason::ContentFilter && self.calls.is_empty() {
            response.flaw = match world.rng.u8(..6) {
                _ if !self.has_text => flaw(FlawKind::Empty),
                0 if !world.is_calm => flaw(FlawKind::LostCall),
                1 if !world.is_calm => flaw(FlawKind::Misfit),
                _ => None,
            };
        }
        if stop != StopReason::Interrupted && !world.one_in(3) {
            let mut usage = TokenUsage::new(world.rng.u64(50..500), 10);
            usage.cost = Cost::from_dollars(world.rng.f64() / 10.0);
            response.usage = Some(usage);
        }
        let refused = match stop {
            StopReason::Finished => Vec::new(),
            StopReason::ContentFilter => self.calls,
            _ => self.doubtful.into_iter().collect(),
        };
        world.commit_as(Record::Responded(response), refused.into_iter().map(Event::Refused));
        stop
    }
}
