//! Answers one request. It is given up when its channel closes, but for a commit that has begun.

use std::collections::HashMap;
use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};

use toolyard_base::lock;
use toolyard_extension_api::{
    Effect, Environment, EnvironmentError, Process, ProcessEvent, ShellCommand, ToolInvocation,
};

use super::relay::{Asking, Relay};
use crate::link::{Channel, Fault, Receiver, Sender};
use crate::wire::{Caller, MAX_CONTENT_BYTES, MAX_STREAM_BYTES, Report, Request, WireAction, WirePath};

type Answered = Result<(), EnvironmentError>;

pub(super) struct Server {
    environment: Arc<dyn Environment>,
    asking: Asking,
    /// By the channel that started each, whose task owns it.
    processes: Mutex<HashMap<u64, Weak<dyn Process>>>,
}

impl From<Fault> for EnvironmentError {
    fn from(fault: Fault) -> Self {
        io::Error::other(fault).into()
    }
}

impl Server {
    pub(super) fn new(environment: Arc<dyn Environment>, asking: Asking) -> Self {
        Self { environment, asking, processes: Mutex::default() }
    }

    pub(super) async fn answer(self: Arc<Self>, Channel { sender, mut receiver }: Channel) {
        if let Err(error) = self.dispatch(&sender, &mut receiver).await {
            _ = sender.json(&Report::Failed(error.into())).await;
        }
    }

    async fn dispatch(&self, sender: &Sender, receiver: &mut Receiver) -> Answered {
        let (environment, cwd) = (&self.environment, self.environment.cwd());
        let report = match receiver.json().await? {
            Request::Judge(caller, deed) => {
                let (relay, call) = self.relay(sender, receiver, caller, deed).await?;
                let judged = async { Ok(environment.judge(&call, relay.effect.as_action()).await) };
                let ruling = relay.ruling(while_open(receiver, judged).await?);
                Report::Judged { ruling, leads: relay.leads() }
            }
            Request::Do(caller, deed, attributes) => {
                let (relay, call) = self.relay(sender, receiver, caller, deed).await?;
                let _ended = call.cancellation().clone().drop_guard();
                match relay.effect.clone() {
                    Effect::Command(command) => self.run(sender, receiver, &relay, &call, command).await?,
                    Effect::FileChanges(changes) => {
                        let attributes =
                            attributes.into_iter().map(|(path, like)| (path.under(cwd), like)).collect();
                        let mut commit = pin!(async {
                            relay.pass_gate().await?;
                            environment.commit_restoring(&call, changes, attributes).await
                        });
                        tokio::select! {
                            // A process that was frozen must not act for a host that has given it up.
                            biased;
                            () = relay.obey(receiver, None) => commit.await?,
                            result = &mut commit => result?,
                        }
                        Report::Done
                    }
                    _ => return Err(Fault::unexpected().into()),
                }
            }
            Request::Metadata(path) => Report::Metadata(
                while_open(receiver, environment.metadata(&path.under(cwd))).await?.map(Into::into),
            ),
            Request::Attributes(path) => {
                Report::Attributes(while_open(receiver, environment.attributes(&path.under(cwd))).await?)
            }
            Request::Read { path, max_bytes } => {
                let max_bytes = max_bytes.min(MAX_CONTENT_BYTES as u64);
                let content = while_open(receiver, environment.read(&path.under(cwd), max_bytes)).await?;
                return Ok(sender.bytes(&content).await?);
            }
            Request::LookAlikes(path) => {
                let paths = while_open(receiver, environment.look_alikes(&path.under(cwd))).await?;
                Report::Paths(paths.iter().map(WirePath::of).collect())
            }
            Request::Search(query) => {
                Report::Found(while_open(receiver, environment.search(query.under(cwd))).await?.into())
            }
            Request::Type { channel } => {
                let input = receiver.bytes(MAX_STREAM_BYTES).await?;
                let process = lock(&self.processes).get(&channel).and_then(Weak::upgrade);
                let process = process
                    .ok_or_else(|| io::Error::new(io::ErrorKind::BrokenPipe, "the command has ended"))?;
                while_open(receiver, async { Ok(process.write(&input).await?) }).await?;
                Report::Done
            }
        };
        Ok(sender.json(&report).await?)
    }

    async fn relay(
        &self,
        sender: &Sender,
        receiver: &mut Receiver,
        caller: Caller,
        deed: WireAction,
    ) -> Result<(Arc<Relay>, ToolInvocation), Fault> {
        let effect = match deed.receive(receiver, self.environment.cwd()).await? {
            Effect::Command(command) => Effect::Command(self.environment.settle(command)),
            other => other,
        };
        Ok(Relay::start(Arc::clone(&self.environment), self.asking, sender.clone(), caller, effect))
    }

    /// Starts a command and sends its output. The report is of its exit.
    async fn run(
        &self,
        sender: &Sender,
        receiver: &mut Receiver,
        relay: &Relay,
        call: &ToolInvocation,
        command: ShellCommand,
    ) -> Result<Report, EnvironmentError> {
        let process: Arc<dyn Process> = tokio::select! {
            biased;
            () = relay.obey(receiver, None) => return Err(Fault::Closed.into()),
            process = async {
                relay.pass_gate().await?;
                self.environment.spawn(call, command).await
            } => process?.into(),
        };
        {
            let mut processes = lock(&self.processes);
            processes.retain(|_, process| process.strong_count() > 0);
            processes.insert(sender.id(), Arc::downgrade(&process));
        }
        let result = tokio::select! {
            result = stream(sender, call, &*process) => result,
            () = relay.obey(receiver, Some(&*process)) => Err(Fault::Closed.into()),
        };
        // A request that types into it may still hold it.
        process.kill();
        result
    }
}

async fn stream(
    sender: &Sender,
    call: &ToolInvocation,
    process: &dyn Process,
) -> Result<Report, EnvironmentError> {
    // The host must know before it has any of that text.
    let mut is_marked = call.thread().has_outside_content();
    if is_marked {
        sender.json(&Report::OutsideContent).await?;
    }
    sender.json(&Report::Done).await?;
    loop {
        let event = process.next().await?;
        if !is_marked && call.thread().has_outside_content() {
            is_marked = true;
            sender.json(&Report::OutsideContent).await?;
        }
        match event {
            ProcessEvent::Output(bytes) => {
                for piece in bytes.chunks(MAX_STREAM_BYTES) {
                    sender.bytes(piece).await?;
                }
            }
            ProcessEvent::Exited(code) => {
                return Ok(Report::Exited { code, note: process.confinement_note() });
            }
            _ => {}
        }
    }
}

async fn while_open<T>(
    receiver: &mut Receiver,
    work: impl Future<Output = Result<T, EnvironmentError>>,
) -> Result<T, EnvironmentError> {
    tokio::select! {
        result = work => result,
        () = receiver.closed() => Err(Fault::Closed.into()),
    }
}
