//! Children: the spawner that the agent lends, and how a child's questions reach its parent.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use toolyard_base::lock;
use toolyard_extension_api::{
    AgentSpawner, CancellationToken, ChildOptions, ChildThread, History, Message, OpenQuestion, RootThread,
    StepContext, ThreadContext, ToolError, async_trait,
};
use toolyard_thread::{Asked, Budget, Lineage, Overrun, Record};

use crate::error::TurnError;
use crate::lent::WeakThread;
use crate::live::{KnownChild, Live};
use crate::log::{Loaded, LogError, Reach, load};
use crate::opening::{Opening, Past};
use crate::setup::Setup;
use crate::thread::Thread;
use crate::turn::Turn;

pub(crate) struct Spawner;

#[async_trait]
impl AgentSpawner for Spawner {
    async fn spawn(
        &self,
        parent: &StepContext,
        options: ChildOptions,
    ) -> Result<Arc<dyn ChildThread>, ToolError> {
        let parent = WeakThread::thread_of(parent)
            .ok_or_else(|| ToolError::respond("no agent can start: its parent has ended"))?;
        let (setup, closing) = (setup_of_child(&parent, &options)?, parent.closing.child_token());
        let mut context = parent.template.fork().starting_with(parent.context.secrets());
        context = context.data(RootThread::above(&parent.context));
        let mut logged = None;
        if let Some(id) = options.resume {
            logged = reopen(&parent, &setup, &id, &closing).await?;
            context = context.id(id);
        }
        let lineage = Lineage {
            parent: parent.context.id().into(),
            role: options.role,
            depth: setup.settings.role.depth(),
        };
        let past = logged.map_or(Past::Given { history: options.history, lineage: Some(lineage) }, |log| {
            Past::Logged(log.into())
        });
        let setting = parent.read(|state| state.setting().clone());
        let (planner, folder, restrictions) =
            (parent.planner.clone(), setting.folder, Some(setting.restrictions));
        let thread = Opening {
            planner,
            setup,
            context,
            parent: Arc::downgrade(&parent),
            closing,
            folder,
            restrictions,
        }
        .open(past);
        if !thread.history().is_empty() {
            pass_mark(&parent.context, thread.context());
        }

        let child = Child { thread, handle: Arc::new(()) };
        let children = &mut lock(&parent.session).children;
        // Of two calls that resume one child at once, only one may have it.
        if children.get(child.thread.id()).is_some_and(|known| known.handle.strong_count() > 0) {
            return Err(still_open(child.thread.id()));
        }
        let known = KnownChild {
            live: Arc::downgrade(&child.thread.live),
            handle: Arc::downgrade(&child.handle),
            holds: 0,
            overrun: None,
        };
        children.insert(child.thread.id().to_owned(), known);
        Ok(Arc::new(child))
    }

    fn unfinished(&self, parent: &StepContext) -> Vec<String> {
        let Some(parent) = WeakThread::thread_of(parent) else { return Vec::new() };
        let mut ids: BTreeSet<_> = parent.read(|state| {
            state
                .waiting_children()
                .map(|(id, _)| id)
                .chain(state.working_children())
                .map(str::to_owned)
                .collect()
        });
        let session = lock(&parent.session);
        // Between turns, a plan is only a look at the tools.
        ids.retain(|id| session.running_since.is_some() && !session.children.contains_key(id));
        ids.into_iter().collect()
    }
}

fn setup_of_child(parent: &Live, options: &ChildOptions) -> Result<Setup, ToolError> {
    let mut setup = parent.setup();
    if let Some(name) = options.model.as_ref().filter(|name| **name != setup.settings.model.name) {
        let model = setup.child_models.get(name).cloned().ok_or_else(|| unknown_model(name, &setup))?;
        setup.set_model(model);
    }
    setup.settings_mut().role = setup.settings.role.child(&options.role);
    setup.settings_mut().waits_for_answers &= options.may_wait;
    // It spends from its ancestors' budgets, whatever those are by then.
    setup.rules.budget = Budget::default();
    if let Some(own) = &options.instructions {
        setup.instructions = Some(match &setup.instructions {
            Some(inherited) => format!("{inherited}\n\n{own}").into(),
            None => own.as_str().into(),
        });
    }
    Ok(setup)
}

fn unknown_model(name: &str, setup: &Setup) -> ToolError {
    let own = &setup.settings.model.name;
    let others = setup.child_models.keys().filter(|name| *name != own);
    let offered: Vec<_> = [own].into_iter().chain(others).map(|name| format!("`{name}`")).collect();
    ToolError::respond(format!("the model `{name}` is not offered to agents: use {}", offered.join(" or ")))
}

fn still_open(id: &str) -> ToolError {
    ToolError::respond(format!("the agent `{id}` is still open, so it cannot be resumed"))
}

/// Checks that `id` is an earlier child of `parent`, and gives its log if it has one.
async fn reopen(
    parent: &Live,
    setup: &Setup,
    id: &str,
    closing: &CancellationToken,
) -> Result<Option<Loaded>, ToolError> {
    let is_open = lock(&parent.session).children.get(id).map(|known| known.handle.strong_count() > 0);
    let is_unfinished = parent.read(|state| {
        state.waiting_children().map(|(id, _)| id).chain(state.working_children()).any(|child| child == id)
    });
    let stranger = || ToolError::respond(format!("`{id}` is not an agent that this thread started"));
    let loaded = match &setup.store {
        _ if is_open == Some(true) => return Err(still_open(id)),
        _ if id == parent.context.id() => return Err(stranger()),
        Some(store) => load(store, id, closing).await,
        None => Err(LogError::NoStore),
    };
    match loaded {
        Ok(loaded) if loaded.state.lineage().is_some_and(|lineage| lineage.parent == parent.context.id()) => {
            Ok(Some(loaded))
        }
        Err(LogError::NoStore | LogError::NotFound(_)) if is_open.is_some() => Ok(None),
        // It has work or answers that would be lost, so the turn fails, and can go on once the log is at hand.
        Err(error @ (LogError::InUse(_) | LogError::Storage(_) | LogError::Unavailable(_)))
            if is_unfinished =>
        {
            Err(ToolError::fatal(format!("the agent `{id}` cannot go on: {error}")))
        }
        Err(error) if is_unfinished => {
            parent.release_child(id);
            Err(ToolError::respond(error.to_string()))
        }
        Ok(_) | Err(LogError::NoStore | LogError::NotFound(_) | LogError::InvalidId(_)) => Err(stranger()),
        Err(error) => Err(ToolError::respond(format!("the agent `{id}` cannot be resumed: {error}"))),
    }
}

/// Text is about to pass between the two, and the mark of outside content goes with it.
fn pass_mark(from: &ThreadContext, to: &ThreadContext) {
    if from.has_outside_content() {
        to.mark_outside_content();
    }
}

struct Child {
    thread: Thread,
    handle: Arc<()>,
}

impl Child {
    fn parent(&self) -> Option<Arc<Live>> {
        self.thread.live.parent.upgrade()
    }

    /// Sees a turn to its end, through any number of waits. Without a `turn`, it begins with one.
    async fn follow(&self, mut turn: Option<Turn>, cancel: &CancellationToken) -> Result<String, ToolError> {
        let result = loop {
            if let Some(turn) = turn {
                match finish(turn, cancel).await {
                    Err(TurnError::Waiting(_)) => self.relay().await,
                    Err(TurnError::Budget(overrun)) => {
                        if let Err(error) = self.await_budget(overrun, cancel).await {
                            break Err(error);
                        }
                    }
                    result => break result,
                }
            }
            if let Err(error) = self.take_answers(cancel).await {
                break Err(error);
            }
            turn = Some(self.thread.go_on());
        };
        self.parent().into_iter().for_each(|parent| pass_mark(self.context(), &parent.context));
        result.map_err(|error| ToolError::respond(error.to_string()))
    }

    /// Pauses a child that is held until its ancestors have room again. Any other fails.
    async fn await_budget(&self, overrun: Overrun, cancel: &CancellationToken) -> Result<(), TurnError> {
        let (live, parent) = (&self.thread.live, self.parent().ok_or(TurnError::Cancelled)?);
        let pause = |overrun| {
            let is_held = lock(&parent.session)
                .children
                .get_mut(self.thread.id())
                .filter(|child| child.holds > 0)
                .map(|child| child.overrun = overrun);
            parent.ledger.wake();
            is_held
        };
        pause(Some(overrun)).ok_or(TurnError::Budget(overrun))?;
        let result = tokio::select! {
            biased;
            () = cancel.cancelled() => Err(TurnError::Cancelled),
            () = live.closing.cancelled() => Err(TurnError::Cancelled),
            () = parent.ledger.until(|| live.ancestors_overrun().is_none().then_some(())) => Ok(()),
        };
        pause(None);
        result
    }

    /// Each of its open questions, beside the name that it has in the parent. A grandchild's has that already.
    fn named_questions(&self) -> Vec<(String, OpenQuestion)> {
        self.thread.live.read(|state| {
            let named = state.questions().into_iter().map(|mut question| {
                let own_id = question.call_id.clone();
                if state.awaits_output(&own_id) {
                    question.call_id = format!("{}/{own_id}", self.thread.id());
                }
                (own_id, question)
            });
            named.collect()
        })
    }

    async fn relay(&self) {
        let Some(parent) = self.parent() else { return };
        let questions = self.named_questions().into_iter().map(|(_, question)| question).collect();
        parent.commit(Record::ChildWaits { thread: self.thread.id().to_owned(), questions });
        _ = parent.ledger.write(Reach::Store).await;
    }

    /// Waits until the parent has an answer for this child, and passes on all that it has.
    async fn take_answers(&self, cancel: &CancellationToken) -> Result<(), TurnError> {
        let parent = self.parent().ok_or(TurnError::Cancelled)?;
        let answered = parent.ledger.until(|| {
            parent.read(|state| match state.waiting_children().find(|(id, _)| *id == self.thread.id()) {
                Some((_, asked)) => {
                    asked.iter().any(|asked| asked.resolution.is_some()).then(|| asked.to_vec())
                }
                None => Some(Vec::new()),
            })
        });
        let asked = tokio::select! {
            biased;
            () = cancel.cancelled() => return Err(TurnError::Cancelled),
            () = self.thread.live.closing.cancelled() => return Err(TurnError::Cancelled),
            asked = answered => asked,
        };
        for (own_id, question) in self.named_questions() {
            // An answer holds only for the very question that was shown.
            let shown = asked.iter().find(|Asked { question: shown, .. }| *shown == question);
            if let Some(resolution) = shown.and_then(|asked| asked.resolution.clone()) {
                self.thread.live.commit(Record::Answered { call_id: own_id, resolution });
            }
        }
        Ok(())
    }
}

async fn finish(turn: Turn, cancel: &CancellationToken) -> Result<String, TurnError> {
    let stop = turn.cancellation();
    let mut finished = std::pin::pin!(turn.finish());
    let result = tokio::select! {
        biased;
        () = cancel.cancelled() => {
            stop.cancel();
            finished.await
        }
        result = &mut finished => result,
    };
    result.map(|answer| answer.text)
}

#[async_trait]
impl ChildThread for Child {
    fn context(&self) -> &ThreadContext {
        self.thread.context()
    }

    fn history(&self) -> History {
        let history = self.thread.history();
        self.parent().into_iter().for_each(|parent| pass_mark(self.context(), &parent.context));
        history
    }

    async fn run(&self, input: Message, cancel: CancellationToken) -> Result<String, ToolError> {
        self.parent().into_iter().for_each(|parent| pass_mark(&parent.context, self.context()));
        self.follow(Some(self.thread.start(input)), &cancel).await
    }

    async fn go_on(&self, cancel: CancellationToken) -> Result<String, ToolError> {
        self.follow(None, &cancel).await
    }

    fn hold(&self) -> Box<dyn Send + Sync> {
        let hold = Hold { parent: self.thread.live.parent.clone(), child: self.thread.id().to_owned() };
        if let Some(parent) = self.parent() {
            lock(&parent.session).children.entry(hold.child.clone()).and_modify(|child| child.holds += 1);
            parent.commit(Record::ChildWorks { thread: hold.child.clone(), works: true });
        }
        Box::new(hold)
    }
}

struct Hold {
    parent: Weak<Live>,
    child: String,
}

impl Drop for Hold {
    fn drop(&mut self) {
        // A parent that is closing keeps its child's work and questions, for whoever resumes it.
        let Some(parent) = self.parent.upgrade().filter(|parent| !parent.closing.is_cancelled()) else {
            return;
        };
        let holds = lock(&parent.session).children.get_mut(&self.child).map(|child| {
            child.holds = child.holds.saturating_sub(1);
            child.holds
        });
        match holds {
            // Its next piece of work has begun.
            Some(1..) => {
                parent.commit(Record::ChildWaits { thread: self.child.clone(), questions: Vec::new() })
            }
            _ => parent.release_child(&self.child),
        }
        parent.ledger.wake();
    }
}
