//! The thread that a person is talking in, and what they can do with it.

use std::collections::BTreeMap;

use toolyard::planning::CollaborationMode;
use toolyard::serve::threads::{ThreadHost, Wish};
use toolyard::threads::{ThreadFilter, ThreadStatus, ThreadSummary, Threads};
use toolyard::tools::Secrets;
use toolyard::{CancellationToken, Thread, ToolExposure, Turn};
use toolyard_config::{Host, explain_limit};

use super::choice;
use crate::failure::Failure;
use crate::terminal::{self, Format};
use crate::turn::{ChildWork, follow};
use crate::{interrupt, saved};

const LISTED: usize = 10;

pub(super) struct Conversation {
    host: Host,
    signals: interrupt::Conversation,
    open: Option<(Thread, ChildWork)>,
    /// The user's choice, which later threads keep.
    model: Option<String>,
    /// A model that was named for the first thread, and overrules that thread's own.
    named: Option<String>,
    /// The ids of the threads that were last listed, which numbers stand for.
    listed: Vec<String>,
}

impl Conversation {
    pub(super) fn new(host: Host, signals: interrupt::Conversation, named: Option<String>) -> Self {
        Self { host, signals, open: None, model: None, named, listed: Vec::new() }
    }

    pub(super) fn greet(&self) {
        let (version, folder) = (env!("CARGO_PKG_VERSION"), self.host.folder().display());
        terminal::note(&format!(
            "Toolyard {version} with {}, in {folder}. /help lists the commands.",
            self.model_name()
        ));
    }

    pub(super) fn ended(&self) -> CancellationToken {
        self.signals.ended.clone()
    }

    pub(super) fn prompt(&self) -> String {
        if self.is_planning() { "plan> " } else { "you> " }.into()
    }

    fn is_planning(&self) -> bool {
        self.thread().is_ok_and(|thread| thread.collaboration_mode() == CollaborationMode::Plan)
    }

    pub(super) fn secrets(&self) -> Secrets {
        self.thread().map(|thread| thread.context().secrets()).unwrap_or_default()
    }

    pub(super) async fn start(&mut self) -> Result<(), Failure> {
        let is_first = self.open.is_none();
        self.switch_to(None).await?;
        if !is_first {
            terminal::note("This is a new thread.");
        }
        Ok(())
    }

    pub(super) async fn list(&mut self) -> Result<(), Failure> {
        let others = self.others().await?;
        self.listed = others.iter().map(|thread| thread.id.clone()).collect();
        terminal::tell(&terminal::threads::choices(&others));
        terminal::note(if others.is_empty() {
            "This folder has no other thread."
        } else {
            "Continue one with /resume N."
        });
        Ok(())
    }

    /// `choice` is a number of the last list, an id, or `last`.
    pub(super) async fn resume(&mut self, choice: &str) -> Result<(), Failure> {
        let id = match choice.parse::<usize>() {
            Ok(number) => self.listed.get(number.wrapping_sub(1)).cloned(),
            Err(_) if choice == "last" => self.others().await?.first().map(|thread| thread.id.clone()),
            Err(_) => Some(choice.to_owned()),
        };
        let id = id.ok_or_else(|| Failure::Usage("there is no such thread; /resume lists them".into()))?;
        let transcript = self.threads()?.transcript(&id).await.map_err(saved::failure)?;
        if !self.thread().is_ok_and(|thread| thread.id() == id) {
            self.switch_to(Some(&transcript.summary)).await?;
        }
        terminal::note(&format!("This is thread {id}. Its last turn:"));
        terminal::tell(&terminal::threads::last_words(&transcript));
        match transcript.summary.status {
            ThreadStatus::Waiting => {
                terminal::note("A call waits for you. /retry shows it, and a new prompt refuses it.")
            }
            ThreadStatus::Unfinished | ThreadStatus::Failed => {
                terminal::note("It did not finish. /retry goes on with it.")
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) async fn say(&self, prompt: String) -> Result<(), Failure> {
        self.follow(|thread| thread.start(prompt)).await
    }

    pub(super) async fn retry(&self) -> Result<(), Failure> {
        if matches!(self.thread()?.summary().status, ThreadStatus::New | ThreadStatus::Completed) {
            return Err(Failure::Usage("there is no unfinished turn to go on with".into()));
        }
        self.follow(Thread::go_on).await
    }

    pub(super) async fn choose_model(&mut self, name: Option<&str>) -> Result<(), Failure> {
        if let Some(name) = name {
            let mut wish = Wish::default();
            wish.model = Some(name.to_owned());
            let client = self.host.model_for(&wish).map_err(|error| Failure::Usage(error.to_string()))?;
            let client = client.ok_or_else(|| Failure::Usage("a script plays the model".into()))?;
            self.thread()?.set_model(client);
            choice::save(self.thread()?, &self.provider(), name).await;
            self.model = Some(name.to_owned());
        }
        terminal::note(&format!("The model is {}.", self.model_name()));
        Ok(())
    }

    pub(super) fn switch_mode(&self) -> Result<(), Failure> {
        let thread = self.thread()?;
        let (mode, note) = match thread.collaboration_mode() {
            CollaborationMode::Plan => {
                (CollaborationMode::Default, "Plan mode is off. The model can change things again.")
            }
            _ => (
                CollaborationMode::Plan,
                "Plan mode is on: the model looks and plans, and changes nothing. /plan ends it.",
            ),
        };
        thread.set_collaboration_mode(mode);
        terminal::note(note);
        Ok(())
    }

    pub(super) async fn compact(&self) -> Result<(), Failure> {
        terminal::note("Compacting…");
        let compacted = self.signals.guard(self.thread()?.compact()).await?;
        terminal::note(&match compacted.map_err(|error| Failure::Failed(error.to_string()))? {
            Some(done) => format!("From about {} tokens to {}.", done.tokens_before, done.tokens_after),
            None => "There is nothing to compact.".into(),
        });
        Ok(())
    }

    pub(super) async fn undo(&self, is_partial: bool) -> Result<(), Failure> {
        let undone = saved::undo(&self.host, self.thread()?, is_partial, "`/undo partly`").await?;
        terminal::tell(&format!("{}\n", undone.to_string().trim_end()));
        Ok(())
    }

    pub(super) async fn tools(&self) -> Result<(), Failure> {
        let router = self.signals.guard(self.thread()?.plan()).await?;
        let (mut shown, mut deferred) = (Vec::new(), BTreeMap::<_, usize>::new());
        for tool in router.plan().tools() {
            match tool.exposure() {
                ToolExposure::Hidden => {}
                ToolExposure::Deferred => {
                    *deferred.entry(tool.name().namespace().unwrap_or("others")).or_default() += 1
                }
                _ => shown.push(tool.name().to_string()),
            }
        }
        let mut text: String = shown.chunks(4).map(|names| format!("{}\n", names.join("  "))).collect();
        if !deferred.is_empty() {
            let counts: Vec<_> =
                deferred.iter().map(|(namespace, count)| format!("{namespace} ({count})")).collect();
            text += &format!("Found by search: {}\n", counts.join(", "));
        }
        for server in self.host.mcp().servers() {
            let cause = server.error.map(|error| format!(": {error}")).unwrap_or_default();
            text += &format!("MCP server {}: {}{cause}\n", server.name, server.state);
        }
        terminal::tell(&text);
        terminal::note("`toolyard tools --why NAME` explains one.");
        Ok(())
    }

    pub(super) async fn close(mut self) -> Result<(), Failure> {
        let Some((thread, _)) = self.open.take() else { return Ok(()) };
        if thread.summary().turns > 0 {
            terminal::note(&format!("To go on: toolyard chat --resume {}", thread.id()));
        }
        thread.close().await.map_err(saved::failure)
    }

    /// The present thread stays if the other cannot be opened.
    async fn switch_to(&mut self, stored: Option<&ThreadSummary>) -> Result<(), Failure> {
        let mut wish = Wish::default();
        (wish.folder, wish.is_users, wish.model) =
            (Some(self.host.folder().to_owned()), true, self.model.clone());
        let granted = self.signals.guard(self.host.grant(&wish, stored)).await?;
        let (granted, children) =
            (granted.map_err(|error| Failure::Usage(error.to_string()))?, ChildWork::default());
        let options = granted.options.on_event(children.listener()).pace(children.clone());
        let thread = match stored {
            Some(stored) => options.resume(&stored.id).await.map_err(saved::failure)?,
            None => options.start(),
        };
        children.leave_out(thread.id());
        if self.is_planning() {
            thread.set_collaboration_mode(CollaborationMode::Plan);
        }
        granted
            .kept
            .iter()
            .for_each(|own| terminal::note(&format!("The thread keeps its stricter `{own}`.")));
        let folder = stored.and_then(|stored| stored.folder.as_ref()).filter(|it| self.host.folder() != *it);
        folder.into_iter().for_each(|folder| {
            terminal::note(&format!("The thread last worked in {folder}, and now works here."))
        });
        let earlier = self.open.replace((thread, children));
        self.recall_model().await?;
        match earlier {
            Some((earlier, _)) => earlier.close().await.map_err(saved::failure),
            None => Ok(()),
        }
    }

    /// Goes on with the model that was chosen in the thread, or else has the thread remember the present choice.
    async fn recall_model(&mut self) -> Result<(), Failure> {
        let (named, provider) = (self.named.take(), self.provider());
        let own = choice::load(self.thread()?, &provider).map(|own| named.unwrap_or(own));
        match (own, &self.model) {
            (Some(own), _) => {
                if let Err(Failure::Usage(why)) = self.choose_model(Some(&own)).await {
                    terminal::warning(&format!("the thread goes on without its model {own}: {why}"));
                }
            }
            (None, Some(name)) => choice::save(self.thread()?, &provider, name).await,
            (None, None) => {}
        }
        Ok(())
    }

    async fn follow(&self, start: impl FnOnce(&Thread) -> Turn) -> Result<(), Failure> {
        let (thread, children) = self.open.as_ref().ok_or_else(no_thread)?;
        let work = async |interrupted| {
            follow(thread, || start(thread), Format::Text, None, children, interrupted).await
        };
        let ending = self.signals.run(work).await?;
        if ending.result.is_ok() || ending.usage.total() > 0 {
            terminal::note(&terminal::threads::spending(
                &ending.usage,
                &thread.summary().usage,
                thread.tokens_left(),
            ));
        }
        ending.result.map_err(|error| {
            let error = thread.context().secrets().mask(&error.to_string()).into_owned();
            Failure::Failed(
                explain_limit(&error).map_or(error, |limit| format!("{limit}, or go on with a new prompt")),
            )
        })
    }

    /// The latest of this folder, but for the one that is open.
    async fn others(&self) -> Result<Vec<ThreadSummary>, Failure> {
        let filter = ThreadFilter::roots().with_folder(self.host.folder()).with_limit(LISTED + 1);
        let mut threads = self.threads()?.find(&filter).await.map_err(saved::failure)?;
        threads.retain(|other| other.turns > 0 && !self.thread().is_ok_and(|thread| thread.id() == other.id));
        threads.truncate(LISTED);
        Ok(threads)
    }

    fn provider(&self) -> String {
        self.host.agent().settings().provider.id.to_string()
    }

    fn model_name(&self) -> String {
        let settings = self.host.agent().settings();
        match self.model.as_ref().unwrap_or(&settings.model.name) {
            unnamed if unnamed.is_empty() => "a script".into(),
            name => format!("{name} at {}", settings.provider.id),
        }
    }

    fn thread(&self) -> Result<&Thread, Failure> {
        self.open.as_ref().map(|(thread, _)| thread).ok_or_else(no_thread)
    }

    fn threads(&self) -> Result<Threads, Failure> {
        self.host.agent().threads().map_err(saved::failure)
    }
}

fn no_thread() -> Failure {
    Failure::Usage("no thread is open; use /new".into())
}
