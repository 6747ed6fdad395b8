//! A stand-in for the host's call, through which the served environment's questions reach the host.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use tokio::sync::oneshot;
use toolyard_base::lock;
use toolyard_extension_api::telemetry::TraceParent;
use toolyard_extension_api::{
    Action, CallServices, CallSource, CancellationToken, Capabilities, CollaborationMode, Effect,
    Environment, EnvironmentError, ExtensionData, FunctionCallError, Grants, History, ModelInfo, NestedCall,
    NestedFuture, Process, ProviderInfo, Resolution, StepSettings, ThreadBuilder, ToolInvocation,
    ToolPayload, ToolShapes, TruncationPolicy, Verdict,
};

use crate::allowance::Gate;
use crate::link::{Receiver, Sender};
use crate::wire::{Caller, Order, Report, Ruling, WirePath, paths};

const UNANSWERED: &str = "it needs approval, and the host's answer did not come";
const NAME: &str = "remote";

/// What approval at the host can do here.
#[derive(Clone, Copy)]
pub(super) struct Asking {
    pub(super) never_asks: bool,
    pub(super) takes_grants: bool,
    pub(super) commands: Gate,
    pub(super) file_changes: Gate,
}

pub(super) struct Relay {
    pub(super) effect: Effect,
    environment: Arc<dyn Environment>,
    asking: Asking,
    /// The call is in plan mode, which the environment does not know.
    breaks_plan_mode: bool,
    sender: Sender,
    cancellation: CancellationToken,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Result<(), String>>>>,
    next_question: AtomicU64,
    key: String,
}

impl Relay {
    pub(super) fn start(
        environment: Arc<dyn Environment>,
        asking: Asking,
        sender: Sender,
        caller: Caller,
        effect: Effect,
    ) -> (Arc<Self>, ToolInvocation) {
        let Caller { thread_id, call_id, may_ask, mode, permissions, grants, traceparent } = caller;
        let key = format!("{thread_id}/{call_id}");
        let thread =
            ThreadBuilder::new(ExtensionData::default(), Capabilities::default()).id(thread_id).build();
        traceparent.into_iter().for_each(|parent| _ = thread.data().insert(TraceParent::remote(parent)));
        let info = environment.info();
        if asking.takes_grants {
            let access = Grants::permissions(&info.id, &permissions).ok();
            grants.into_iter().chain(access).for_each(|grant| Grants::add(thread.data(), grant));
        }
        let mut settings =
            StepSettings::new(ModelInfo::new(NAME), ProviderInfo::new(NAME, ToolShapes::Native));
        let breaks_plan_mode = mode == CollaborationMode::Plan && !info.enforces_plan_mode;
        settings.collaboration_mode = mode;
        settings.environments.push(info);

        let (cancellation, waiting, next_question) = Default::default();
        let relay = Arc::new(Self {
            effect,
            environment,
            asking,
            breaks_plan_mode,
            sender,
            cancellation,
            waiting,
            next_question,
            key,
        });
        let call = ToolInvocation::new(
            thread.turn().step(settings, History::default()),
            call_id.into(),
            NAME.into(),
            CallSource::Direct,
            ToolPayload::function("{}"),
            relay.cancellation.clone(),
            TruncationPolicy::Bytes(usize::MAX),
            Arc::clone(&relay) as _,
        );
        (relay, if may_ask { call } else { call.without_questions() })
    }

    /// Carries out the host's orders until its channel closes. That cancels the call, and refuses its questions.
    pub(super) async fn obey(&self, receiver: &mut Receiver, process: Option<&dyn Process>) {
        while let Ok(order) = receiver.json().await {
            match order {
                Order::Answer { question, answer } => {
                    if let Some(asker) = lock(&self.waiting).remove(&question) {
                        _ = asker.send(answer);
                    }
                }
                Order::Cancel => self.cancellation.cancel(),
                Order::Interrupt => process.into_iter().for_each(Process::interrupt),
                Order::Kill => process.into_iter().for_each(Process::kill),
            }
        }
        self.cancellation.cancel();
    }

    /// Asks about the effect by itself, since an environment need not ask about what it allows.
    pub(super) async fn pass_gate(&self) -> Result<(), EnvironmentError> {
        self.ask(self.effect.as_action(), None).await.map_err(EnvironmentError::Refused)
    }

    pub(super) fn ruling(&self, verdict: Verdict) -> Ruling {
        let of_gate = match self.effect {
            Effect::Command(_) => match self.asking.commands.verdict("commands") {
                denial @ Verdict::Deny(_) => denial,
                _ if self.breaks_plan_mode => Verdict::ask(
                    "the thread is in plan mode, and this machine cannot keep a command from changing things",
                ),
                verdict => verdict,
            },
            Effect::FileChanges(_) => self.asking.file_changes.verdict("changes to files"),
            _ => Verdict::Allow,
        };
        let verdict = match (of_gate, verdict) {
            (Verdict::Ask(own), Verdict::Ask(others)) => {
                Verdict::Ask(own.into_iter().chain(others).collect())
            }
            (Verdict::Allow, verdict) | (Verdict::Ask(_), verdict @ Verdict::Deny(_)) | (verdict, _) => {
                verdict
            }
        };
        Ruling::of(verdict, self.asking.never_asks)
    }

    pub(super) fn leads(&self) -> Vec<WirePath> {
        let paths = paths(self.effect.as_action()).into_iter();
        paths.map(|path| WirePath::of(self.environment.resolve(path))).collect()
    }

    async fn ask(&self, action: Action<'_>, verdict: Option<Verdict>) -> Result<(), String> {
        // The host shows its user the action that it sent, never the far side's account of it.
        if action != self.effect.as_action() {
            return Err("an environment on another machine can only ask about what its host has sent".into());
        }
        // The host's policies have judged it before it was sent.
        let ruling = match self.ruling(verdict.unwrap_or(Verdict::Allow)) {
            Ruling::Ask(doubts) if doubts.is_empty() => return Ok(()),
            Ruling::Deny(text) => return Err(text),
            ruling => ruling,
        };
        let (question, (asker, answer)) = (self.next_question.fetch_add(1, Relaxed), oneshot::channel());
        lock(&self.waiting).insert(question, asker);
        let asked = async {
            self.sender.json(&Report::Ask { question, ruling, leads: self.leads() }).await.ok()?;
            answer.await.ok()
        };
        self.cancellation.run_until_cancelled(asked).await.flatten().unwrap_or_else(|| Err(UNANSWERED.into()))
    }
}

impl CallServices for Relay {
    fn submit(&self, _parent: &ToolInvocation, _call: NestedCall) -> NestedFuture {
        Box::pin(async { Err(FunctionCallError::respond("an environment cannot call its host's tools")) })
    }

    /// The time-out is the host's, which stops it while it asks.
    fn pause(&self, _rests: bool) -> Box<dyn Send + Sync> {
        Box::new(())
    }

    fn clear<'a>(
        &'a self,
        _call: &'a ToolInvocation,
        action: Action<'a>,
        _environment_id: Option<&'a str>,
        verdict: Option<Verdict>,
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(self.ask(action, verdict))
    }

    fn respell<'a>(
        &'a self,
        _: &'a ToolInvocation,
        _: &'a str,
        _: &'a str,
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Err("an environment cannot reach its host's hooks".into()) })
    }

    fn answer(&self) -> Option<Resolution> {
        None
    }

    fn idempotency_key(&self) -> &str {
        &self.key
    }
}
