use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use toolyard_base::lock;
use toolyard_protocol::{CollaborationMode, Event, EventKind, Feature, History, ModelInfo, StepSettings};

use crate::{Capabilities, Capability, ExtensionData, Secrets};

type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

fn new_id() -> Arc<str> {
    uuid::Uuid::now_v7().to_string().into()
}

/// Describes a thread before it starts. A planner hands one out with its extensions' capabilities in it.
#[must_use]
pub struct ThreadBuilder(ThreadState);

struct ThreadState {
    id: Arc<str>,
    session: ExtensionData,
    data: ExtensionData,
    capabilities: Capabilities,
    listeners: Vec<Listener>,
    has_outside_content: AtomicBool,
    secrets: Mutex<Secrets>,
}

impl ThreadState {
    fn secrets(&self) -> MutexGuard<'_, Secrets> {
        lock(&self.secrets)
    }
}

impl ThreadBuilder {
    /// A thread of this session with a new id. A planner's `thread` makes one with its extensions' capabilities.
    pub fn new(session: ExtensionData, capabilities: Capabilities) -> Self {
        let (data, has_outside_content, secrets) = Default::default();
        Self(ThreadState {
            id: new_id(),
            session,
            data,
            capabilities,
            listeners: Vec::new(),
            has_outside_content,
            secrets,
        })
    }

    /// Describes another thread, with a new id and the data, capabilities and listeners given so far.
    pub fn fork(&self) -> Self {
        let mut fork = Self::new(self.0.session.clone(), self.0.capabilities.clone());
        fork.0.data = self.0.data.fork();
        fork.0.listeners.clone_from(&self.0.listeners);
        fork.starting_with(self.0.secrets().clone())
    }

    /// Replaces its secrets by those of its planner or its parent.
    pub fn starting_with(self, secrets: Secrets) -> Self {
        *self.0.secrets() = secrets;
        self
    }

    /// Sets the id, in place of a new UUID.
    pub fn id(mut self, id: impl Into<Arc<str>>) -> Self {
        self.0.id = id.into();
        self
    }

    /// Lends a service to this thread's tools.
    pub fn capability<T: Capability + ?Sized>(mut self, capability: Arc<T>) -> Self {
        self.0.capabilities.insert(capability);
        self
    }

    /// Puts a value in the thread's data.
    pub fn data<T: Send + Sync + 'static>(self, value: T) -> Self {
        self.0.data.insert(value);
        self
    }

    /// Adds a listener to the thread's events. It is called on the task that emits, so it must not block.
    pub fn on_event(mut self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.0.listeners.push(Arc::new(listener));
        self
    }

    /// Makes the thread's context.
    pub fn build(self) -> ThreadContext {
        ThreadContext(Arc::new(self.0))
    }
}

/// What lasts for a whole conversation. Clones share it.
#[derive(Clone)]
pub struct ThreadContext(Arc<ThreadState>);

impl ThreadContext {
    /// The thread's id.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// State of this thread.
    pub fn data(&self) -> &ExtensionData {
        &self.0.data
    }

    /// State shared by all threads of one agent or planner.
    pub fn session_data(&self) -> &ExtensionData {
        &self.0.session
    }

    /// The services lent to this thread.
    pub fn capabilities(&self) -> &Capabilities {
        &self.0.capabilities
    }

    /// The values that are masked in its outputs and events, as they are now.
    pub fn secrets(&self) -> Secrets {
        self.0.secrets().clone()
    }

    /// Masks more values from now on, such as a token that a tool has just been issued. Later children inherit them.
    pub fn add_secrets(&self, values: impl IntoIterator<Item = impl AsRef<str>>) {
        // The caller's iterator must not run under the lock.
        let values: Vec<_> = values.into_iter().collect();
        self.0.secrets().extend(values);
    }

    /// Whether text from outside has entered the thread, such as a web page, which may hold another's instructions.
    pub fn has_outside_content(&self) -> bool {
        self.0.has_outside_content.load(Ordering::Acquire)
    }

    /// Records that text from outside has entered the thread. This cannot be undone.
    pub fn mark_outside_content(&self) {
        self.0.has_outside_content.store(true, Ordering::Release);
    }

    /// Begins a turn: everything from one input of the user to the model's answer.
    pub fn turn(&self) -> TurnContext {
        self.turn_with(None, |_| {})
    }

    /// Begins a turn that has a `listener` of its own, or takes up the turn `id` again with no data.
    pub fn turn_with(
        &self,
        id: Option<&str>,
        listener: impl Fn(Event) + Send + Sync + 'static,
    ) -> TurnContext {
        let (id, listener) = (id.map_or_else(new_id, Arc::from), Box::new(listener));
        TurnContext(Arc::new(TurnState {
            thread: self.clone(),
            id,
            data: ExtensionData::default(),
            listener,
        }))
    }
}

/// What lasts for one turn. Clones share it.
#[derive(Clone)]
pub struct TurnContext(Arc<TurnState>);

struct TurnState {
    thread: ThreadContext,
    id: Arc<str>,
    data: ExtensionData,
    listener: Box<dyn Fn(Event) + Send + Sync>,
}

impl TurnContext {
    /// The turn's id.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Its thread.
    pub fn thread(&self) -> &ThreadContext {
        &self.0.thread
    }

    /// State of this turn.
    pub fn data(&self) -> &ExtensionData {
        &self.0.data
    }

    /// Captures a step: one request to the model and the calls that come back.
    pub fn step(&self, settings: impl Into<Arc<StepSettings>>, history: History) -> StepContext {
        StepContext { turn: self.clone(), settings: settings.into(), history }
    }

    /// Tells the host something that belongs to no call.
    pub fn emit(&self, kind: impl Into<EventKind>) {
        self.emit_for(None, kind.into());
    }

    /// Emits an event that belongs to a call, with its secrets masked.
    pub fn emit_for(&self, call_id: Option<Arc<str>>, mut kind: EventKind) {
        self.0.thread.secrets().mask_event(&mut kind);
        let thread = &self.0.thread.0;
        let mut event = Event::new(Arc::clone(&thread.id), Arc::clone(&self.0.id), kind);
        event.call_id = call_id;
        for listener in &thread.listeners {
            // A listener's panic must not cost a call its output.
            let _ = catch_unwind(AssertUnwindSafe(|| listener(&event)));
        }
        let _ = catch_unwind(AssertUnwindSafe(|| (self.0.listener)(event)));
    }
}

/// A snapshot of one step. A call sees the step that advertised it, however late it runs.
#[derive(Clone)]
pub struct StepContext {
    turn: TurnContext,
    settings: Arc<StepSettings>,
    history: History,
}

impl StepContext {
    /// Its thread.
    pub fn thread(&self) -> &ThreadContext {
        self.turn.thread()
    }

    /// Its turn.
    pub fn turn(&self) -> &TurnContext {
        &self.turn
    }

    /// The model, provider, features, role, mode and environments.
    pub fn settings(&self) -> &StepSettings {
        &self.settings
    }

    /// The model.
    pub fn model(&self) -> &ModelInfo {
        &self.settings.model
    }

    /// Whether a feature is on.
    pub fn enabled(&self, feature: Feature) -> bool {
        self.settings.features.enabled(feature)
    }

    /// Whether the thread is in plan mode, where nothing may change.
    pub fn is_planning(&self) -> bool {
        self.settings.collaboration_mode == CollaborationMode::Plan
    }

    /// The conversation as it was when the step began.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// A service of the host or of another extension, such as `dyn Clock`.
    pub fn capability<T: Capability + ?Sized>(&self) -> Option<Arc<T>> {
        self.thread().capabilities().get()
    }
}

impl fmt::Debug for ThreadBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadBuilder").field("id", &self.0.id).finish_non_exhaustive()
    }
}

impl fmt::Debug for ThreadContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadContext").field("id", &self.id()).finish_non_exhaustive()
    }
}

impl fmt::Debug for TurnContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TurnContext")
            .field("thread", self.thread())
            .field("id", &self.id())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for StepContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StepContext").field("turn", &self.turn).finish_non_exhaustive()
    }
}
