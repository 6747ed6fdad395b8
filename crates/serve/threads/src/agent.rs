//! An agent as its own host.

use std::path::PathBuf;

use toolyard_agent::{Agent, ThreadSummary};
use toolyard_extension_api::{ApprovalPolicy, Environments, SandboxMode, async_trait};

use crate::host::{Granted, Place, Refusal, ThreadHost, Wish};

const FIXED: &str = "this server has one environment for all threads";

/// Every thread gets the agent's model and environment, so a wish for another folder or other limits is refused.
#[async_trait]
impl ThreadHost for Agent {
    fn agent(&self) -> &Agent {
        self
    }

    async fn grant(&self, wish: &Wish, stored: Option<&ThreadSummary>) -> Result<Granted, Refusal> {
        let environments = self.thread().context().capabilities().get::<Environments>();
        let environment = environments.and_then(|set| set.get(&set.infos().first()?.id));
        let remembered = stored.and_then(|thread| thread.folder.clone()).map(Into::into);
        let wished = wish.folder.as_ref().map(|folder| {
            folder.canonicalize().map_err(|error| Refusal::Folder(folder.clone(), error.to_string()))
        });
        let wished = wished.transpose()?;
        let restrictions = stored.map(|thread| thread.restrictions.clone()).unwrap_or_default();
        let mut place = Place { model: self.settings().model.name.clone(), ..Place::default() };

        match environment {
            // Nothing acts on the folder, which only says where the thread is listed.
            None => {
                place.folder = wished.or(remembered).or(std::env::current_dir().ok()).unwrap_or_default();
                place.sandbox_mode = wish.sandbox_mode.unwrap_or(SandboxMode::ReadOnly);
                place.approval_policy = wish.approval_policy.unwrap_or_default();
            }
            Some(environment) => {
                let info = environment.info();
                place.folder = environment.cwd().to_owned();
                place.network = !info.offline;
                place.sandbox_mode = match (info.unconfined, info.read_only) {
                    (true, _) => SandboxMode::DangerFullAccess,
                    (_, true) => SandboxMode::ReadOnly,
                    _ => SandboxMode::WorkspaceWrite,
                };
                place.approval_policy = match (info.untrusted, info.never_asks) {
                    (true, _) => ApprovalPolicy::Untrusted,
                    (_, true) => ApprovalPolicy::Never,
                    _ => ApprovalPolicy::OnRequest,
                };
                if let Some(other) = wished.filter(|folder| *folder != place.folder) {
                    return Err(Refusal::Folder(other, format!("{FIXED}, in {}", place.folder.display())));
                }
                let Place { sandbox_mode: mode, approval_policy: policy, .. } = place;
                let needed_mode =
                    wish.sandbox_mode.or(restrictions.sandbox_mode.map(|own| own.stricter(mode)));
                let needed_policy =
                    wish.approval_policy.or(restrictions.approval_policy.map(|own| own.stricter(policy)));
                let gains_network =
                    place.network && restrictions.network == Some(false) && !wish.wants_network;
                if needed_mode.is_some_and(|it| it != mode)
                    || needed_policy.is_some_and(|it| it != policy)
                    || gains_network
                {
                    return Err(Refusal::Other(format!("{FIXED}, so none can have other limits")));
                }
                let is_exposed = |file: &&PathBuf| {
                    let real = file.canonicalize().unwrap_or_else(|_| file.to_path_buf());
                    mode == SandboxMode::WorkspaceWrite
                        && [file, &real].iter().any(|it| it.starts_with(&place.folder))
                };
                if let Some(file) = wish.protected.iter().find(is_exposed) {
                    return Err(Refusal::Other(format!(
                        "{FIXED}, in which commands can change {}; an MCP server runs unconfined, so keep it outside the project",
                        file.display()
                    )));
                }
            }
        }
        Ok(Granted::new(self.thread_options().folder(&place.folder), place, restrictions))
    }
}
