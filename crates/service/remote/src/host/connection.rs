//! One link, from the start of its program to the reason why it ended.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::maybe_done;
use tokio::io::{AsyncReadExt, BufReader};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;
use toolyard_extension_api::{CancellationToken, preview};
use toolyard_process::{ending_signal, pipe};

use super::far::FarSide;
use super::launch::{Launch, Started};
use crate::link::{Channel, Ended, Fault, Link, MAX_CHANNELS, greeting};
use crate::wire::{Facts, Terms};

/// How long the program has to end by itself once its input is closed, and then to hand over its last words.
const GRACE: Duration = Duration::from_secs(1);
const STDERR_KEPT: usize = 16 * 1024;

#[derive(Clone)]
enum Phase {
    Opening,
    Open(Arc<Link>),
    /// It is over, and the reason is being gathered.
    Ending,
    Over(String),
}

/// Dropping it kills the program.
pub(super) struct Connection {
    pub(super) far: Arc<FarSide>,
    phase: watch::Receiver<Phase>,
    closing: CancellationToken,
    _task: JoinSet<()>,
}

impl Connection {
    /// It goes on in a task of its own, so all who wait share one attempt, and none can cut it short.
    pub(super) fn start(launch: Arc<Launch>, far: Arc<FarSide>) -> Self {
        let ((publisher, phase), closing) = (watch::channel(Phase::Opening), CancellationToken::new());
        let run = Run { launch, far: Arc::clone(&far), phase: publisher, closing: closing.clone() };
        let mut task = JoinSet::new();
        task.spawn(async move {
            let why = run.until_over().await;
            run.phase.send_replace(Phase::Over(why));
        });
        Self { far, phase, closing, _task: task }
    }

    pub(super) fn is_alive(&self) -> bool {
        // Its task also ends with its runtime.
        self.phase.has_changed().is_ok()
            && match &*self.phase.borrow() {
                Phase::Opening => true,
                Phase::Open(link) => !link.is_over(),
                Phase::Ending | Phase::Over(_) => false,
            }
    }

    pub(super) async fn link(&self) -> io::Result<Arc<Link>> {
        let settled = self
            .phase
            .clone()
            .wait_for(|phase| !matches!(phase, Phase::Opening))
            .await
            .map(|phase| phase.clone());
        if let Ok(Phase::Open(link)) = settled {
            return Ok(link);
        }
        let (id, why) = (&self.far.id, self.reason().await);
        let message = format!("cannot connect to the environment `{id}`: {why}. The next call tries again");
        Err(io::Error::new(io::ErrorKind::NotConnected, message))
    }

    pub(super) async fn open(&self) -> io::Result<Channel> {
        Ok(self.link().await?.open())
    }

    /// A channel's fault, for a model.
    pub(super) async fn explain(&self, fault: Fault) -> io::Error {
        let id = &self.far.id;
        match fault {
            Fault::Closed if !self.is_alive() => {
                let message = format!(
                    "the link to the environment `{id}` was lost: {}. Its running commands are ended, and the next call \
                     connects again",
                    self.reason().await
                );
                io::Error::new(io::ErrorKind::ConnectionAborted, message)
            }
            Fault::Closed => io::Error::other(format!(
                "the environment `{id}` gave no answer; it takes at most {MAX_CHANNELS} commands and requests at once"
            )),
            fault => io::Error::other(format!("on the link to the environment `{id}`, {fault}")),
        }
    }

    pub(super) async fn close(&self) {
        self.closing.cancel();
        self.reason().await;
    }

    async fn reason(&self) -> String {
        match self.phase.clone().wait_for(|phase| matches!(phase, Phase::Over(_))).await.as_deref() {
            Ok(Phase::Over(why)) => why.clone(),
            _ => "the runtime that served it has ended".into(),
        }
    }
}

struct Run {
    launch: Arc<Launch>,
    far: Arc<FarSide>,
    phase: watch::Sender<Phase>,
    closing: CancellationToken,
}

impl Run {
    async fn until_over(&self) -> String {
        let Started { child, input, output, errors } = match self.launch.start() {
            Ok(started) => started,
            Err(why) => return why,
        };
        let (mut banner, mut stderr) = (Vec::new(), Vec::new());
        let (ended, status) = {
            let mut draining = pin!(maybe_done(drain(errors, &mut stderr)));
            let life = async {
                // What the program has left running could hold its pipes open for ever.
                let exited = async {
                    _ = child.exited().await;
                    tokio::time::sleep(GRACE).await;
                };
                let ended = tokio::select! {
                    Err(ended) = self.converse(input, output, &mut banner) => ended,
                    () = exited => Ended::Closed,
                    () = self.closing.cancelled() => Ended::Broken("this host closed it".into()),
                };
                self.phase.send_replace(Phase::Ending);
                let status = timeout(GRACE, child.exited()).await;
                child.kill();
                (ended, status.ok().and_then(Result::ok))
            };
            let mut life = pin!(life);
            let outcome = tokio::select! {
                outcome = &mut life => outcome,
                () = &mut draining => life.await,
            };
            _ = timeout(GRACE, draining).await;
            outcome
        };

        let mut why = match (ended, status.map(|status| (status.code(), ending_signal(status)))) {
            (Ended::Closed, Some((Some(code), _))) => format!("its program exited with the code {code}"),
            (Ended::Closed, Some((_, Some(signal)))) => format!("its program was ended by signal {signal}"),
            (ended, _) => ended.to_string(),
        };
        for (stream, written) in [("output", banner), ("error", stderr)] {
            let quote = self.launch.quote(&written, self.far.secrets());
            why.extend(quote.map(|quote| format!(" (standard {stream}: {quote})")));
        }
        why
    }

    /// The pipes close when it ends, which tells the far side to end too.
    async fn converse(
        &self,
        mut input: pipe::Sender,
        output: pipe::Receiver,
        banner: &mut Vec<u8>,
    ) -> Result<std::convert::Infallible, Ended> {
        let mut output = BufReader::with_capacity(64 * 1024, output);
        let (limit, patience) = (self.launch.connect_timeout, self.launch.silence_timeout);
        let greeted = async {
            let terms = Terms { allowance: self.far.ceiling.clone(), patience };
            // If the program has gone, what it printed says more than a broken pipe.
            _ = greeting::introduce(&mut input, greeting::HOST).await;
            _ = greeting::say(&mut input, &terms).await;
            greeting::hear::<Result<Facts, String>>(&mut output, greeting::ENVIRONMENT, banner).await
        };
        let late = |_| Ended::Broken(format!("no `toolyard environment` answered within {limit:?}"));
        let facts = timeout(limit, greeted).await.map_err(late)??;
        facts.map_err(|why| preview(&why)).and_then(|facts| self.far.meet(facts)).map_err(Ended::Broken)?;

        let (link, driver) = Link::new();
        self.phase.send_replace(Phase::Open(link));
        Err(driver.run(output, input, patience, None).await)
    }
}

/// Keeps the end of what comes, so that the program never waits on its standard error.
async fn drain(mut errors: pipe::Receiver, kept: &mut Vec<u8>) {
    let mut chunk = vec![0; STDERR_KEPT];
    while let Ok(count @ 1..) = errors.read(&mut chunk).await {
        kept.extend_from_slice(&chunk[..count]);
        if let Some(excess @ 1..) = kept.len().checked_sub(STDERR_KEPT) {
            // Whole lines go, since half a secret would not be masked.
            let line_end = kept[excess..].iter().position(|&byte| byte == b'\n');
            kept.drain(..line_end.map_or(excess, |end| excess + end));
        }
    }
}
