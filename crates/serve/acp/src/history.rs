//! Saved sessions: their list, and what was said in one.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_agent::{Pace, ThreadFilter, ThreadStatus, ThreadSummary, Transcript};
use toolyard_extension_api::Json;
use toolyard_serve_rpc::RpcError;
use toolyard_serve_threads::{CallStatus, Item, Order, items_of, page};

use crate::calls;
use crate::editor::Editor;
use crate::server::{Server, unreadable};
use crate::updates::chunk;

const PAGE: usize = 100;

#[derive(Deserialize)]
pub(crate) struct List {
    cwd: Option<PathBuf>,
    cursor: Option<String>,
}

impl Server {
    pub(crate) async fn list(&self, id: &Json, params: List) -> Result<(), RpcError> {
        let folder = params.cwd.as_ref().map(|folder| folder.canonicalize().unwrap_or(folder.clone()));
        let filter = folder.into_iter().fold(ThreadFilter::roots(), ThreadFilter::with_folder);
        let mut threads = self.threads()?.find(&filter).await.map_err(unreadable)?;
        threads.retain(|thread| thread.folder.is_some() && thread.status != ThreadStatus::Unreadable);
        let order = Order { by_change: true, ascending: false };
        let (threads, next) =
            page(threads, order, params.cursor.as_deref(), PAGE).map_err(RpcError::params)?;
        // The editor's own spelling of its folder, which it may compare.
        let sessions: Value = threads.iter().map(|thread| info(thread, params.cwd.as_deref())).collect();
        self.peer.reply(id, json!({"sessions": sessions, "nextCursor": next}));
        Ok(())
    }
}

fn info(thread: &ThreadSummary, folder: Option<&Path>) -> Value {
    let updated =
        i64::try_from(thread.updated_at).ok().and_then(|time| jiff::Timestamp::from_second(time).ok());
    json!({
        "sessionId": thread.id,
        "cwd": folder.map(Path::to_string_lossy).or(thread.folder.as_deref().map(Into::into)),
        "title": thread.first_prompt.lines().next(),
        "updatedAt": updated.map(|time| time.to_string()),
    })
}

pub(crate) async fn replay(editor: &Editor, transcript: Transcript, folder: &Path) {
    let session = &transcript.summary.id;
    for item in transcript.turns.into_iter().flat_map(|turn| items_of(turn, folder)) {
        editor.peer.room().await;
        match item {
            Item::Input { id, message } => {
                editor.update(session, "user_message_chunk", chunk(&id, &message.text()))
            }
            Item::Text { id, text, .. } => editor.update(session, "agent_message_chunk", chunk(&id, &text)),
            Item::Call(mut call) => {
                // The next prompt gives it up.
                if call.status == CallStatus::Open {
                    call.status = CallStatus::Failed;
                }
                editor.update(session, "tool_call", calls::whole(&call.id, &call, folder));
            }
            Item::Compaction { .. } => {}
        }
    }
}
