//! Tries each part of a configuration, and says how to mend what fails.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use toolyard::mcp::ServerState;
use toolyard::search::{Document, Finder, Lexical};
use toolyard::shell::Shell;
use toolyard::threads::ThreadFilter;
use toolyard::tools::Secrets;
use toolyard::{
    Agent, ApprovalPolicy, CallOutcome, CancellationToken, Environment, ModelClient, ModelErrorKind,
    SandboxMode, json,
};
use toolyard_base::lock;

use crate::config::Config;
use crate::host::Host;

/// How long a database or another machine has to answer.
const PATIENCE: Duration = Duration::from_secs(15);

/// How one part of a configuration is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The part, such as `sandbox`.
    pub subject: String,
    /// Whether it works.
    pub health: Health,
    /// What was found and, if need be, the mend. It holds no known secret.
    pub text: String,
}

/// Whether a part works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// It does.
    Fine,
    /// It may, or does less than one would expect.
    Doubtful,
    /// It cannot.
    Broken,
}

impl Health {
    fn of(self, subject: impl Into<String>, text: impl ToString) -> Finding {
        Finding { subject: subject.into(), health: self, text: text.to_string() }
    }
}

impl Config {
    /// Tries each part. It starts the MCP servers, runs `true` in the sandbox, and asks each provider for its list of
    /// models, which costs nothing. No hook runs.
    pub async fn examine(&self) -> Vec<Finding> {
        let warnings = Arc::new(Mutex::new(Vec::new()));
        let heard = Arc::clone(&warnings);
        let config = self.clone().late_model().without_embeddings().on_warning(move |warning| {
            lock(&heard).push(Health::Doubtful.of("configuration", warning));
        });
        let (mut secrets, path) = (Secrets::default(), self.path());
        let mut findings = match config.load() {
            Err(error) => vec![Health::Broken.of("configuration", error)],
            Ok(host) => {
                secrets.extend(host.secrets());
                let state = if path.exists() { "is read" } else { "does not exist, so the defaults hold" };
                let file = Health::Fine.of("configuration", format!("{} {state}", path.display()));
                [vec![file], host.closing(host.examine()).await].concat()
            }
        };
        findings.splice(1..1, std::mem::take(&mut *lock(&warnings)));
        findings.iter_mut().for_each(|finding| finding.text = secrets.mask(&finding.text).into_owned());
        findings
    }
}

impl Host {
    async fn examine(&self) -> Vec<Finding> {
        let (models, sandbox, store, machines, servers) = tokio::join!(
            self.examine_models(),
            self.examine_sandbox(),
            self.examine_store(),
            self.examine_machines(),
            self.examine_servers()
        );
        [
            models,
            vec![sandbox, store],
            self.examine_search().into_iter().collect(),
            machines,
            servers,
            self.examine_hooks().await,
            self.examine_plan().await,
        ]
        .concat()
    }

    async fn examine_models(&self) -> Vec<Finding> {
        if let Some(advice) = self.getting_started() {
            return vec![Health::Doubtful.of("model", advice)];
        }
        let checks = self.0.choice.each_client().map(|(name, client)| async move {
            let subject = format!("model {name}");
            let client = match client {
                Ok(client) => client,
                Err(error) => return Health::Broken.of(subject, error),
            };
            let provider = &client.provider().id;
            match client.check().await {
                Ok(()) => {
                    Health::Fine.of(subject, format!("`{provider}` answers, and has not refused the key"))
                }
                // The network may be away for now. A server on this machine is the user's to start.
                Err(error) if error.kind() != ModelErrorKind::Authentication && !client.is_local() => {
                    Health::Doubtful.of(subject, format!("its key could not be tried: {error}"))
                }
                Err(error) => Health::Broken.of(subject, error),
            }
        });
        futures::future::join_all(checks).await
    }

    async fn examine_sandbox(&self) -> Finding {
        let (workspace, freedom) = (&self.0.workspace, self.0.workspace.freedom);
        let local = match workspace.recipe.make(&workspace.cwd, freedom) {
            Ok((local, _)) => local,
            Err(error) => return Health::Broken.of("sandbox", error),
        };
        if freedom.mode == SandboxMode::DangerFullAccess {
            let gain =
                if cfg!(target_os = "linux") { "confine commands" } else { "be asked before each command" };
            return Health::Doubtful.of("sandbox", format!("there is none; remove `sandbox_mode` to {gain}"));
        }
        let unconfined =
            if freedom.approval == ApprovalPolicy::Never { Health::Broken } else { Health::Doubtful };
        if let (Err(_), Some(warning)) = (local.confinement(), &workspace.warning) {
            return unconfined.of(
                "sandbox",
                format!("{warning}; use Linux with Landlock, or an `[environments]` entry that has it"),
            );
        }
        // An agent of its own, so that none of the user's hooks or rules takes part.
        let agent = Agent::builder(self.0.choice.absent())
            .extension(Shell::new())
            .extension(local.approval_policy(ApprovalPolicy::Never));
        let Ok(thread) = agent.build().map(|agent| agent.thread()) else {
            return Health::Broken.of("sandbox", "it cannot be tried");
        };
        let is_unified = thread.plan().await.plan().get("exec_command").is_some();
        let (tool, input) = if is_unified {
            ("exec_command", json!({"cmd": "true"}))
        } else {
            ("shell_command", json!({"command": "true"}))
        };
        match (thread.call(tool, &input.to_string(), CancellationToken::new()).await, &workspace.warning) {
            (Ok(report), _) if report.outcome != CallOutcome::Completed => {
                unconfined.of("sandbox", report.text())
            }
            (Err(error), _) => Health::Broken.of("sandbox", error),
            (_, Some(warning)) => Health::Doubtful.of("sandbox", warning),
            _ => Health::Fine.of(
                "sandbox",
                format!(
                    "a command ran confined, as {} in {}",
                    json!(freedom.mode).as_str().unwrap_or_default(),
                    workspace.cwd.display()
                ),
            ),
        }
    }

    async fn examine_store(&self) -> Finding {
        let Ok(threads) = self.0.agent.threads() else { return Health::Fine.of("threads", "none are saved") };
        let listed = tokio::time::timeout(PATIENCE, threads.find(&ThreadFilter::roots().with_limit(1))).await;
        let folder = self.0.config.home.join("threads");
        let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(&folder);
        match listed {
            Err(_) => Health::Broken.of("threads", "the database does not answer; check `thread_store`"),
            Ok(Err(error)) => Health::Broken.of("threads", error),
            Ok(Ok(_)) if threads.store().is_remote() => Health::Fine.of("threads", "the database answers"),
            Ok(Ok(_)) => match tempfile::tempfile_in(nearest) {
                Ok(_) => Health::Fine.of("threads", format!("saved in {}", folder.display())),
                Err(error) => {
                    let (folder, cause) = (nearest.display(), error.kind());
                    Health::Broken.of(
                        "threads",
                        format!("cannot write in {folder}: {cause}; set TOOLYARD_HOME to a folder of yours"),
                    )
                }
            },
        }
    }

    fn examine_search(&self) -> Option<Finding> {
        let read = Finder::new(&Lexical::new(), Vec::<Document>::new()).recall(self.search_folder()?);
        read.err().map(|error| Health::Doubtful.of("search", error))
    }

    async fn examine_machines(&self) -> Vec<Finding> {
        let checks = self.0.workspace.remotes().into_iter().map(|remote| async move {
            let subject = format!("environment {}", remote.info().id);
            match tokio::time::timeout(PATIENCE, remote.ready()).await {
                Ok(Ok(())) => Health::Fine.of(subject, "it answers"),
                Ok(Err(error)) => Health::Broken.of(subject, format!("{error}; try its `command` yourself")),
                Err(_) => Health::Broken.of(subject, "it does not answer; try its `command` yourself"),
            }
        });
        futures::future::join_all(checks).await
    }

    async fn examine_servers(&self) -> Vec<Finding> {
        self.0.mcp.settled().await;
        let findings = self.0.mcp.servers().into_iter().map(|server| {
            let (subject, name) = (format!("MCP server {}", server.name), &server.name);
            match server.state {
                ServerState::Ready => {
                    Health::Fine.of(subject, format!("ready, with {} tools", server.tool_count))
                }
                ServerState::Disabled => Health::Fine.of(subject, "it has `enabled = false`"),
                state => {
                    let cause = server.error.unwrap_or_else(|| format!("it is {state}"));
                    Health::Broken.of(
                        subject,
                        format!(
                            "{cause}\nCorrect `[mcp_servers.{name}]`, or run `toolyard mcp remove {name}`."
                        ),
                    )
                }
            }
        });
        findings.collect()
    }

    async fn examine_hooks(&self) -> Vec<Finding> {
        let hooks = self.hooks().inspect(self.folder()).await.into_iter();
        let findings = hooks.map(|hook| {
            let subject = format!("{} hook {}", hook.event, hook.name);
            match hook.problem {
                Some(problem) => Health::Broken.of(subject, problem),
                None => Health::Fine.of(subject, "its program is there"),
            }
        });
        findings.collect()
    }

    async fn examine_plan(&self) -> Vec<Finding> {
        let router = self.0.agent.thread().plan().await;
        let guards = self.check_guards().await.err().map(|error| error.to_string());
        // A server that has failed has its own finding.
        let has_failed = self.0.mcp.servers().iter().any(|server| server.state == ServerState::Failed);
        let unplanned = router.error().filter(|_| !has_failed).map(|error| error.message.clone());
        let tools = match guards.or(unplanned) {
            Some(fault) => Health::Broken.of("tools", fault),
            None => Health::Fine.of("tools", format!("{} are planned", router.plan().tools().count())),
        };
        let reading = self.instruction_files().read(router.step()).await;
        let files = reading
            .files()
            .iter()
            .map(|file| Health::Fine.of("instructions", format!("{} is read", file.path().display())));
        let warnings = reading.warnings().iter().map(|warning| Health::Doubtful.of("instructions", warning));
        files.chain(warnings).chain([tools]).collect()
    }
}
