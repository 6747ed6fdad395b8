use std::sync::{Arc, Mutex};

use toolyard_builtins::{PluginCandidate, PluginInstaller, Plugins, TOOL_SUGGEST};
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::serde_json::Value;
use toolyard_testkit::*;

const INSTALL: &str = "request_plugin_install";
const LIST: &str = "list_available_plugins_to_install";

/// Has one candidate, and offers its tool once it is installed.
#[derive(Clone, Default)]
struct Store {
    installed: Arc<Mutex<Vec<String>>>,
    broken: bool,
}

impl Store {
    fn installed(&self) -> Vec<String> {
        self.installed.lock().unwrap().clone()
    }
}

#[async_trait]
impl PluginInstaller for Store {
    fn candidates(&self, _thread: &ThreadContext) -> Vec<PluginCandidate> {
        let calendar = PluginCandidate::connector("calendar", "Calendar", "Reads the user's appointments.");
        self.installed().is_empty().then_some(calendar).into_iter().collect()
    }

    async fn install(&self, _call: &ToolInvocation, candidate: &PluginCandidate) -> Result<(), ToolError> {
        if self.broken {
            return Err("the disk is full".into());
        }
        self.installed.lock().unwrap().push(candidate.id().to_owned());
        Ok(())
    }
}

impl ToolContributor for Store {
    fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
        let agenda = tool_fn("agenda", "Count today's appointments.", |_: NoArguments, _| async { Ok(3) });
        tools.add_if(!self.installed().is_empty(), agenda, "it is not installed");
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::shared(self.installed()))
    }
}

struct User {
    decision: Decision,
    asked: Mutex<Vec<String>>,
}

#[async_trait]
impl Approver for User {
    async fn approve(&self, _call: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        self.asked.lock().unwrap().push(request.reason.clone());
        // Lets a parallel call start while this question is open.
        tokio::task::yield_now().await;
        self.decision.clone()
    }
}

fn user(decision: Decision) -> Arc<User> {
    Arc::new(User { decision, asked: Mutex::default() })
}

fn agent(model: &ScriptedModel, store: &Store, user: &Arc<User>) -> AgentBuilder {
    let agent = Agent::builder(model.clone()).extension(Plugins::new(store.clone())).extension(store.clone());
    agent.capability::<dyn Approver>(user.clone())
}

fn calendar() -> Value {
    json!({"tool_type": "connector", "action_type": "install", "tool_id": "calendar", "suggest_reason": "To see today."})
}

#[tokio::test]
async fn what_is_installed_shows_in_the_next_step() {
    let model = ScriptedModel::new([
        Reply::call(LIST, json!({})),
        Reply::call(INSTALL, calendar()),
        Reply::call("agenda", json!({})),
        Reply::text("Three."),
    ]);
    let (store, user) = (Store::default(), user(Decision::Allow));
    agent(&model, &store, &user).build().unwrap().thread().run("Am I busy?").await.unwrap();

    assert_eq!(model.request(1).tool_names(), [LIST, INSTALL]);
    assert_eq!(
        model.request(1).output_json("call_1"),
        json!({"tools": [
            {"id": "calendar", "name": "Calendar", "description": "Reads the user's appointments.", "tool_type": "connector"}
        ]})
    );
    assert_eq!(*user.asked.lock().unwrap(), ["the model asks to install the connector `Calendar`"]);
    assert_eq!(
        model.request(2).output_json("call_2"),
        json!({
            "completed": true, "user_confirmed": true, "tool_type": "connector", "action_type": "install",
            "tool_id": "calendar", "tool_name": "Calendar", "suggest_reason": "To see today.",
        })
    );
    assert_eq!(model.request(2).tool_names(), ["agenda"]);
    assert_eq!(model.request(3).output("call_3"), "3");
}

#[tokio::test]
async fn a_refusal_installs_nothing_and_stands_for_the_turn() {
    let ask = || Reply::call(INSTALL, calendar());
    let model = ScriptedModel::new([ask(), ask(), Reply::text("Fine."), ask(), Reply::text("Fine.")]);
    let (store, user) = (Store::default(), user(Decision::Deny("Not at work.".into())));
    let thread = agent(&model, &store, &user).build().unwrap().thread();
    thread.run("Am I busy?").await.unwrap();
    for id in ["call_1", "call_2"] {
        let report = model.request(2).output_json(id);
        let verdict = json!([report["completed"], report["user_confirmed"], report["note"]]);
        assert_eq!(verdict, json!([false, false, "Not at work."]));
    }
    assert_eq!(user.asked.lock().unwrap().len(), 1);
    thread.run("Ask me again").await.unwrap();
    assert_eq!(user.asked.lock().unwrap().len(), 2);
    assert!(store.installed().is_empty());
}

#[tokio::test]
async fn parallel_requests_for_one_candidate_ask_and_install_once() {
    let both = Reply::call(INSTALL, calendar()).and(Reply::call(INSTALL, calendar()));
    let model = ScriptedModel::new([both, Reply::text("Done.")]);
    let (store, user) = (Store::default(), user(Decision::Allow));
    let probe = Probe::new(agent(&model, &store, &user));
    assert_eq!(probe.plan().await.tool(INSTALL).concurrency(), Concurrency::Parallel);
    probe.thread().run("Go").await.unwrap();
    assert_eq!(user.asked.lock().unwrap().len(), 1);
    assert_eq!(store.installed(), ["calendar"]);
}

#[tokio::test]
async fn a_failed_installation_gives_its_cause() {
    let store = Store { broken: true, ..Store::default() };
    let probe = Probe::new(agent(&ScriptedModel::default(), &store, &user(Decision::Allow)));
    assert_eq!(
        probe.call(INSTALL, calendar()).await.text(),
        "the user agreed, but the connector `Calendar` could not be installed: the disk is full"
    );
}

#[tokio::test]
async fn a_bad_request_is_refused_before_the_user_is_asked() {
    let user = user(Decision::Allow);
    let probe = Probe::new(agent(&ScriptedModel::default(), &Store::default(), &user));
    for (field, value, expected) in [
        ("tool_id", "mail", format!("`mail` is unknown or already installed. Take `tool_id` from `{LIST}`.")),
        ("tool_type", "plugin", r#"`calendar` is a connector. Send `tool_type` "connector"."#.into()),
        ("suggest_reason", " ", "`suggest_reason` is empty. Tell the user why the task needs this.".into()),
    ] {
        let mut arguments = calendar();
        arguments[field] = value.into();
        assert_eq!(probe.call(INSTALL, arguments).await.text(), expected);
    }
    assert!(user.asked.lock().unwrap().is_empty());
}

#[tokio::test]
async fn each_closed_gate_gives_its_reason() {
    let open = |store: &Store| agent(&ScriptedModel::default(), store, &user(Decision::Allow));
    let exhausted = Store { installed: Arc::new(Mutex::new(vec!["calendar".into()])), broken: false };
    let folder = tempfile::TempDir::new().unwrap();
    let never = LocalEnvironment::new(folder.path()).unwrap().approval_policy(ApprovalPolicy::Never);
    for (agent, reason) in [
        (open(&Store::default()).extension(never), "the approval policy is `never`"),
        (open(&Store::default()).feature(TOOL_SUGGEST, false), "the feature `tool_suggest` is off"),
        (Probe::agent().extension(Plugins::new(Store::default())), "the host lends no `Approver`"),
        (open(&exhausted), "the installer has no candidates to suggest"),
    ] {
        let plan = Probe::new(agent).plan().await;
        assert!(plan.why(LIST).contains(reason) && plan.why(INSTALL).contains(reason), "{reason}");
    }
}

#[tokio::test]
async fn both_tools_keep_the_contract() {
    let user = user(Decision::Deny(String::new()));
    let probe = Probe::new(agent(&ScriptedModel::default(), &Store::default(), &user));
    probe.check_contract(LIST, [json!({})]).await.unwrap();
    probe.check_contract(INSTALL, [calendar()]).await.unwrap();
}
