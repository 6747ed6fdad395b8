use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use toolyard_base::lock;
use toolyard_extension_api::{ArgumentDelta, CancellationToken, HistoryEntry, ResponseItem, ToolChoice};
use toolyard_thread::{CUT_OFF, Call, Proposal};

use super::ids::UsedIds;
use super::intake::{Request, reading};
use super::previews::Previews;
use crate::router::ToolRouter;

/// Reads the items of one response.
pub(super) struct Proposals {
    pub(super) router: ToolRouter,
    pub(super) choice: ToolChoice,
    ids: OnceLock<UsedIds>,
    /// Locked only so that a driver can share a reference across an `await`.
    previews: Mutex<Previews>,
    /// What was read of each call, so that its start need not read it again.
    read: HashMap<String, Request>,
}

impl Proposals {
    pub(super) fn new(router: ToolRouter, choice: ToolChoice) -> Self {
        Self { router, choice, ids: OnceLock::new(), previews: Mutex::default(), read: HashMap::new() }
    }

    pub(super) fn argument_delta(&mut self, delta: &ArgumentDelta) {
        lock(&self.previews).push(
            &self.router,
            self.ids.get_or_init(|| UsedIds::of(self.router.step())),
            delta,
        );
    }

    pub(super) fn propose(&mut self, mut item: ResponseItem) -> Proposal {
        let request = Request::of_item(&self.router, &mut item);
        self.propose_read(item, request)
    }

    /// The same, for a caller that can wait while a long call is read.
    pub(super) async fn propose_aside(&mut self, mut item: ResponseItem) -> Proposal {
        let router = self.router.clone();
        let planned = item.tool_name().and_then(|name| self.router.plan().get(&name));
        let bytes = item.call_input().map_or(0, |input| input.len());
        let (request, item) =
            reading(planned, bytes, move || (Request::of_item(&router, &mut item), item)).await;
        self.propose_read(item, request)
    }

    fn propose_read(&mut self, mut item: ResponseItem, request: Option<Request>) -> Proposal {
        let (step, mut verdict) = (self.router.step(), (None, false));
        if let Some(mut request) = request {
            request.hold_to(&self.router, &self.choice);
            let given = item.call_id().unwrap_or_default();
            let previewed = lock(&self.previews).finish(step.turn(), given);
            let call_id =
                previewed.unwrap_or_else(|| self.ids.get_or_init(|| UsedIds::of(step)).claim(given));
            item.set_call_id(&*call_id);
            verdict = (request.refusal.clone(), request.doubtful);
            self.read.insert(call_id.to_string(), request);
        }
        let mut proposal = Proposal::of(HistoryEntry::new(item));
        proposal.entry.provider = Some(step.settings().provider.id.clone());
        (proposal.refusal, proposal.doubtful) = verdict;
        proposal
    }

    pub(super) fn request(&mut self, call: Call, cancel: &CancellationToken) -> Request {
        let read = self.read.remove(&call.id);
        let mut request =
            read.unwrap_or_else(|| Request::of_kind(&self.router, call.tool, call.kind, call.input));
        // After a cancel, a call that it cut off reads as aborted, like its siblings.
        let refusal = call.refusal.filter(|refusal| !(refusal == CUT_OFF && cancel.is_cancelled()));
        request.refusal = refusal.or(request.refusal);
        request
    }
}
