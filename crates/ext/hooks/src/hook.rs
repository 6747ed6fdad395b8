//! A configured command in the runtime's chain of hooks.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use toolyard_base::lock;
use toolyard_extension_api::{
    AfterCall, ApprovalRequest, BeforeCall, HookCall, Json, OnApproval, ToolError, ToolHook, ToolOutput,
    async_trait, cut_middle,
};

use crate::answer::Verdict;
use crate::config::Handler;
use crate::point::Point;
use crate::run::{Occasion, run};
use crate::settings::{HOOKS, Settings};
use crate::view::{Round, View};

const DISAGREEMENT: &str = "a hook wants to change the input that a later hook wrote";

#[derive(Clone)]
pub(crate) struct CommandHook {
    pub(crate) handler: Handler,
    pub(crate) settings: Arc<Settings>,
    /// Its place among the configured hooks.
    pub(crate) index: usize,
    pub(crate) round: Round,
}

/// What the hooks of one call have done so far.
#[derive(Default)]
struct CallProgress {
    last_rewriter: Option<usize>,
    context: Vec<String>,
}

/// By call id, in the turn's data.
#[derive(Default)]
struct ProgressByCall(Mutex<HashMap<String, CallProgress>>);

fn with_progress<T>(call: &HookCall, work: impl FnOnce(&mut HashMap<String, CallProgress>, &str) -> T) -> T {
    let by_call = call.invocation().turn().data().get_or_default::<ProgressByCall>();
    let mut by_call = lock(&by_call.0);
    work(&mut by_call, call.invocation().call_id())
}

impl CommandHook {
    fn views<'a>(&self, point: Point, call: &'a HookCall) -> Vec<View<'a>> {
        if self.handler.point != point || !call.invocation().step().enabled(HOOKS) {
            return Vec::new();
        }
        View::matching(call, &self.handler.matcher, self.round)
    }

    /// `own` is the field that only this event has.
    async fn ask(&self, view: &View<'_>, own: Option<(&'static str, Json)>) -> Result<Verdict, ToolError> {
        let (call, fields) = (view.call(), view.fields().into_iter().chain(own).collect());
        let answer = run(&self.handler, &self.settings, Occasion::Call(view), fields).await?;
        if let Some(context) = answer.context {
            let context = cut_middle(&context, call.invocation().output_limit()).into_owned();
            // A hook that runs twice for a call says the same thing twice.
            with_progress(call, |by_call, id| {
                let said = &mut by_call.entry(id.into()).or_default().context;
                if !said.contains(&context) {
                    call.add_context(context.as_str());
                    said.push(context);
                }
            });
        }
        Ok(answer.verdict)
    }

    async fn review(&self, views: Vec<View<'_>>, result: impl Fn() -> Json) -> Result<AfterCall, ToolError> {
        for view in views {
            let key = if self.handler.point == Point::Post { "tool_response" } else { "error" };
            match self.ask(&view, Some((key, result()))).await? {
                Verdict::Block(reason) => return Ok(AfterCall::Block(reason)),
                Verdict::Stop(reason) => return Ok(AfterCall::Replace(reason)),
                Verdict::Pass | Verdict::Allow(_) | Verdict::Rewrite(_) => {}
            }
        }
        Ok(AfterCall::Keep)
    }
}

#[async_trait]
impl ToolHook for CommandHook {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        if self.round == Round::Recheck
            && with_progress(call, |by_call, id| by_call.get(id)?.last_rewriter) <= Some(self.index)
        {
            return Ok(BeforeCall::Allow);
        }
        let mut decision = BeforeCall::Allow;
        for view in self.views(Point::Pre, call) {
            match self.ask(&view, None).await? {
                Verdict::Pass | Verdict::Allow(_) => {}
                Verdict::Block(reason) | Verdict::Stop(reason) => {
                    return Ok(BeforeCall::Block(view.blocked(&reason)));
                }
                // To take it would need yet another round, and to drop it could undo a guard's edit.
                Verdict::Rewrite(_) if self.round == Round::Recheck => {
                    return Ok(BeforeCall::Block(view.blocked(DISAGREEMENT)));
                }
                Verdict::Rewrite(input) => decision = BeforeCall::RewriteExact(view.rewrite(input)),
            }
        }
        if decision != BeforeCall::Allow {
            with_progress(call, |by_call, id| {
                by_call.entry(id.into()).or_default().last_rewriter = Some(self.index)
            });
        }
        Ok(decision)
    }

    async fn asking(&self, call: &HookCall, request: &ApprovalRequest<'_>) -> Result<OnApproval, ToolError> {
        let mut answer = OnApproval::Ask;
        for view in self.views(Point::Permission, call) {
            let reason = call.invocation().thread().secrets().mask(&request.reason).as_ref().into();
            match self.ask(&view.justified(request), Some(("reason", reason))).await? {
                Verdict::Block(reason) | Verdict::Stop(reason) => return Ok(OnApproval::Deny(reason)),
                Verdict::Allow(_) => answer = OnApproval::Allow,
                Verdict::Pass | Verdict::Rewrite(_) => {}
            }
        }
        Ok(answer)
    }

    async fn after(&self, call: &HookCall, output: &ToolOutput) -> Result<AfterCall, ToolError> {
        self.review(self.views(Point::Post, call), || output.exact_hook_view()).await
    }

    async fn failed(&self, call: &HookCall, message: &str) -> Result<AfterCall, ToolError> {
        self.review(self.views(Point::Failure, call), || message.into()).await
    }

    fn name(&self) -> &str {
        &self.handler.label
    }

    fn is_advisory(&self) -> bool {
        self.handler.advisory
    }

    /// Each run has its own.
    fn timeout(&self) -> Option<Duration> {
        None
    }
}
