//! Takes a turn's edits back.

mod record;
mod report;
mod restore;
mod store;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use toolyard_base::lock;
use toolyard_extension_api::{
    Capability, ContentItem, Diagnostic, Environment, EnvironmentError, Ephemeral, Extension, Extensions,
    FileChange, HostPath, Inbox, Message, MessageRole, Observer, RootThread, StepContext, ThreadContext,
    ToolError, ToolInvocation, TurnContext, TurnOutcome, async_trait, off_worker_if,
};

pub use self::report::{UndoError, Undone};
use self::restore::Extent;
use self::store::Store;

/// Keeps what each turn's patches and file edits replace, those of its child agents too, so that they can be taken
/// back, also by another process.
///
/// It keeps a thread's last 20 turns that edited anything, each with up to 64 MiB of earlier content.
///
/// ```
/// use toolyard_patch::{Patch, Undo};
/// use toolyard_sandbox::LocalEnvironment;
/// use toolyard_testkit::{Probe, json};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let (project, private) = (tempfile::tempdir()?, tempfile::tempdir()?);
/// let undo = Undo::new(private.path());
/// let agent = Probe::agent().extension(LocalEnvironment::new(&project)?).extension(Patch::new());
/// let probe = Probe::new(agent.extension(undo.clone()));
///
/// probe.call("apply_patch", json!("*** Begin Patch\n*** Add File: a.txt\n+Hello\n*** End Patch")).await;
/// undo.last_turn(probe.thread().context()).await?;
/// assert!(!project.path().join("a.txt").exists());
/// # Ok(()) }
/// ```
///
/// # What comes back
///
/// Contents, modes, owners, extended attributes and access lists come back, and the files and empty folders that
/// the turn made go. It is one transaction in each environment. Nobody is asked and no hook runs, but what the
/// sandbox forbids stays forbidden.
///
/// | Case | Result |
/// |---|---|
/// | You, a command or a hook changed one of the files after an edit of that turn, or a link now leads its path elsewhere | Nothing changes, and the files are named |
/// | A file is already as it was before the turn | It is left alone |
/// | The turn deleted a symbolic link, or a file too large to read | The rest is undone, and that one is named |
/// | A deleted or moved file had something that may not be set: another user as its owner, unless you are root, or in the sandbox a set-ID bit or a `trusted.*` attribute | It comes back with the rest, and is named. Without its group or access list, its group gets no more rights than everyone |
///
/// An environment of your own gives back more than a mode through `Environment::attributes` and `commit_restoring`.
///
/// What is kept is in no log. It stays on the machine that ran the turn, and a fork starts with none. An
/// ephemeral thread keeps nothing.
#[derive(Clone, Debug)]
pub struct Undo {
    folder: PathBuf,
    /// By the id of the root. Each thread holds its own in its data.
    families: Arc<Mutex<HashMap<String, Weak<Family>>>>,
}

/// A thread and its descendants.
#[derive(Debug, Default)]
struct Family {
    /// Held while its store is in use, and so for the whole of a commit or an undo.
    store: tokio::sync::Mutex<()>,
    /// The root's latest turn, and whether it runs.
    turn: Mutex<Option<(String, bool)>>,
}

impl Undo {
    /// Keeps the contents in `folder`, for this user's eyes only. They may hold keys, so hide it from the sandbox.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), families: Arc::default() }
    }

    /// Takes back the edits of the last turn that has any left: all of them or none. The model is told at its next turn.
    ///
    /// It needs no approval, so call it only when the user says to.
    pub async fn last_turn(&self, thread: &ThreadContext) -> Result<Undone, UndoError> {
        self.take_back(thread, Extent::AllOrNothing).await
    }

    /// The same, but it leaves the files that others have changed since, and is then done with that turn.
    pub async fn last_turn_partly(&self, thread: &ThreadContext) -> Result<Undone, UndoError> {
        self.take_back(thread, Extent::Partly).await
    }

    async fn take_back(&self, thread: &ThreadContext, extent: Extent) -> Result<Undone, UndoError> {
        let (family, store) = (self.family(thread), self.store(&RootThread::id_of(thread)));
        if lock(&family.turn).as_ref().is_some_and(|(_, runs)| *runs) {
            return Err(UndoError::Running);
        }
        let thread = thread.clone();
        // Spawned, so that the files, the store and the model's notice agree even if the caller stops waiting.
        let task = tokio::spawn(async move {
            let _held = family.store.lock().await;
            let undone = restore::last_turn(&store, &thread, extent).await?;
            if let Some(inbox) = thread.capabilities().get::<dyn Inbox>() {
                let text = thread.secrets().mask(&undone.for_model()).into_owned();
                inbox.post(Message::new(MessageRole::Developer, vec![ContentItem::text(text)]));
            }
            Ok(undone)
        });
        task.await.map_err(io::Error::other)?
    }

    /// Deletes all that is kept for a thread. Call it when the thread is deleted.
    pub async fn forget(&self, thread_id: &str) -> io::Result<()> {
        let store = self.store(thread_id);
        off_worker_if(true, move || store.clear()).await
    }

    /// Notes the changes before it makes them, so that no crash leaves one unnoted.
    pub(crate) async fn commit(
        &self,
        call: &ToolInvocation,
        environment: &dyn Environment,
        changes: Vec<FileChange>,
    ) -> Result<(), EnvironmentError> {
        if changes.is_empty() || Ephemeral::marks(call.thread()) {
            return environment.commit(call, changes).await;
        }
        let (family, root) = (self.family(call.thread()), RootThread::id_of(call.thread()));
        let of_root = lock(&family.turn).clone().filter(|_| root != call.thread().id());
        let turn = of_root.map_or_else(|| call.turn().id().to_owned(), |(id, _)| id);
        let _held = call.untimed(family.store.lock()).await;

        let (store, seen) = (self.store(&root), record::look(environment, &changes).await);
        let noting = store.clone();
        let (changes, noted) = off_worker_if(true, move || {
            let noted = record::note(&noting, &turn, &seen, &changes);
            (changes, noted)
        })
        .await;
        let committed = environment.commit(call, changes).await;
        let is_made = committed.is_ok();
        let kept = off_worker_if(true, move || match noted {
            Ok(noted) if !is_made => noted.withdraw(),
            Ok(noted) => noted.confirm(&store),
            Err(error) => {
                if is_made {
                    Err(error)
                } else {
                    Ok(())
                }
            }
        });
        if let Err(error) = kept.await {
            call.emit(Diagnostic::warning(format!("this turn's edits may not be undoable: {error}")));
        }
        committed
    }

    fn store(&self, thread_id: &str) -> Store {
        Store::new(&self.folder, thread_id)
    }

    fn family(&self, thread: &ThreadContext) -> Arc<Family> {
        let family = thread.data().get_or_init(|| {
            let (root, mut families) = (RootThread::id_of(thread), lock(&self.families));
            families.get(&root).and_then(Weak::upgrade).unwrap_or_else(|| {
                let family = Arc::default();
                families.retain(|_, family| family.strong_count() > 0);
                families.insert(root, Arc::downgrade(&family));
                family
            })
        });
        Arc::clone(&*family)
    }
}

impl Capability for Undo {}

impl Extension for Undo {
    fn install(self, extensions: &mut Extensions) {
        let folder = HostPath::hidden(&self.folder).reserved();
        extensions.host_paths(move |_| vec![folder.clone()]);
        extensions.capability(Arc::new(self.clone())).observer(FollowTurns(self));
    }
}

struct FollowTurns(Undo);

#[async_trait]
impl Observer for FollowTurns {
    async fn turn_started(&self, step: &StepContext) -> Result<(), ToolError> {
        if RootThread::id_of(step.thread()) == step.thread().id() {
            *lock(&self.0.family(step.thread()).turn) = Some((step.turn().id().to_owned(), true));
        }
        Ok(())
    }

    async fn turn_finished(&self, turn: &TurnContext, _outcome: TurnOutcome) -> Result<(), ToolError> {
        if let Some((id, runs)) = &mut *lock(&self.0.family(turn.thread()).turn) {
            *runs &= id != turn.id();
        }
        Ok(())
    }
}
