//! Sets a call on its way, whoever makes it, and serves its handler.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};

use futures::future::BoxFuture;
use tokio::runtime::Handle;
use toolyard_base::lock;
use toolyard_extension_api::{
    Action, CallServices, CallSource, CancellationToken, FunctionCallError, NestedCall, NestedFuture,
    NestedOutput, PlannedTool, Resolution, ToolInvocation, ToolName, ToolPayload, Verdict,
};
use toolyard_thread::{Asked, digest};

use super::approval::Clearance;
use super::context::CallContext;
use super::ending::Ending;
use super::hooks::Hooks;
use super::intake::Request;
use super::judge::Deed;
use super::lifecycle::Lifecycle;
use super::log::CallLog;
use super::pipeline::{Finished, Pipeline, claims_of};
use super::queue::Queue;
use super::timer::Timer;
use super::turn_calls::TurnCalls;
use crate::router::ToolRouter;

/// Who makes a call, and what is on record about it.
pub(super) struct Origin<'a> {
    pub(super) call_id: Arc<str>,
    pub(super) log: Option<Arc<dyn CallLog>>,
    pub(super) is_hooked: bool,
    pub(super) asked: Vec<Asked>,
    caller: Option<(&'a Services, CallSource)>,
}

impl Origin<'_> {
    pub(super) fn direct(call_id: Arc<str>, log: Option<Arc<dyn CallLog>>) -> Self {
        Self { call_id, log, is_hooked: false, asked: Vec::new(), caller: None }
    }
}

/// A call that has its place in the queue.
pub(super) struct Launched {
    pub(super) call: ToolInvocation,
    pub(super) context: Arc<CallContext>,
}

/// Queues a call now. The future runs it, and should be spawned. It gives `None` if the call is put aside.
pub(super) fn launch(
    router: &ToolRouter,
    cancel: &CancellationToken,
    origin: Origin<'_>,
    request: Request,
) -> (Launched, BoxFuture<'static, Option<Finished>>) {
    let (installed, registered) = (router.installed(), router.registry().get(&request.tool));
    let (call, context, clearance) = invoke(router, cancel, &origin, request.tool, request.payload);
    let caller = origin.caller.map(|(caller, _)| caller);
    let ticket = match (registered, request.refusal) {
        (Some(tool), None) => {
            // Claims that follow from the input are open for as long as a hook may rewrite it.
            let (claims, is_by_input) = claims_of(tool, &call);
            let is_open = is_by_input && !origin.is_hooked && !installed.hooks.is_empty();
            let ticket = context
                .queue
                .join(caller.and_then(|caller| caller.context.place.get()), (!is_open).then_some(claims));
            context.place.get_or_init(|| ticket.place.clone());
            Ok(ticket)
        }
        (_, refusal) => Err(refusal.unwrap_or_default()),
    };
    let parent = caller.and_then(|caller| lock(&caller.context.as_parent).clone());
    let running = Lifecycle::new(Arc::clone(&context), call.clone(), parent).traced(|lifecycle| {
        let pipeline = Pipeline {
            context: Arc::clone(&context),
            clearance,
            call: call.clone(),
            lifecycle,
            outer: cancel.clone(),
            is_hooked: origin.is_hooked,
            asked: origin.asked,
        };
        // It is large, and each wrapper on its way to a task would copy it.
        Box::pin(pipeline.run(ticket))
    });
    (Launched { call, context }, running)
}

/// Makes a call that has no place in the queue yet.
pub(super) fn invoke(
    router: &ToolRouter,
    cancel: &CancellationToken,
    origin: &Origin<'_>,
    tool: ToolName,
    payload: ToolPayload,
) -> (ToolInvocation, Arc<CallContext>, Arc<Clearance>) {
    let (step, installed) = (router.step(), router.installed());
    let (caller, source) =
        origin.caller.clone().map_or((None, CallSource::Direct), |(caller, source)| (Some(caller), source));
    let context = Arc::new(CallContext {
        router: router.clone(),
        log: origin.log.clone(),
        queue: Queue::of(step.thread(), installed.limits.max_calls_in_flight),
        place: OnceLock::new(),
        timer: Timer::under(caller.map(|caller| Arc::clone(&caller.context.timer))),
        depth: caller.map_or(0, |caller| caller.context.depth + 1),
        aside: CancellationToken::new(),
        as_parent: Mutex::default(),
    });
    let key = match caller {
        // By what it asks, so that a caller which runs again gives the same call the same key.
        Some(caller) => {
            let asked = digest([tool.to_string().as_bytes(), payload.text().as_bytes()]);
            let count =
                *lock(&caller.calls).entry(asked.clone()).and_modify(|count| *count += 1).or_insert(1);
            format!("{}/{asked}-{count}", caller.key)
        }
        None => format!("{}/{}/{}", step.thread().id(), step.turn().id(), origin.call_id),
    };
    let clearance = Arc::<Clearance>::default();
    let services = Services {
        context: Arc::clone(&context),
        clearance: Arc::clone(&clearance),
        runtime: Handle::current(),
        key,
        calls: Mutex::default(),
    };
    let registered = router.registry().get(&tool);
    let limit = registered.map(|tool| tool.planned).and_then(PlannedTool::output_limit);
    let call = ToolInvocation::new(
        step.clone(),
        Arc::clone(&origin.call_id),
        tool,
        source,
        payload,
        cancel.child_token(),
        limit.unwrap_or(step.model().truncation_policy),
        Arc::new(services),
    );
    (call, context, clearance)
}

struct Services {
    context: Arc<CallContext>,
    clearance: Arc<Clearance>,
    /// Kept so that a thread of a tool's own, such as a script engine's, can make calls.
    runtime: Handle,
    key: String,
    /// How often this run of its handler has made each call.
    calls: Mutex<HashMap<String, u64>>,
}

impl CallServices for Services {
    fn add_context(&self, call: &ToolInvocation, text: String) {
        TurnCalls::of(call.turn()).add_context(call.thread().secrets().mask(&text).into_owned());
    }

    fn submit(&self, parent: &ToolInvocation, call: NestedCall) -> NestedFuture {
        let _runtime = self.runtime.enter();
        let router = &self.context.router;
        let mut request = Request::nested(router, call.tool, call.input);
        let limit = router.installed().limits.max_nesting;
        if self.context.depth >= limit {
            request.refusal =
                Some(format!("Tool call not run: tools may call tools only {limit} levels deep."));
        }
        let turn = TurnCalls::of(parent.turn());
        let number = turn.nested_count.fetch_add(1, Ordering::Relaxed) + 1;
        let origin = Origin {
            caller: Some((self, CallSource::nested(parent.call_id(), call.cell_id))),
            ..Origin::direct(format!("{}/{number}", parent.call_id()).into(), self.context.log.clone())
        };
        let cancel = parent.cancellation().child_token();
        let (_, running) = launch(router, &cancel, origin, request);
        // The claims go when the call ends, though its caller may not look for a while.
        let task = turn.spawn(async { running.await.map(|finished| finished.ending) });
        let on_drop = cancel.drop_guard();
        Box::pin(async move {
            let ending = task.await.ok().flatten().unwrap_or_else(Ending::lost);
            on_drop.disarm();
            if ending.has_value {
                Ok(NestedOutput::new(ending.output.exact_value(), ending.output.is_success()))
            } else {
                Err(FunctionCallError::RespondToModel(ending.output.model_text()))
            }
        })
    }

    fn pause(&self, rests: bool) -> Box<dyn Send + Sync> {
        Box::new((self.context.timer.pause(), rests.then(|| self.context.rest())))
    }

    fn clear<'a>(
        &'a self,
        call: &'a ToolInvocation,
        action: Action<'a>,
        environment_id: Option<&'a str>,
        verdict: Option<Verdict>,
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(self.clearance.later(&self.context, call, Deed { action, environment_id }, verdict))
    }

    fn respell<'a>(
        &'a self,
        call: &'a ToolInvocation,
        written: &'a str,
        meant: &'a str,
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            let verdict = Hooks::of(&self.context.router, call).before_respelt(call, written, meant).await;
            verdict.map_err(|blocked| blocked.output.model_text())
        })
    }

    fn begin_run(&self) {
        lock(&self.calls).clear();
    }

    fn answer(&self) -> Option<Resolution> {
        self.clearance.resolution()
    }

    fn idempotency_key(&self) -> &str {
        &self.key
    }
}
