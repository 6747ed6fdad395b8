//! `session/new`, `session/load` and `session/resume`.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use toolyard_agent::{LogError, ThreadSummary};
use toolyard_extension_api::{Json, TenantPart, UserInput};
use toolyard_serve_rpc::RpcError;
use toolyard_serve_threads::{Refusal, Session, Wish};

use crate::asking::Asker;
use crate::editor::Editor;
use crate::history;
use crate::modes;
use crate::server::{Served, Server, unreadable};
use crate::servers::{self, EditorsServer};
use crate::updates::Reporter;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Open {
    cwd: PathBuf,
    #[serde(default)]
    mcp_servers: Vec<EditorsServer>,
}

/// The saved thread that a session continues.
pub(crate) enum Past {
    None,
    /// The editor is sent all of it.
    Shown(String),
    Kept(String),
}

impl Server {
    pub(crate) async fn open(
        &self,
        editor: &Editor,
        id: &Json,
        params: Open,
        past: Past,
    ) -> Result<(), RpcError> {
        if !params.cwd.is_absolute() {
            return Err(RpcError::params("`cwd` must be an absolute path"));
        }
        let (resumed, stored) = match &past {
            Past::None => (None, None),
            Past::Shown(thread) | Past::Kept(thread) => (Some(&**thread), self.stored(thread).await?),
        };
        let (servers, mut warnings) =
            servers::usable(params.mcp_servers, &self.host.settings().mcp_namespaces);
        let mut wish = Wish::default();
        wish.protected = servers::connect(&servers, &params.cwd, None)?.files();
        (wish.folder, wish.is_users) = (Some(params.cwd), true);
        let mut granted = self.host.grant(&wish, stored.as_ref()).await.map_err(|refusal| match refusal {
            Refusal::Folder(..) | Refusal::Outside(_) => RpcError::params(refusal),
            _ => RpcError::internal(refusal),
        })?;
        let mcp = servers::connect(&servers, &granted.place.folder, Some(&granted.place))?;
        warnings.extend(granted.kept.iter().map(|own| format!("the session keeps its stricter `{own}`")));
        warnings.append(&mut granted.notes);

        let keep = self.sessions.reserve().map_err(|full| RpcError::invalid(format!("{full}; close one")))?;
        let folder = granted.place.folder.clone();
        granted.options = granted.options.pace(self.peer.clone()).data(mcp.clone());
        if let Some(thread) = resumed.filter(|_| stored.is_none()) {
            granted.options = granted.options.id(thread);
        }
        let asker = Arc::new(Asker::new(editor.clone()));
        let user_input = editor.has_forms.then(|| asker.clone() as Arc<dyn UserInput>);
        let reporter =
            Reporter::new(editor.clone(), folder.clone(), self.host.agent().settings().model.context_window);
        let saved = resumed.filter(|_| stored.is_some());
        let session =
            Session::open(granted, saved, reporter, asker.clone(), user_input).await.map_err(unreadable)?;
        let thread_id = session.thread().id().to_owned();
        asker.belongs_to(&thread_id);
        session.thread().context().add_secrets(mcp.secrets());
        if let (Past::Shown(_), Some(thread)) = (&past, saved) {
            history::replay(editor, self.threads()?.transcript(thread).await.map_err(unreadable)?, &folder)
                .await;
        }
        mcp.start();

        let mut result = json!({"modes": modes::describe(session.thread())});
        if resumed.is_none() {
            result["sessionId"] = thread_id.as_str().into();
        }
        keep(&thread_id, Served { session, mcp });
        self.peer.reply(id, result);
        warnings.iter().for_each(|warning| editor.warn(&thread_id, warning));
        Ok(())
    }

    /// Closes it first, if it is open: an editor loads a session again when it reopens its panel, perhaps with other
    /// servers. `None` for one that has had nothing to save.
    async fn stored(&self, thread: &str) -> Result<Option<ThreadSummary>, RpcError> {
        let (threads, was_open) = (self.threads()?, self.release(thread).await);
        match threads.summary(thread).await {
            Err(LogError::NotFound(_)) if was_open => Ok(None),
            summary => summary.map(Some).map_err(unreadable),
        }
    }
}
