//! Owns a connection and its tasks, and repeats a request until its result is final.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::timeout;
use toolyard_base::lock;
use toolyard_extension_api::{FormReply, Json, JsonKind};

use super::Project;
use super::error::SessionError;
use super::http::Http;
use super::inbox::{Inbox, PAGE_FIRST};
use super::limits::Limits;
use super::listeners::{LastStderr, OnToolsChanged};
use super::outgoing::{Backlog, Params};
use super::questions::{ELICIT, MAX_QUESTIONS};
use super::stdio::{self, Stdio};
use super::wire::{CLOSED, Extras, Link, Wire};
use crate::elicitation;
use crate::endpoint::Endpoint;
use crate::json::{off_worker, pick};
use crate::remote::Remote;

/// How often a server may hand back its state and ask to be called again.
const MAX_ROUNDS: u32 = 10;
/// How long closing waits for the last cancellations to go out.
const CANCEL_GRACE: Duration = Duration::from_millis(500);

pub(super) struct Client {
    pub(super) wire: Arc<Wire>,
    tasks: Mutex<JoinSet<()>>,
}

enum Round {
    Final(Json),
    /// The server's requests by their keys, and the state to hand back.
    Again(Vec<(String, Json)>, Option<Json>),
}

impl Client {
    pub(super) fn connect(
        endpoint: &Endpoint,
        project: &Project,
        limits: Limits,
        changed: OnToolsChanged,
        last_stderr: LastStderr,
    ) -> Result<Self, String> {
        let ((replies, unsent_replies), (cancels, unsent_cancels)) = (Backlog::new(), Backlog::new());
        let inbox = |secrets, keeper| {
            Arc::new(Inbox::new(limits, project.clone(), secrets, keeper, changed, last_stderr, replies))
        };
        let version = Arc::default();
        let mut tasks = JoinSet::new();
        let (inbox, link) = match endpoint {
            Endpoint::Stdio { command, args, env, pass_env, cwd } => {
                let inbox = inbox(stdio::secrets(env, pass_env), None);
                let command = stdio::command(command, args, env, pass_env, cwd.as_deref(), &project.folder)?;
                let stdio = Stdio::start(command, &inbox, &mut tasks)?;
                (inbox, Link::Stdio(stdio))
            }
            Endpoint::Http { address, keeper } => {
                let remote = Remote::new(address)?;
                let inbox = inbox(remote.secrets.clone(), keeper.clone());
                let http = Http::new(remote, Arc::clone(&inbox), Arc::clone(&version));
                (inbox, Link::Http(Arc::new(http)))
            }
        };
        let wire = Arc::new(Wire { inbox, link, version, cancels, last_id: 0.into() });
        let client = Self { wire, tasks: Mutex::new(tasks) };
        for unsent in [unsent_replies, unsent_cancels] {
            let wire = Arc::clone(&client.wire);
            client.spawn(async move { unsent.pour(|message| wire.tell(message)).await });
        }
        Ok(client)
    }

    pub(super) fn inbox(&self) -> &Arc<Inbox> {
        &self.wire.inbox
    }

    /// Runs a task for as long as the connection lasts.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let inbox = Arc::clone(self.inbox());
        lock(&self.tasks).spawn(async move {
            tokio::select! { () = task => {}, _ = inbox.closed() => {} }
        });
    }

    /// Asks until the result is final.
    pub(super) async fn complete(
        &self,
        method: &'static str,
        params: Params,
        extras: Extras,
    ) -> Result<Json, SessionError> {
        let mut added = Params::new();
        for round in 0..MAX_ROUNDS {
            let params = params.iter().chain(&added).cloned().collect();
            let result = match self.wire.request(method, params, extras.clone()).await {
                Err(SessionError::NotSent(why)) if round > 0 => Err(SessionError::Lost(why)),
                Err(SessionError::Demand(why, error)) if error.at("code").as_i64() == Some(PAGE_FIRST) => {
                    if self.pages_visited(&error, &extras).await? {
                        continue;
                    }
                    Err(SessionError::Rpc(format!(
                        "the user has not opened a page that the server needs first: {why}"
                    )))
                }
                result => result,
            }?;
            let inbox = Arc::clone(self.inbox());
            let (requests, state) =
                match off_worker(result.text().len(), move || Round::of(result, &inbox)).await? {
                    Round::Final(result) => return Ok(result),
                    Round::Again(requests, state) => (requests, state),
                };
            let mut responses = Vec::new();
            for (key, request) in requests {
                responses.push(if request.at("method") == ELICIT {
                    (key, elicitation::result(self.ask(&request.at("params").into(), &extras).await?))
                } else {
                    (key, self.inbox().project.roots(extras.folder.as_deref()))
                });
            }
            added = Params::from_iter(
                (!responses.is_empty()).then(|| ("inputResponses", Json::object(responses))),
            );
            added.extend(state.map(|state| ("requestState", state)));
            tokio::time::sleep(Duration::from_millis(50) * round).await;
        }
        Err(SessionError::Rpc(format!("the server still answered input_required after {MAX_ROUNDS} rounds")))
    }

    async fn ask(&self, params: &Json, extras: &Extras) -> Result<FormReply, SessionError> {
        let Some(asker) = &extras.asker else { return Ok(FormReply::Declined) };
        Box::pin(asker.ask(params)).await.map_err(|fault| {
            SessionError::Rpc(format!(
                "the server's question cannot be asked: {}",
                self.inbox().quote(&fault)
            ))
        })
    }

    /// Whether the person has been to every page that the error names.
    async fn pages_visited(&self, error: &Json, extras: &Extras) -> Result<bool, SessionError> {
        let pages: Vec<_> =
            error.at("data").at("elicitations").items().take(MAX_QUESTIONS).map(Json::from).collect();
        for page in &pages {
            if page.at("mode") != "url" || !matches!(self.ask(page, extras).await?, FormReply::Filled(_)) {
                return Ok(false);
            }
        }
        Ok(!pages.is_empty())
    }

    pub(super) async fn close(&self) {
        let was_open = self.inbox().why_closed().is_none();
        // Cancellations of calls that were just dropped go out first.
        tokio::task::yield_now().await;
        _ = timeout(CANCEL_GRACE, self.wire.cancels.emptied()).await;
        self.inbox().close(CLOSED);
        match &self.wire.link {
            Link::Stdio(stdio) => stdio.stop().await,
            Link::Http(http) if was_open => http.end_session().await,
            Link::Http(_) => {}
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.inbox().close(CLOSED);
        if let Link::Stdio(stdio) = &self.wire.link {
            stdio.kill();
        }
    }
}

impl Round {
    fn of(result: Json, inbox: &Inbox) -> Result<Self, SessionError> {
        let [kind, questions, state] = pick(result.view(), ["resultType", "inputRequests", "requestState"]);
        // Revisions before 2026 have no such field.
        if kind.is_null() || kind == "complete" {
            return Ok(Self::Final(result));
        } else if kind != "input_required" {
            return Err(SessionError::Lost(format!(
                "the server answered with the resultType {}, which is not supported, and not with a result",
                inbox.quote(kind.text())
            )));
        }
        let questions: Vec<_> = questions.fields().take(MAX_QUESTIONS + 1).collect();
        if questions.len() > MAX_QUESTIONS {
            return Err(SessionError::Rpc(format!(
                "the server asks for more inputs at once than the limit of {MAX_QUESTIONS}"
            )));
        }
        let state = (state.kind() == JsonKind::String).then(|| state.into());
        let is_known = |method| method == "roots/list" || method == ELICIT;
        if (questions.is_empty() && state.is_none())
            || !questions.iter().all(|(_, question)| is_known(question.at("method")))
        {
            return Err(SessionError::Rpc(
                "the server needs more input to finish (input_required), of a kind that is not supported; \
                 give everything in the arguments, or use another tool"
                    .into(),
            ));
        }
        Ok(Self::Again(
            questions.into_iter().map(|(key, question)| (key.into(), question.into())).collect(),
            state,
        ))
    }
}
