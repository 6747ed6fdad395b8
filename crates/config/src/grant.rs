//! What a client's thread gets. A client may narrow the configuration, and never widen it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard::serve::threads::{Granted, Place, Refusal, ServerSettings, ThreadHost, Wish};
use toolyard::threads::{Restrictions, ThreadSummary};
use toolyard::{Agent, ApprovalPolicy, ModelClient, SandboxMode, async_trait};

use crate::budget::explain_limit;
use crate::config::Model;
use crate::error::ConfigError;
use crate::host::Host;
use crate::restrictions::{RememberedSettings, remember};
use crate::workspace::Workspace;

#[async_trait]
impl ThreadHost for Host {
    fn agent(&self) -> &Agent {
        &self.0.agent
    }

    async fn grant(&self, wish: &Wish, stored: Option<&ThreadSummary>) -> Result<Granted, Refusal> {
        let server = &self.0.workspace;
        let mut restrictions = stored.map(|thread| thread.restrictions.clone()).unwrap_or_default();
        let offered = offered(wish, server.freedom)?;
        let freedom = offered.within(&unnamed(wish, restrictions.clone()));
        if !wish.is_users && !allows_approval(server.freedom, freedom.approval) {
            return Err(Refusal::StoredApproval {
                stored: freedom.approval,
                allowed: server.freedom.approval,
            });
        }
        let (folder, note) = folder(wish, stored, server, freedom);
        let own =
            (freedom != server.freedom || folder != server.cwd || !wish.protected.is_empty()).then(|| {
                let mut recipe = server.recipe.clone();
                recipe.server_files.extend_from_slice(&wish.protected);
                recipe
                    .make(&folder, freedom)
                    .map_err(|error| Refusal::Folder(folder.clone(), error.to_string()))
            });
        let (environment, own) = own.transpose()?.unzip();
        let workspace = own.as_ref().unwrap_or(server);
        if !wish.is_users && !may_work_in(&workspace.cwd, server, freedom) {
            return Err(Refusal::Outside(workspace.cwd.clone()));
        }

        let refused = |error: ConfigError| Refusal::Other(error.to_string());
        let configured = &self.0.agent.settings().model.name;
        let is_other =
            wish.model.as_ref().is_some_and(|name| name != configured) || wish.reasoning_effort.is_some();
        let model = if is_other { self.model_for(wish)? } else { None };
        self.0.no_model.clone().filter(|_| model.is_none()).map_or(Ok(()), Err).map_err(refused)?;
        self.check_guards().await.map_err(refused)?;

        let place = place(workspace, model.as_ref().map_or(configured, |model| &model.model().name));
        let mut options =
            model.into_iter().fold(self.situated(workspace).await, |options, own| options.model(own));
        options = options.data(freedom.mode).data(freedom.approval);
        if let Some(local) = environment {
            options = options.capability(Arc::new(workspace.environments(local)));
        }
        remember(&mut restrictions, &self.0.config).map_err(refused)?;
        let mut granted = Granted::new(options, place, freedom.restrictions(restrictions));
        granted.kept = freedom.kept_from(offered).into_iter().map(|[own, _]| own).collect();
        granted.notes = note.into_iter().chain(workspace.warning.clone()).collect();
        Ok(granted)
    }

    fn model_for(&self, wish: &Wish) -> Result<Option<Arc<dyn ModelClient>>, Refusal> {
        let answers = matches!(self.0.config.model, Model::Configured | Model::Late);
        let client = answers
            .then(|| self.0.choice.client_with(wish.model.as_deref(), wish.reasoning_effort.as_deref()));
        client.transpose().map_err(|error| Refusal::Other(error.to_string()))
    }

    fn settings(&self) -> ServerSettings {
        let mut settings = self.0.server.clone();
        settings.mcp_namespaces = self.0.mcp.namespaces().map(String::from).collect();
        settings
    }

    fn explain(&self, error: &str) -> String {
        explain_limit(error)
            .map_or_else(|| error.to_owned(), |limit| format!("{limit}, or go on in a new turn"))
    }
}

/// What a new thread would get.
fn offered(wish: &Wish, server: RememberedSettings) -> Result<RememberedSettings, Refusal> {
    let (mode, approval) =
        (wish.sandbox_mode.unwrap_or(server.mode), wish.approval_policy.unwrap_or(server.approval));
    if mode.stricter(server.mode) != mode {
        return Err(Refusal::Sandbox(server.mode));
    }
    if !allows_approval(server, approval) {
        return Err(Refusal::Approval(server.approval));
    }
    Ok(RememberedSettings { mode, approval, ..server })
}

/// The thread's restrictions, but for those that the client names.
fn unnamed(wish: &Wish, mut stored: Restrictions) -> Restrictions {
    stored.sandbox_mode.take_if(|_| wish.sandbox_mode.is_some());
    stored.approval_policy.take_if(|_| wish.approval_policy.is_some());
    stored.network.take_if(|_| wish.wants_network);
    stored
}

fn allows_approval(server: RememberedSettings, approval: ApprovalPolicy) -> bool {
    match server.approval {
        ApprovalPolicy::OnRequest => true,
        // Whoever is asked can approve a way out of the sandbox.
        ApprovalPolicy::Never if server.mode == SandboxMode::DangerFullAccess => true,
        configured => approval == configured,
    }
}

fn may_work_in(folder: &Path, server: &Workspace, freedom: RememberedSettings) -> bool {
    server.freedom.mode == SandboxMode::DangerFullAccess
        || freedom.mode == SandboxMode::ReadOnly
        || place(server, "").contains(folder)
}

/// With a note, if that is not the one that the thread remembers.
fn folder(
    wish: &Wish,
    stored: Option<&ThreadSummary>,
    server: &Workspace,
    freedom: RememberedSettings,
) -> (PathBuf, Option<String>) {
    if let Some(wished) = &wish.folder {
        return (server.cwd.join(wished), None);
    }
    let Some(remembered) = stored.and_then(|thread| thread.folder.as_deref()).map(Path::new) else {
        return (server.cwd.clone(), None);
    };
    // A link in its place could lead anywhere.
    if remembered.canonicalize().is_ok_and(|now| now == remembered)
        && may_work_in(remembered, server, freedom)
    {
        return (remembered.to_owned(), None);
    }
    let note = format!(
        "the thread's folder {} is gone, or outside those that the server may write in, so it works in {}",
        remembered.display(),
        server.cwd.display()
    );
    (server.cwd.clone(), Some(note))
}

fn place(workspace: &Workspace, model: &str) -> Place {
    let (mut place, freedom) = (Place::default(), workspace.freedom);
    (place.folder, place.writable_roots) = (workspace.cwd.clone(), workspace.recipe.writable_roots.clone());
    (place.sandbox_mode, place.approval_policy) = (freedom.mode, freedom.approval);
    (place.network, place.model) = (freedom.has_network(), model.to_owned());
    place
}
