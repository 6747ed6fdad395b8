use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};

use toolyard_base::lock;
use toolyard_protocol::EnvironmentInfo;
use toolyard_tools::{Capability, FunctionCallError, ToolInvocation};

use super::Environment;
use super::guarded::Guarded;
use super::host_paths::HostPaths;
use crate::{Contribution, Extension, Extensions, StepContext, ToolContributor, ToolError, async_trait};

struct Entry {
    id: String,
    environment: Arc<dyn Environment>,
    /// Those that it was last told of.
    host_paths: Mutex<Weak<HostPaths>>,
}

/// The environments of an agent or a thread, the default one first. Clones share them, and a change shows at the
/// next step.
///
/// Add it as an extension for every thread, or lend it to one thread as a capability.
#[derive(Clone, Default)]
pub struct Environments(Arc<RwLock<Vec<Arc<Entry>>>>);

impl Environments {
    /// A set of one.
    pub fn of(environment: impl Environment) -> Self {
        let set = Self::default();
        set.insert(environment);
        set
    }

    /// Adds an environment at the end, or in the place of one with its id.
    pub fn insert(&self, environment: impl Environment) {
        let id = environment.info().id;
        let environment = Arc::new(Guarded { id: id.clone(), inner: environment });
        let entry = Arc::new(Entry { id, environment, host_paths: Mutex::default() });
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        match entries.iter_mut().find(|known| known.id == entry.id) {
            Some(place) => *place = entry,
            None => entries.push(entry),
        }
    }

    /// Takes an environment out.
    pub fn remove(&self, id: &str) -> Option<Arc<dyn Environment>> {
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let index = entries.iter().position(|entry| entry.id == id)?;
        Some(Arc::clone(&entries.remove(index).environment))
    }

    /// The environment with this id, ready or not.
    pub fn get(&self, id: &str) -> Option<Arc<dyn Environment>> {
        self.entries().iter().find(|entry| entry.id == id).map(|entry| Arc::clone(&entry.environment))
    }

    /// The state of each. Planning puts these in the step's settings.
    pub fn infos(&self) -> Vec<EnvironmentInfo> {
        self.entries().iter().map(|entry| entry.environment.info()).collect()
    }

    /// The secrets of all. Planning adds these to the thread's.
    pub fn secrets(&self) -> Vec<String> {
        self.entries().iter().flat_map(|entry| entry.environment.secrets()).collect()
    }

    /// Tells each of the [host's paths](Extensions::host_paths) that a step's agent has. Planning does this.
    pub fn guard_host_paths(&self, step: &StepContext) {
        let Some(paths) = step.capability::<HostPaths>() else { return };
        let this = Arc::downgrade(&paths);
        let entries = self.entries();
        if entries.iter().all(|entry| lock(&entry.host_paths).ptr_eq(&this)) {
            return;
        }
        // One environment may reach into the folder of another.
        let all: Vec<_> = entries.iter().flat_map(|entry| paths.beside(entry.environment.cwd())).collect();
        for entry in &entries {
            entry.environment.guard_host_paths(all.clone());
            // Only now, or another thread could start a command in between.
            *lock(&entry.host_paths) = this.clone();
        }
    }

    /// The ready environment that a call means: the one that it names, or else its step's default one.
    ///
    /// The error is meant for the model.
    pub fn for_call(
        call: &ToolInvocation,
        id: Option<&str>,
    ) -> Result<Arc<dyn Environment>, FunctionCallError> {
        let known = &call.step().settings().environments;
        let Some(default) = known.first() else {
            return Err(FunctionCallError::respond("Tool call not run: this thread has no environment."));
        };
        let id = id.unwrap_or(&default.id);
        let set = call.capability::<Self>().filter(|_| known.iter().any(|info| info.id == id));
        let Some(environment) = set.and_then(|set| set.get(id)) else {
            let ids: Vec<_> = known.iter().map(|info| format!("`{}`", info.id)).collect();
            let (id, ids) = (toolyard_tools::preview(id), ids.join(", "));
            return Err(FunctionCallError::respond(format!(
                "environment `{id}` is not available; this step has {ids}"
            )));
        };
        if environment.info().starting {
            return Err(FunctionCallError::respond(format!(
                "environment `{id}` is still starting; wait for it, and call again"
            )));
        }
        Ok(environment)
    }

    /// As [`Self::for_call`], and connects to one that is on another machine, so that its folder and secrets are known.
    ///
    /// A cancel only ends the wait.
    pub async fn reach(
        call: &ToolInvocation,
        id: Option<&str>,
    ) -> Result<Arc<dyn Environment>, FunctionCallError> {
        let environment = Self::for_call(call, id)?;
        if let Some(Err(error)) = call.cancellation().run_until_cancelled(environment.ready()).await {
            return Err(FunctionCallError::respond(format!("Tool call not run: {error}")));
        }
        call.thread().add_secrets(environment.secrets());
        Ok(environment)
    }

    /// A copy, so that no lock is held while an environment's own code runs.
    fn entries(&self) -> Vec<Arc<Entry>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Capability for Environments {}

impl Extension for Environments {
    fn install(self, extensions: &mut Extensions) {
        extensions.capability(Arc::new(self));
    }
}

impl Extensions {
    /// Adds an environment to the [`Environments`] already lent, or lends a new set. The first is the default.
    ///
    /// If its id is taken, every plan has an error that says so.
    pub fn environment(&mut self, environment: impl Environment) -> &mut Self {
        let set = self.parts.capabilities.get::<Environments>().unwrap_or_default();
        let id = environment.info().id;
        if set.get(&id).is_some() {
            return self.contributor(TakenId(id));
        }
        set.insert(environment);
        self.capability(set)
    }
}

/// Reports the clash at planning, since installing cannot fail.
struct TakenId(String);

#[async_trait]
impl ToolContributor for TakenId {
    fn contribute(&self, _step: &StepContext, _tools: &mut Contribution) {}

    fn name(&self) -> &str {
        "environments"
    }

    async fn prepare(&self, _step: &StepContext) -> Result<(), ToolError> {
        Err(ToolError::respond(format!("two environments have the id `{}`; give each its own", self.0)))
    }
}

impl fmt::Debug for Environments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries().iter().map(|entry| &entry.id)).finish()
    }
}
