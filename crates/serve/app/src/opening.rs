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
use crate::items::now_ms;
use crate::params::{self, ForkThread, OpenThread};
use crate::requests::Asker;
use crate::reviewer::{self, Reviewer};
use crate::server::{Client, Served, Server, unreadable};

/// What a request wants of the thread that it opens.
struct Request {
    own: OpenThread,
    access: Access,
    ignored: Option<String>,
}

impl Request {
    fn read(params: &Json, more: &[&str]) -> Result<Self, RpcError> {
        let (access, ignored) = params::rest(params, &[&OpenThread::PARAMETERS, more].concat())?;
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
        let (request, keep) = (Request::read(&params, &[])?, self.threads.reserve().map_err(too_many)?);
        drop(params);
        let (served, warnings) = self.open(client, self.describe(client, request, None).await?, None).await?;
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
        let request = Request::read(&params, &[])?;
        drop(params);
        let (thread_id, wants_turns) = (request.source()?, !request.own.exclude_turns.unwrap_or(false));
        if let Some(served) = self.threads.get(&thread_id) {
            return self.resume_open(client, id, &served, request).await;
        }
        let keep = self.threads.reserve().map_err(too_many)?;
        let stored = self.summary(&thread_id).await?;
        let described = self.describe(client, request, Some(&stored)).await?;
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
            (Request::read(&params, &ForkThread::PARAMETERS)?, read(&params)?);
        drop(params);
        let (source, wants_turns) = (request.source()?, !request.own.exclude_turns.unwrap_or(false));
        let keep = self.threads.reserve().map_err(too_many)?;
        let (threads, stored) =
            (self.host.agent().threads().map_err(unreadable)?, self.summary(&source).await?);
        // Before the copy is made, so that a refusal leaves none behind.
        let described = self.describe(client, request, Some(&stored)).await?;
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
        served: &Served,
        request: Request,
    ) -> Result<(), RpcError> {
        let (own, thread_id) = (request.own, served.session.thread().id());
        if own.dynamic_tools.is_some()
            || own.base_instructions.is_some()
            || own.developer_instructions.is_some()
        {
            return Err(RpcError::invalid(format!(
                "thread `{thread_id}` is open; send `thread/unsubscribe` first to change its tools or instructions"
            )));
        }
        let other_model = request.access.confirm(served)?;
        let wants_turns = own.exclude_turns != Some(true) && !served.is_ephemeral;
        let turns = if wants_turns { self.turns(served).await? } else { Vec::new() };
        self.peer.reply(id, self.opened(served, &self.open_thread_json(served, turns)));
        client.warn(Some(thread_id), request.ignored.into_iter().chain(other_model));
        Ok(())
    }

    async fn describe(
        &self,
        client: &Client,
        Request { own, access, ignored }: Request,
        stored: Option<&ThreadSummary>,
    ) -> Result<Described, RpcError> {
        let mut granted = access.grant(&*self.host, stored).await?;
        let named = access.reviewer().or(stored.is_none().then_some(reviewer::USER));
        granted.restrictions.reviewer = named.map(str::to_owned).or(granted.restrictions.reviewer);
        let reviewer = Reviewer::new(granted.restrictions.reviewer.as_deref(), &client.name);

        let mut options = granted.options.pace(self.peer.clone());
        if let Some(declared) = own.dynamic_tools {
            // Each schema is compiled, which can take seconds in all.
            let checked = tokio::task::spawn_blocking(move || Declarations::from_exact(&declared)).await;
            options = options.data(checked.map_err(RpcError::internal)?.map_err(RpcError::invalid)?);
        }
        options = own.base_instructions.into_iter().fold(options, |options, base| options.instructions(base));
        options =
            own.developer_instructions.iter().fold(options, |options, more| options.more_instructions(more));
        let is_ephemeral = own.ephemeral == Some(true) || self.host.agent().threads().is_err();
        granted.options = if is_ephemeral { options.ephemeral() } else { options };

        let kept = granted.kept.iter().map(|own| {
            format!("the thread keeps its stricter `{own}`; name another in `thread/resume` to change that")
        });
        let warnings =
            kept.chain(granted.notes.clone()).chain(ignored).chain(access.other_model(&granted.place));
        Ok(Described { warnings: warnings.collect(), granted, reviewer, is_ephemeral })
    }

    async fn open(
        &self,
        client: &Client,
        Described { mut granted, reviewer, is_ephemeral, warnings }: Described,
        resumed: Option<&str>,
    ) -> Result<(Served, Vec<String>), RpcError> {
        let asker = Arc::new(Asker { client: client.clone(), reviewer: reviewer.clone() });
        granted.options = granted.options.capability::<dyn DynamicClient>(asker.clone());
        let reporter = Reporter::new(client.clone(), Arc::clone(&self.host), granted.place.folder.clone());
        let session = Session::open(granted, resumed, reporter, asker.clone(), Some(asker)).await;
        let opened_at = now_ms() / 1000;
        Ok((Served { session: session.map_err(unreadable)?, reviewer, is_ephemeral, opened_at }, warnings))
    }

    /// The result of each of these methods.
    fn opened(&self, served: &Served, thread: &Json) -> Json {
        let mut result = access::describe(served.session.place());
        result["model"] = served.session.place().model.as_str().into();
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

fn too_many(error: TooMany) -> RpcError {
    RpcError::invalid(format!("{error}; close one with `thread/unsubscribe`"))
}
