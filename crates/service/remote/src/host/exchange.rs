//! One request as the host sees it, with the questions that the far side asks on the way.

use std::io;
use std::sync::{Arc, Mutex};

use tokio::task::JoinSet;
use toolyard_base::lock;
use toolyard_extension_api::telemetry::traceparent;
use toolyard_extension_api::{Action, Effect, EnvironmentError, Grants, ToolInvocation};

use super::connection::Connection;
use crate::link::{Channel, Fault, Message, Receiver, Sender};
use crate::wire::{Caller, Order, Report, Request, Ruling, WireAction, WirePath, far_grants};

const MAX_OPEN_QUESTIONS: usize = 64;
const TOO_LATE: &str = "it needs approval, and its call has ended";

/// Dropping it gives the request up, and ends its command.
pub(super) struct Exchange {
    pub(super) connection: Arc<Connection>,
    pub(super) sender: Sender,
    receiver: Receiver,
    context: Option<RequestContext>,
}

/// What a request is doing, and for whom.
struct RequestContext {
    effect: Arc<Effect>,
    /// Let go when it is cancelled: a command that its thread keeps must not keep the thread.
    call: Arc<Mutex<Option<ToolInvocation>>>,
    tasks: JoinSet<()>,
}

impl Exchange {
    /// Unless it succeeds, the far side does not have the whole request, and so does nothing.
    pub(super) async fn begin(
        connection: Arc<Connection>,
        request: &Request,
        contents: &[&[u8]],
    ) -> io::Result<Self> {
        let Channel { sender, receiver } = connection.open().await?;
        let sent = async {
            sender.json(request).await?;
            for content in contents {
                sender.bytes(content).await?;
            }
            Ok(())
        };
        match sent.await {
            Ok(()) => Ok(Self { connection, sender, receiver, context: None }),
            Err(fault) => Err(connection.explain(fault).await),
        }
    }

    /// Likewise, for a request about an action of a call's.
    pub(super) async fn about(
        connection: Arc<Connection>,
        request: impl FnOnce(Caller, WireAction) -> Request,
        call: &ToolInvocation,
        action: Action<'_>,
    ) -> io::Result<Self> {
        connection.link().await?;
        let far = &connection.far;
        // The step may have been planned before they were known.
        call.thread().add_secrets(far.secrets());
        let caller = Caller {
            thread_id: call.thread().id().into(),
            call_id: call.call_id().into(),
            may_ask: call.may_ask(),
            mode: call.step().settings().collaboration_mode,
            permissions: Grants::for_call(call, &far.id),
            grants: far_grants(call, &far.place()),
            traceparent: traceparent(),
        };
        let (deed, contents) = WireAction::of(action)?;
        Self::begin(connection, &request(caller, deed), &contents).await
    }

    /// From now on, the far side's questions are about this effect, and it hears when the call is cancelled.
    pub(super) fn on_behalf_of(&mut self, call: &ToolInvocation, effect: Effect) {
        let (cancellation, sender) = (call.cancellation().clone(), self.sender.clone());
        let has_proxy = self.connection.far.allowance().is_some_and(|both| !both.allowed_domains.is_empty());
        let may_connect = has_proxy && matches!(effect, Effect::Command(_));
        let call = Arc::new(Mutex::new(Some(call.clone())));
        let (held, mut tasks) = (Arc::clone(&call), JoinSet::new());
        tasks.spawn(async move {
            cancellation.cancelled().await;
            let released = lock(&held).take();
            // The command runs on, and its later connections can no longer be reported.
            released.filter(|_| may_connect).inspect(|call| call.thread().mark_outside_content());
            _ = sender.json(&Order::Cancel).await;
        });
        self.context = Some(RequestContext { effect: Arc::new(effect), call, tasks });
    }

    /// The next answer, of which plain bytes may be `max_bytes` long. If the future is dropped, nothing is lost.
    ///
    /// The outer error says that no answer came. The inner one is the answer.
    pub(super) async fn next(
        &mut self,
        max_bytes: usize,
    ) -> io::Result<Result<Message<Report>, EnvironmentError>> {
        let fault = loop {
            let handled = match self.receiver.next(max_bytes).await {
                Ok(Message::Json(Report::Ask { question, ruling, leads })) => {
                    self.ask(question, ruling, leads)
                }
                Ok(Message::Json(Report::OutsideContent)) => {
                    self.call().inspect(|call| call.thread().mark_outside_content());
                    Ok(())
                }
                Ok(Message::Json(Report::Failed(failure))) => return Ok(Err(failure.into())),
                Ok(message) => return Ok(Ok(message)),
                Err(fault) => Err(fault),
            };
            if let Err(fault) = handled {
                break fault;
            }
        };
        // Nobody should go on being asked about it.
        self.context = None;
        Err(self.connection.explain(fault).await)
    }

    /// Waits for [`Report::Done`]. The errors are those of [`Self::next`].
    pub(super) async fn done(&mut self) -> io::Result<Result<(), EnvironmentError>> {
        match self.next(0).await? {
            Ok(Message::Json(Report::Done)) => Ok(Ok(())),
            Ok(_) => Err(self.unexpected().await),
            Err(error) => Ok(Err(error)),
        }
    }

    pub(super) async fn unexpected(&self) -> io::Error {
        self.connection.explain(Fault::unexpected()).await
    }

    fn call(&self) -> Option<ToolInvocation> {
        lock(&self.context.as_ref()?.call).clone()
    }

    /// In a task, since a command that waits for an answer may go on printing.
    fn ask(&mut self, question: u64, ruling: Ruling, leads: Vec<WirePath>) -> Result<(), Fault> {
        let (call, far, sender) = (self.call(), Arc::clone(&self.connection.far), self.sender.clone());
        let RequestContext { effect, tasks, .. } = self.context.as_mut().ok_or_else(Fault::unexpected)?;
        while tasks.try_join_next().is_some() {}
        if tasks.len() > MAX_OPEN_QUESTIONS {
            return Err(Fault::Malformed(format!("more than {MAX_OPEN_QUESTIONS} questions are open")));
        }
        let effect = Arc::clone(effect);
        tasks.spawn(async move {
            far.note_leads(effect.as_action(), leads);
            let answer = match call {
                Some(call) => {
                    call.enforce(
                        effect.as_action(),
                        Some(&far.id),
                        ruling.into_verdict(&far.id, &far.place()),
                    )
                    .await
                }
                None => Err(TOO_LATE.into()),
            };
            _ = sender.json(&Order::Answer { question, answer }).await;
        });
        Ok(())
    }
}
