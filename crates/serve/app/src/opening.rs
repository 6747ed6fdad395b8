//! `thread/start`, `thread/resume` and `thread/fork`.

use std::sync::Arc;

use serde_json::json;
use toolyard_agent::{ThreadStatus, ThreadSummary, TranscriptItem, TranscriptTurn};
use toolyard_dynamic::{Declarations, DynamicClient};
use toolyard_extension_api::{Asks, Json};
use toolyard_serve_rpc::{RpcError, read};
use toolyard_serve_threads::{Granted, Session, TooMany};

use crate::access::{self, Access};
use crate::events::Reporter;
use crate::params::{self, ForkThread, OpenThread};
use crate::requests::Asker;
use crate::reviewer::{self, Reviewer};
use crate::server::{Client, Served, Server, unreadable};
use crate::standing::Standing;

/// What a request wants of the thread that it opens.
struct Request {
    own: OpenThread,
    access: Access,
    ignored: Option<String>,
}

impl Request {
    fn read(params: &Json, more: &[&str], provider: &str) -> Result<Self, RpcError> {
        let (access, ignored) = params::rest(params, &[&OpenThread::PARAMETERS, more].concat(), provider)?;
        Ok(Self { own: OpenThread::read(params)?, access, ignored })
    }

    /// The saved thread that it names.
    fn source(&self) -> Result<String, RpcError> {
        if self.own.ephemeral == Some(true) {
            return Err(RpcError::params("only a new thread can be `ephemeral`"));
        }
        self.own.thread_id.clone().ok_or_else(|| RpcError::params("missing field `threadId`"))
    }
}

/// A thread that is ready to be opened.
struct Described {
    granted: Granted,
    reviewer: Reviewer,
    standing: Standing,
    is_ephemeral: bool,
    warnings: Vec<String>,
}

impl Server {
    pub(crate) async fn start_thread(
        &self,
        client: &Client,
        id: &Json,
        params: Json,
    ) -> Result<(), RpcError> {
        let (request, keep) =
            (Request::read(&params, &[], self.provider())?, self.threads.reserve().map_err(too_many)?);
        drop(params);
        let (served, warnings) =
            self.open(client, self.describe(client, request, Standing::default(), None).await?, None).await?;
        let served = keep(served.session.thread().clone().id(), served);
        let thread = self.open_thread_json(&served, Vec::new());
        self.peer.reply(id, self.opened(&served, &thread));
        client.notify("thread/started", Json::object([("thread", thread)]));
        client.warn(Some(served.session.thread().id()), warnings);
        Ok(())
    }

    pub(crate) async fn resume_thread(
        &self,
        client: &Client,
        id: &Json,
        params: Json,
    ) -> Result<(), RpcError> {
        let request = Request::read(&params, &[], self.provider())?;
        drop(params);
        let (thread_id, wants_turns) = (request.source()?, !request.own.exclude_turns.unwrap_or(false));
        if let Some(served) = self.threads.get(&thread_id) {
            return self.resume_open(client, id, served, request).await;
        }
        let keep = self.threads.reserve().map_err(too_many)?;
        let stored = self.summary(&thread_id).await?;
        let described = self.describe(client, request, Standing::default(), Some(&stored)).await?;
        let (served, mut warnings) = self.open(client, described, Some(&thread_id)).await?;
        let may_go_on = matches!(
            served.session.thread().summary().status,
            ThreadStatus::Waiting | ThreadStatus::Unfinished
        );
        let turns = if wants_turns || may_go_on { self.turns(&served).await? } else { Vec::new() };
        let asked =
            turns.last().filter(|_| may_go_on).and_then(|last| has_asked(&served, last, &mut warnings));

        let served = keep(&thread_id, served);
        let mut thread = self.open_thread_json(&served, if wants_turns { turns } else { Vec::new() });
        if asked.is_some() {
            thread = thread.with("status", json!({"type": "active", "activeFlags": []}));
        }
        self.peer.reply(id, self.opened(&served, &thread));
        client.warn(Some(&thread_id), warnings);
        asked.into_iter().for_each(|items| served.session.go_on(items));
        Ok(())
    }

    pub(crate) async fn fork_thread(&self, client: &Client, id: &Json, params: Json) -> Result<(), RpcError> {
        let (request, cut): (_, ForkThread) =
            (Request::read(&params, &ForkThread::PARAMETERS, self.provider())?, read(&params)?);
        drop(params);
        let (source, wants_turns) = (request.source()?, !request.own.exclude_turns.unwrap_or(false));
        let keep = self.threads.reserve().map_err(too_many)?;
        let (threads, stored) =
            (self.host.agent().threads().map_err(unreadable)?, self.summary(&source).await?);
        // Before the copy is made, so that a refusal leaves none behind.
        let earlier = self.threads.get(&source).map(|open| open.standing().clone()).unwrap_or_default();
        let described = self.describe(client, request, earlier, Some(&stored)).await?;
        let mut count = None;
        if let Some((turn_id, included)) = cut.end()? {
            let turns = threads.transcript(&source).await.map_err(unreadable)?.turns;
            let place = turns.iter().position(|turn| turn.id == turn_id);
            count = Some(
                included
                    + place.ok_or_else(|| RpcError::params(format!("the thread has no turn `{turn_id}`")))?,
            );
        }
        let copy = threads.fork(&source, count).await.map_err(unreadable)?;
        let (served, warnings) = self.open(client, described, Some(&copy)).await?;
        let turns = if wants_turns { self.turns(&served).await? } else { Vec::new() };

        let served = keep(&copy, served);
        let thread = |turns| self.open_thread_json(&served, turns).with("forkedFromId", &*source);
        self.peer.reply(id, self.opened(&served, &thread(turns)));
        client.notify("thread/started", Json::object([("thread", thread(Vec::new()))]));
        client.warn(Some(&copy), warnings);
        Ok(())
    }

    async fn resume_open(
        &self,
        client: &Client,
        id: &Json,
        served: Arc<Served>,
        request: Request,
    ) -> Result<(), RpcError> {
        let (own, thread_id) = (request.own, served.session.thread().id().to_owned());
        if own.dynamic_tools.is_some()
            || own.base_instructions.is_some()
            || own.developer_instructions.is_some()
        {
            return Err(RpcError::invalid(format!(
                "thread `{thread_id}` is open; send `thread/unsubscribe` first to change its tools or instructions"
            )));
        }
        let (served, other_model) = self.change(client, served, &request.access).await?;
        let wants_turns = own.exclude_turns != Some(true) && !served.is_ephemeral;
        let turns = if wants_turns { self.turns(&served).await? } else { Vec::new() };
        self.peer.reply(id, self.opened(&served, &self.open_thread_json(&served, turns)));
        client.warn(Some(&thread_id), request.ignored.into_iter().chain(other_model));
        Ok(())
    }

    /// Gives an open thread what a request asks for, from now on. The warning names a model that it does not get.
    pub(crate) async fn change(
        &self,
        client: &Client,
        mut served: Arc<Served>,
        access: &Access,
    ) -> Result<(Arc<Served>, Option<String>), RpcError> {
        let (earlier, asked) = (served.standing().clone(), access.standing());
        let standing = asked.over(earlier.clone());
        let is_other = (&standing.model, &standing.effort) != (&earlier.model, &earlier.effort);
        let model =
            if is_other { self.host.model_for(&standing.wish()).map_err(RpcError::invalid)? } else { None };
        if let Some(name) = access.difference(served.session.place()) {
            served = self.reopen(client, &served, access, name).await?;
        }
        let thread = served.session.thread();
        if let Some(model) = model {
            thread.set_model(model);
            *served.standing() = standing;
        }
        if let Some(named) = access.reviewer() {
            let mut restrictions = thread.summary().restrictions;
            restrictions.reviewer = reviewer::remembered(named, &client.name);
            thread.set_restrictions(restrictions);
            served.reviewer.set(named);
        }
        let warning = access.other_model(&model_of(&served));
        Ok((served, warning))
    }

    /// Another environment takes another opening, which also ends the processes that run under the old limits.
    async fn reopen(
        &self,
        client: &Client,
        old: &Served,
        access: &Access,
        changed: &str,
    ) -> Result<Arc<Served>, RpcError> {
        let (stored, standing) = (old.session.thread().summary(), old.standing().clone());
        if old.session.is_running() || (old.is_ephemeral && stored.turns > 0) {
            return Err(RpcError::params(format!(
                "`{changed}` cannot change while a turn runs, or after an `ephemeral` thread's first; it has {}",
                access::describe(old.session.place())
            )));
        }
        let mut described = self.grant(client, access, standing, Some(&stored), old.is_ephemeral).await?;
        old.session.close().await;
        self.threads.remove(&stored.id);
        let keep = self.threads.reserve().map_err(too_many)?;
        let is_saved = !old.is_ephemeral && (stored.turns > 0 || self.summary(&stored.id).await.is_ok());
        described.granted.options = described.granted.options.id(&*stored.id);
        let (served, _) = self.open(client, described, is_saved.then_some(&stored.id)).await?;
        Ok(keep(&stored.id, served))
    }

    async fn describe(
        &self,
        client: &Client,
        Request { own, access, ignored }: Request,
        earlier: Standing,
        stored: Option<&ThreadSummary>,
    ) -> Result<Described, RpcError> {
        let mut standing = access.standing();
        (standing.base_instructions, standing.developer_instructions) =
            (own.base_instructions, own.developer_instructions);
        if let Some(declared) = own.dynamic_tools {
            // Each schema is compiled, which can take seconds in all.
            let checked = tokio::task::spawn_blocking(move || Declarations::from_exact(&declared)).await;
            standing.tools = Some(checked.map_err(RpcError::internal)?.map_err(RpcError::invalid)?);
        }
        let is_ephemeral = own.ephemeral == Some(true) || self.host.agent().threads().is_err();
        let mut described = self.grant(client, &access, standing.over(earlier), stored, is_ephemeral).await?;
        described.warnings.extend(ignored);
        Ok(described)
    }

    async fn grant(
        &self,
        client: &Client,
        access: &Access,
        mut standing: Standing,
        stored: Option<&ThreadSummary>,
        is_ephemeral: bool,
    ) -> Result<Described, RpcError> {
        let mut granted = access.grant(&*self.host, standing.wish(), stored).await?;
        standing.model = Some(granted.place.model.clone());
        if let Some(named) = access.reviewer().or(stored.is_none().then_some(reviewer::USER)) {
            granted.restrictions.reviewer = reviewer::remembered(named, &client.name);
        }
        let reviewer = Reviewer::new(granted.restrictions.reviewer.as_deref(), &client.name);

        let mut options = granted.options.pace(self.peer.clone());
        options = standing.tools.iter().fold(options, |options, tools| options.data(tools.clone()));
        options =
            standing.base_instructions.iter().fold(options, |options, base| options.instructions(&**base));
        options = standing
            .developer_instructions
            .iter()
            .fold(options, |options, more| options.more_instructions(more));
        granted.options = if is_ephemeral { options.ephemeral() } else { options };

        let kept = granted.kept.iter().map(|own| {
            format!("the thread keeps its stricter `{own}`; name another in `thread/resume` to change that")
        });
        let warnings =
            kept.chain(granted.notes.clone()).chain(access.other_model(&granted.place.model)).collect();
        Ok(Described { granted, reviewer, standing, is_ephemeral, warnings })
    }

    async fn open(
        &self,
        client: &Client,
        Described { mut granted, reviewer, standing, is_ephemeral, warnings }: Described,
        resumed: Option<&str>,
    ) -> Result<(Served, Vec<String>), RpcError> {
        let asker = Arc::new(Asker { client: client.clone(), reviewer: reviewer.clone() });
        granted.options = granted.options.capability::<dyn DynamicClient>(asker.clone());
        let reporter = Reporter::new(client.clone(), Arc::clone(&self.host), granted.place.folder.clone());
        let session = Session::open(granted, resumed, reporter, asker.clone(), Some(asker)).await;
        Ok((Served::new(session.map_err(unreadable)?, reviewer, standing, is_ephemeral), warnings))
    }

    /// The result of each of these methods.
    fn opened(&self, served: &Served, thread: &Json) -> Json {
        let mut result = access::describe(served.session.place());
        result["model"] = model_of(served).into();
        result["modelProvider"] = self.provider().into();
        result["approvalsReviewer"] = served.reviewer.reported().into();
        Json::from(result).with("thread", thread)
    }
}

/// How many items the last turn has had, if it stopped at a question that this client can be asked again.
fn has_asked(served: &Served, last: &TranscriptTurn, warnings: &mut Vec<String>) -> Option<usize> {
    let questions = served.session.thread().questions();
    // The model's own question is a call that has started, and is safe to repeat.
    let asks_user = last.items.iter().any(|item| {
        matches!(item, TranscriptItem::Call { tool, output: None, .. } if tool.name() == "request_user_input")
    });
    if questions.iter().any(|question| !matches!(question.asks, Asks::Approval { .. })) {
        warnings.push(
            "the last turn waits for an answer that only `toolyard run --resume` can give; a new turn refuses it".into(),
        );
        return None;
    }
    if let Some(refusal) = served.reviewer.refusal().filter(|_| !questions.is_empty()) {
        warnings
            .push(reviewer::advice(&refusal, "the last turn's call still waits, and a new turn refuses it"));
        return None;
    }
    (asks_user || !questions.is_empty()).then_some(last.items.len())
}

fn model_of(served: &Served) -> String {
    served.standing().model.clone().unwrap_or_default()
}

fn too_many(error: TooMany) -> RpcError {
    RpcError::invalid(format!("{error}; close one with `thread/unsubscribe`"))
}
