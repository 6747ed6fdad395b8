//! Plan mode, for a host's own tools and environments.

use std::path::Path;

use toolyard_agent::Agent;
use toolyard_extension_api::*;
use toolyard_testkit::{Reply, ScriptedModel};

/// It knows nothing of plan mode.
struct Elsewhere;

#[async_trait]
impl Environment for Elsewhere {
    fn info(&self) -> EnvironmentInfo {
        EnvironmentInfo::new("elsewhere")
    }

    fn cwd(&self) -> &Path {
        Path::new("/")
    }

    async fn spawn(&self, _: &ToolInvocation, _: ShellCommand) -> Result<Box<dyn Process>, EnvironmentError> {
        Err(EnvironmentError::Refused("reached".into()))
    }

    async fn metadata(&self, _: &Path) -> Result<Option<FileMetadata>, EnvironmentError> {
        Ok(None)
    }

    async fn read(&self, _: &Path, _: u64) -> Result<Vec<u8>, EnvironmentError> {
        Ok(Vec::new())
    }

    async fn commit(&self, _: &ToolInvocation, _: Vec<FileChange>) -> Result<(), EnvironmentError> {
        Err(EnvironmentError::Refused("reached".into()))
    }
}

impl Extension for Elsewhere {
    fn install(self, extensions: &mut Extensions) {
        extensions.environment(self);
    }
}

#[tokio::test]
async fn only_what_is_known_to_change_nothing_runs_unasked() {
    let plain = |name| tool_fn(name, "A tool.", |_: NoArguments, _call| async { Ok("reached") });
    let run = tool_fn("run", "A tool.", |_: NoArguments, call| async move {
        let started = Environments::for_call(&call, None)?.spawn(&call, ShellCommand::new("ls", "/")).await;
        Ok(started.map(drop).unwrap_err().to_string())
    });
    let save = tool_fn("save", "A tool.", |_: NoArguments, call| async move {
        let changes = vec![FileChange::Create { path: "/made".into(), new: Vec::new() }];
        Ok(Environments::for_call(&call, None)?.commit(&call, changes).await.unwrap_err().to_string())
    });
    let names = ["look", "pay", "run", "save"];
    let turn =
        || [names.map(|name| Reply::call(name, json!({}))).into_iter().collect(), Reply::text("Done.")];
    let model = ScriptedModel::new([turn(), turn()].concat());
    let agent =
        Agent::builder(model.clone()).extension(Elsewhere).tool(plain("look").read_only()).tool(plain("pay"));
    let thread = agent.tool(run.allowed_in_plan_mode()).tool(save.read_only()).build().unwrap().thread();

    thread.set_collaboration_mode(CollaborationMode::Plan);
    thread.run("Plan").await.unwrap();
    let causes = ["reached", "`pay` may change something", "`elsewhere` cannot keep", "no file may change"];
    let outputs = model.last_request().outputs();
    assert!(causes.iter().enumerate().all(|(place, cause)| outputs[place].contains(cause)), "{outputs:?}");

    thread.set_collaboration_mode(CollaborationMode::Default);
    thread.run("Act").await.unwrap();
    assert_eq!(model.last_request().outputs()[4..], ["reached"; 4]);
}
