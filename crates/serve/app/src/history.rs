//! `thread/list` and `thread/read`, and threads as they are sent.

use std::path::Path;

use serde_json::json;
use toolyard_agent::{ThreadFilter, ThreadStatus, ThreadSummary, TranscriptTurn};
use toolyard_extension_api::Json;
use toolyard_serve_rpc::{RpcError, read};
use toolyard_serve_threads::{Order, items_of, page};

use crate::items;
use crate::params::{self, Direction, ListThreads, ReadThread, SortKey};
use crate::server::{Client, Served, Server, unreadable};

const PAGE: usize = 25;

impl Server {
    pub(crate) async fn list_threads(&self, client: &Client, id: &Json, all: &Json) -> Result<(), RpcError> {
        let params: ListThreads = read(all)?;
        let filter =
            params.parent_thread_id.clone().map_or_else(ThreadFilter::roots, ThreadFilter::children_of);
        let folders = params.cwd.map(|cwd| cwd.resolved());
        let filter = match folders.as_deref() {
            Some([only]) => filter.with_folder(only),
            _ => filter,
        };
        let mut threads = match self.host.agent().threads() {
            // None is ever archived.
            Ok(threads) if params.archived != Some(true) => {
                threads.find(&filter).await.map_err(unreadable)?
            }
            _ => Vec::new(),
        };
        let term = params.search_term.unwrap_or_default().to_lowercase();
        threads.retain(|thread| {
            let is_there =
                |folder: &std::path::PathBuf| thread.folder.as_deref().map(Path::new) == Some(folder);
            folders.as_ref().is_none_or(|folders| folders.iter().any(is_there))
                && thread.first_prompt.to_lowercase().contains(&term)
        });
        let order = Order {
            by_change: params.sort_key.is_some_and(|key| key != SortKey::CreatedAt),
            ascending: params.sort_direction == Some(Direction::Asc),
        };
        let (threads, next) = page(threads, order, params.cursor.as_deref(), params.limit.unwrap_or(PAGE))
            .map_err(RpcError::params)?;
        let data = Json::array(threads.iter().map(|thread| self.thread_json(thread, Vec::new())));
        self.peer.reply(id, Json::from(json!({"nextCursor": next})).with("data", data));
        client.warn(None, params::ignored(all, |name| ListThreads::PARAMETERS.contains(&name)));
        Ok(())
    }

    pub(crate) async fn read_thread(&self, id: &Json, params: &ReadThread) -> Result<(), RpcError> {
        let thread = match (self.threads.get(&params.thread_id), params.include_turns == Some(true)) {
            (Some(served), true) if served.is_ephemeral => {
                return Err(RpcError::invalid(
                    "an `ephemeral` thread keeps no turns; leave out `includeTurns`",
                ));
            }
            (Some(served), true) => self.open_thread_json(&served, self.turns(&served).await?),
            (Some(served), false) => self.open_thread_json(&served, Vec::new()),
            (None, true) => {
                let threads = self.host.agent().threads().map_err(unreadable)?;
                let transcript = threads.transcript(&params.thread_id).await.map_err(unreadable)?;
                self.thread_json(&transcript.summary, transcript.turns)
            }
            (None, false) => self.thread_json(&self.summary(&params.thread_id).await?, Vec::new()),
        };
        self.peer.reply(id, Json::object([("thread", thread)]));
        Ok(())
    }

    pub(crate) async fn summary(&self, id: &str) -> Result<ThreadSummary, RpcError> {
        self.host.agent().threads().map_err(unreadable)?.summary(id).await.map_err(unreadable)
    }

    /// Those of a thread that is open. It has no log before its first.
    pub(crate) async fn turns(&self, served: &Served) -> Result<Vec<TranscriptTurn>, RpcError> {
        let (thread, threads) = (served.session.thread(), self.host.agent().threads().map_err(unreadable)?);
        match threads.transcript(thread.id()).await {
            Err(toolyard_agent::LogError::NotFound(_)) => Ok(Vec::new()),
            transcript => Ok(transcript.map_err(unreadable)?.turns),
        }
    }

    pub(crate) fn open_thread_json(&self, served: &Served, turns: Vec<TranscriptTurn>) -> Json {
        let mut summary = served.session.thread().summary();
        if summary.turns == 0 {
            (summary.created_at, summary.updated_at) = (served.opened_at, served.opened_at);
        }
        self.thread_json(&summary, turns).with("ephemeral", served.is_ephemeral)
    }

    fn thread_json(&self, summary: &ThreadSummary, turns: Vec<TranscriptTurn>) -> Json {
        let open = self.threads.get(&summary.id);
        let is_running = open.as_ref().is_some_and(|served| served.session.is_running());
        let status = match (&open, summary.status) {
            (Some(_), ThreadStatus::Waiting) if is_running => {
                json!({"type": "active", "activeFlags": ["waitingOnApproval"]})
            }
            (Some(_), _) if is_running => json!({"type": "active", "activeFlags": []}),
            (Some(_), _) => json!({"type": "idle"}),
            (None, ThreadStatus::Unreadable) => json!({"type": "systemError"}),
            (None, _) => json!({"type": "notLoaded"}),
        };
        // A log of the first format has no folder, and is resumed in the server's.
        let folder =
            summary.folder.clone().map(Into::into).or(std::env::current_dir().ok()).unwrap_or_default();
        let last = turns.len();
        let turns = (1..)
            .zip(turns)
            .map(|(number, turn)| self.turn_json(turn, &folder, is_running && number == last));
        items::thread(summary, &folder, self.provider(), status).with("turns", Json::array(turns))
    }

    fn turn_json(&self, turn: TranscriptTurn, folder: &Path, is_running: bool) -> Json {
        let status = match turn.status {
            ThreadStatus::Completed => "completed",
            ThreadStatus::Failed => "failed",
            ThreadStatus::Waiting => "inProgress",
            ThreadStatus::Unfinished if is_running => "inProgress",
            _ => "interrupted",
        };
        let error = turn.error.as_deref().map(|error| self.host.explain(error));
        let head =
            Json::from(items::turn(&turn.id, status, error.as_deref())).with("startedAt", turn.started_at);
        head.with("items", Json::array(items_of(turn, folder).iter().filter_map(items::item)))
    }
}
