//! The host's side of a running script: all that the script can reach outside its engine.

use std::future::ready;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use toolyard_extension_api::{ContentItem, EventKind, ImageContent, Json, NestedCall, Text, ToolInvocation};

use crate::cells::Mailbox;
use crate::limits::Tally;
use crate::message::{Answer, End, Limits, Order, Question, Report, Settled, UNREPORTED_BYTES};
use crate::runner::{Link, Runner};
use crate::store::Store;
use crate::toolbox::Toolbox;
use crate::{clock, integers};

/// An engine ends a script at its CPU limit. One that has not done so by this much later is stuck in a builtin.
const OVERTIME: Duration = Duration::from_millis(100);

type Work = BoxFuture<'static, Result<Json, String>>;

pub(crate) struct Bridge {
    /// The `exec` call, even after it has answered: nested calls run against the step that advertised it.
    call: ToolInvocation,
    cell_id: Arc<str>,
    toolbox: Arc<Toolbox>,
    mailbox: Arc<Mailbox>,
    store: Arc<Store>,
    limits: Limits,
    tally: Tally,
    /// Dropping one cancels its call.
    pending: FuturesUnordered<BoxFuture<'static, Settled>>,
    /// The size of the results that the script has not taken yet.
    backlog: usize,
    /// When the script is out of CPU time, unless it waits.
    deadline: Option<Instant>,
}

impl Bridge {
    pub(crate) fn new(
        call: &ToolInvocation,
        toolbox: Arc<Toolbox>,
        mailbox: Arc<Mailbox>,
        limits: Limits,
    ) -> Self {
        Self {
            call: call.clone(),
            cell_id: mailbox.id.to_string().into(),
            toolbox,
            mailbox,
            store: call.thread().data().get_or_default(),
            limits,
            tally: Tally::default(),
            pending: FuturesUnordered::new(),
            backlog: 0,
            deadline: None,
        }
    }

    /// Runs `source` on a task of its own, until it ends or its mailbox is stopped.
    pub(crate) fn spawn(self, runner: Runner, source: String) {
        let mailbox = Arc::clone(&self.mailbox);
        let released = mailbox.hold();
        tokio::spawn(async move {
            let mut link = None;
            let run = AssertUnwindSafe(self.run(&runner, source, &mut link)).catch_unwind();
            let end = tokio::select! {
                biased;
                () = mailbox.stopped() => End::Terminated,
                end = run => end.unwrap_or_else(|_| {
                    End::Failed("the host could not run the script. Its Tokio runtime needs I/O and timers.".into())
                }),
            };
            let is_clean = matches!(end, End::Completed);
            mailbox.finish(end);
            drop((mailbox, released));
            if let Some(link) = link {
                link.close(is_clean).await;
            }
        });
    }

    /// Leaves the engine in `link`.
    async fn run(mut self, runner: &Runner, source: String, link: &mut Option<Link>) -> End {
        let link = match runner.open(self.call.thread(), &self.limits).await {
            Ok(opened) => link.insert(opened),
            Err(cause) => return End::Failed(cause),
        };
        link.send(Order::Start { source, limits: self.limits.clone() });
        while !self.mailbox.is_over() {
            // Reports come before the deadline, which one of them may lift.
            let order = tokio::select! {
                biased;
                Some(settled) = self.pending.next() => self.deliver(settled).map(Some),
                report = link.next() => self.serve(report),
                () = clock::until(self.deadline.unwrap_or_else(Instant::now)), if self.deadline.is_some() => {
                    Err(self.limits.out_of_time())
                }
            };
            match order {
                Ok(Some(order)) => link.send(order),
                Ok(None) => {}
                Err(end) => return end,
            }
        }
        End::Terminated
    }

    fn deliver(&mut self, settled: Settled) -> Result<Order, End> {
        self.backlog += settled.bytes();
        if self.backlog.saturating_sub(UNREPORTED_BYTES) > self.limits.memory_bytes {
            return Err(self.limits.too_many_results());
        }
        Ok(Order::Settled(settled))
    }

    fn serve(&mut self, report: Report) -> Result<Option<Order>, End> {
        self.tally.count(&report, &self.limits)?;
        match report {
            Report::Ended(end) => return Err(end),
            Report::Ask(question) => {
                self.deadline = None;
                return Ok(Some(Order::Answer(self.answer(question))));
            }
            Report::Running { left } => {
                self.deadline =
                    Instant::now().checked_add(left.min(self.limits.cpu_time).saturating_add(OVERTIME));
            }
            Report::Waiting => self.deadline = None,
            Report::Took { bytes } => self.backlog = self.backlog.saturating_sub(bytes),
            Report::Call { id, name, input } => {
                let call = self.call_tool(&name, input);
                self.begin(id, call.unwrap_or_else(|refusal| Box::pin(ready(Err(refusal)))));
            }
            Report::Search { id, query, limit } => {
                let (toolbox, call) = (Arc::clone(&self.toolbox), self.call.clone());
                self.begin(id, Box::pin(async move { toolbox.search(&call, &query, limit).await }));
            }
            Report::Text(text) => self.mailbox.push(ContentItem::text(text)),
            Report::Image { url, detail } => {
                let mut image = ImageContent::new(url);
                image.detail = detail;
                self.mailbox.push(ContentItem::InputImage(image));
            }
            Report::Notify(text) => {
                self.mailbox.push(ContentItem::text(text.as_str()));
                self.call.emit(EventKind::Notification(Text::new(text)));
            }
            Report::Yield => self.mailbox.hand_over(),
            Report::Ready { .. } => {}
        }
        Ok(None)
    }

    fn begin(&self, id: usize, work: Work) {
        self.pending.push(Box::pin(async move {
            let result = AssertUnwindSafe(work).catch_unwind().await;
            Settled { id, result: result.unwrap_or_else(|_| Err("the call failed unexpectedly".to_owned())) }
        }));
    }

    fn call_tool(&self, name: &str, input: Json) -> Result<Work, String> {
        let entry = self.toolbox.get(name);
        let entry =
            entry.ok_or_else(|| format!("scripts have no tool `{name}`. Find one with `searchTools`."))?;
        integers::check(&entry.tool, &input)?;
        let nested = NestedCall::new(entry.tool.name(), input).with_cell_id(Arc::clone(&self.cell_id));
        let result = self.call.call_tool(nested);
        Ok(Box::pin(async { result.await.map(|output| output.value).map_err(|error| error.to_string()) }))
    }

    fn answer(&self, question: Question) -> Answer {
        match question {
            Question::HasTool(name) => Answer::HasTool(self.toolbox.get(&name).is_some()),
            Question::Tools => {
                let entries = self.toolbox.entries();
                let tools =
                    entries.map(|entry| (entry.name.clone(), entry.tool.spec().description().to_owned()));
                Answer::Tools(tools.collect())
            }
            Question::Declaration(name) => {
                Answer::Declaration(self.toolbox.get(&name).map(|entry| entry.declaration()))
            }
            Question::Store(key, value) => Answer::Store(self.store.set(key, value)),
            Question::Load(key) => Answer::Load(self.store.get(&key)),
        }
    }
}
