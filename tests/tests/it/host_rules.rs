use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use toolyard::tools::{NestedCall, WebSearchSpec};
use toolyard::*;
use toolyard_testkit::{Pause, Probe, Reply, Request, ScriptedModel};

use crate::support::{WIRES, Wire, bare_agent, serve};

#[derive(Deserialize, JsonSchema)]
struct Refund {
    /// How much to pay back.
    cents: u64,
}

fn refund() -> impl ToolExecutor {
    tool_fn("refund", "Pay money back.", |args: Refund, call| async move {
        Ok(format!("{} paid {}", call.tool(), args.cents))
    })
}

fn guarded() -> ToolRules {
    ToolRules::new().require_approval("refund", "it moves money")
}

/// Gives one answer after a delay, and records each question.
struct Person {
    decision: Decision,
    delay: Duration,
    asked: Mutex<Vec<String>>,
}

impl Person {
    fn new(decision: Decision) -> Arc<Self> {
        Arc::new(Self { decision, delay: Duration::ZERO, asked: Mutex::default() })
    }

    fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }
}

#[async_trait]
impl Approver for Person {
    async fn approve(&self, call: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        self.asked.lock().unwrap().push(format!(
            "{} {}: {}",
            call.tool(),
            call.payload().text(),
            request.reason
        ));
        tokio::time::sleep(self.delay).await;
        self.decision.clone()
    }
}

/// Lowers the amount of calls that hooks know under this name.
struct Cap(&'static str);

#[async_trait]
impl ToolHook for Cap {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        let matches = call.names().any(|name| name == self.0);
        Ok(if matches { BeforeCall::Rewrite(json!({"cents": 5})) } else { BeforeCall::Allow })
    }
}

fn pay(tool: &str) -> Reply {
    Reply::call(tool, json!({"cents": 900}))
}

/// What the model reads after each of these calls.
async fn outputs<const N: usize>(
    calls: [Reply; N],
    setup: impl FnOnce(AgentBuilder) -> AgentBuilder,
) -> Vec<String> {
    let model = ScriptedModel::new(calls.into_iter().chain([Reply::text("Done.")]));
    setup(Agent::builder(model.clone()).tool(refund())).build().unwrap().thread().run("Go").await.unwrap();
    model.last_request().outputs()
}

#[tokio::test]
async fn the_approver_sees_the_rewritten_input_under_either_name_of_a_moved_tool() {
    for (rule, hook) in [("refund", "refund"), ("shop.refund", "shop__refund"), ("shop.*", "refund")] {
        let person = Person::new(Decision::Allow);
        let rules = ToolRules::new()
            .require_approval(rule, "it moves money")
            .move_to_namespace("refund", "shop", "Shop.");
        let told = outputs([pay("shop.refund"), pay("refund")], |agent| {
            agent.policy(rules).hook(Cap(hook)).capability::<dyn Approver>(person.clone())
        })
        .await;
        assert_eq!(told[0], "refund paid 5");
        assert!(told[1].starts_with("unsupported call: refund"), "{}", told[1]);
        assert_eq!(person.asked(), [r#"shop.refund {"cents":5}: it moves money"#]);
    }
}

#[tokio::test]
async fn without_a_yes_the_call_does_not_run() {
    struct Broken;

    #[async_trait]
    impl Approver for Broken {
        async fn approve(&self, _call: &ToolInvocation, _request: &ApprovalRequest<'_>) -> Decision {
            panic!("no screen")
        }
    }

    let told = outputs([pay("refund")], |agent| agent.policy(guarded())).await;
    assert_eq!(
        told,
        ["Tool call not run: it needs approval, and there is nobody to ask. Do not call it again."]
    );
    let approvers: [(Arc<dyn Approver>, _); 3] = [
        (Person::new(Decision::Deny("too much".into())), "it was not approved: too much"),
        (Person::new(Decision::Deny(String::new())), "it was not approved."),
        (Arc::new(Broken), "it needs approval, and the approver panicked"),
    ];
    for (approver, why) in approvers {
        let told = outputs([pay("refund")], |agent| agent.policy(guarded()).capability(approver)).await;
        assert_eq!(told, [format!("Tool call not run: {why}")]);
    }
}

#[tokio::test]
async fn nobody_is_asked_about_arguments_that_cannot_run() {
    let person = Person::new(Decision::Allow);
    let call = Reply::call("refund", json!({"cents": "all"}));
    let told =
        outputs([call], |agent| agent.policy(guarded()).capability::<dyn Approver>(person.clone())).await;
    assert!(told[0].contains("cents") && person.asked().is_empty(), "{told:?}");
}

#[tokio::test]
async fn a_standing_approval_lasts_for_its_thread_alone() {
    for (decision, questions) in [(Decision::Allow, 4), (Decision::AllowForThread, 2)] {
        let person = Person::new(decision);
        let agent =
            Probe::agent().tool(refund()).policy(guarded()).capability::<dyn Approver>(person.clone());
        let agent = agent.build().unwrap();
        for probe in [agent.thread_options(), agent.thread_options()].map(Probe::of_thread) {
            for _ in 0..2 {
                assert_eq!(probe.call("refund", json!({"cents": 1})).await.text(), "refund paid 1");
            }
        }
        assert_eq!(person.asked().len(), questions);
    }
}

#[tokio::test(start_paused = true)]
async fn the_wait_counts_against_neither_the_call_nor_its_caller() {
    let person =
        Person { decision: Decision::Allow, delay: Duration::from_secs(3600), asked: Mutex::default() };
    let outer = tool_fn("outer", "Refund a cent.", |_: NoArguments, call| async move {
        Ok(call.call_tool(NestedCall::new("refund", json!({"cents": 1}))).await.is_ok())
    });
    let hurry =
        policy_fn(|_, catalog| catalog.tools_mut().for_each(|tool| tool.set_timeout(Duration::from_secs(1))));
    let told = outputs([pay("refund"), Reply::call("outer", json!({}))], |agent| {
        agent.tool(outer).policy(guarded()).policy(hurry).capability::<dyn Approver>(Arc::new(person))
    })
    .await;
    assert_eq!(told, ["refund paid 900", "true"]);
}

#[tokio::test]
async fn a_cancel_ends_the_question() {
    struct Away(Pause);

    #[async_trait]
    impl Approver for Away {
        async fn approve(&self, _call: &ToolInvocation, _request: &ApprovalRequest<'_>) -> Decision {
            self.0.wait().await;
            Decision::Allow
        }
    }

    let (pause, model) = (Pause::new(), ScriptedModel::new([pay("refund"), Reply::text("Stopped.")]));
    let agent = Agent::builder(model.clone()).tool(refund()).policy(guarded());
    let thread = agent.capability::<dyn Approver>(Arc::new(Away(pause.clone()))).build().unwrap().thread();
    let turn = thread.start("Go");
    pause.reached().await;
    turn.cancel();
    assert_eq!(turn.finish().await, Err(TurnError::Cancelled));
    thread.run("Well?").await.unwrap();
    assert!(model.request(1).output("call_1").starts_with("aborted by user"));
}

#[tokio::test]
async fn a_moved_and_deferred_tool_is_found_called_and_scripted_on_every_wire() {
    const SCRIPT: &str = "text(await tools.shop__refund({cents: 7}).catch(error => error.message));";
    let cases = [(Decision::Allow, "refund paid"), (Decision::Deny("no".into()), "it was not approved: no")];
    for (wire, (decision, expected)) in
        WIRES.into_iter().flat_map(|wire| cases.clone().map(|case| (wire, case)))
    {
        let server = serve([
            Reply::search(json!({"query": "refund"})),
            pay("shop.refund"),
            Reply::custom_call("exec", SCRIPT),
            Reply::text("Done."),
        ]);
        let person = Person::new(decision);
        let rules =
            guarded().move_to_namespace(ToolSelector::source("host"), "shop", "Shop.").defer("shop.*");
        let agent = bare_agent(&server, wire).extension(Defaults::new()).tool(refund()).policy(rules);
        let agent = agent.feature(Feature::CODE_MODE, true).capability::<dyn Approver>(person.clone());
        agent.build().unwrap().thread().run("Go").await.unwrap();

        assert!(!server.request(0).tool_names().iter().any(|name| name.contains("refund")));
        match wire {
            Wire::Lowered => assert!(server.request(1).offers("shop__refund")),
            _ => assert!(server.request(1).body()["input"].to_string().contains("Pay money back.")),
        }
        for id in ["call_2", "call_3"] {
            let told = server.request(3).output(id);
            assert!(told.contains(expected), "{wire:?}: {told}");
        }
        assert_eq!(person.asked().len(), 2);
    }
}

#[tokio::test]
async fn a_child_asks_although_its_parent_has_a_standing_approval() {
    let model = ScriptedModel::new([Reply::from_fn(|request: &Request| {
        match (&*request.user_text(), &request.outputs()[..]) {
            (_, []) => pay("refund"),
            ("Go", [_]) => Reply::call("delegate", json!({})),
            (_, outputs) => Reply::text(outputs.join(", ")),
        }
    })
    .repeated()]);
    let delegate = tool_fn("delegate", "Hand work on.", |_: NoArguments, call| async move {
        let spawner = call.capability::<dyn AgentSpawner>().unwrap();
        let child = spawner.spawn(call.step(), ChildOptions::new("worker")).await?;
        child.run("Dig".into(), CancellationToken::new()).await
    });
    let person = Person::new(Decision::AllowForThread);
    let agent = Agent::builder(model).tool(refund()).tool(delegate).policy(guarded());
    let agent = agent.capability::<dyn Approver>(person.clone()).build().unwrap();
    assert_eq!(agent.thread().run("Go").await.unwrap().text, "refund paid 900, refund paid 900");
    assert_eq!(person.asked().len(), 2);
}

#[tokio::test]
async fn rules_reach_surfaces_and_warn_only_of_names_that_nothing_has() {
    let rules =
        ToolRules::new().remove(["refund", "refnud", "clock.*"]).require_approval("exec", "it runs code");
    let agent = Probe::agent().extension(Defaults::new()).feature(Feature::CODE_MODE, true);
    let probe = Probe::new(agent.tool(refund()).policy(rules));
    let plan = probe.plan().await;
    assert_eq!(plan.why("refund"), "a rule of the host removes it");
    let warnings = plan.diagnostics();
    assert!(warnings.len() == 1 && warnings[0].contains("a rule names `refnud`"), "{warnings:?}");
    assert!(probe.call("refund", json!({"cents": 1})).await.text().starts_with("unsupported call"));
    assert!(probe.call("exec", json!("text(1)")).await.text().contains("nobody to ask"));

    let only = ToolRules::new().remove(!ToolSelector::from("refund"));
    let probe = Probe::new(Probe::agent().extension(Defaults::new()).tool(refund()).policy(only));
    assert_eq!(probe.plan().await.registered(), ["refund"]);
}

#[tokio::test]
async fn a_hosted_tool_that_needs_approval_is_not_offered() {
    struct Hosted;

    impl ToolContributor for Hosted {
        fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
            tools.add_hosted(WebSearchSpec::default());
        }
    }

    let rules = ToolRules::new().require_approval("*", "all calls are reviewed");
    let plan = Probe::new(Probe::agent().extension(Hosted).policy(rules)).plan().await;
    assert!(plan.visible().is_empty());
    assert_eq!(plan.why("web_search"), "it needs approval, but the provider would run it without asking");
}

#[tokio::test]
async fn deferring_opens_no_tool_to_scripts() {
    let close = policy_fn(|_, catalog| {
        catalog.tools_mut().for_each(|tool| tool.expose(ToolExposure::Hidden, "it is internal"));
    });
    let agent = Probe::agent().tool(refund()).policy(close).policy(ToolRules::new().defer("*"));
    assert_eq!(Probe::new(agent).plan().await.tool("refund").exposure(), ToolExposure::Hidden);
}

#[tokio::test]
async fn a_misspelt_name_in_a_list_of_allowed_tools_gets_a_warning() {
    let allowed = vec![String::from("refund"), String::from("update_pan")];
    let rules = ToolRules::new().remove(!ToolSelector::from(allowed));
    let plan =
        Probe::new(Probe::agent().extension(Defaults::new()).tool(refund()).policy(rules)).plan().await;
    assert_eq!(plan.registered(), ["refund"]);
    let warnings = plan.diagnostics();
    assert!(warnings.len() == 1 && warnings[0].contains("a rule names `update_pan`"), "{warnings:?}");
}

#[tokio::test]
async fn a_rule_that_cannot_apply_to_a_surface_gets_a_warning() {
    for (rules, warnings) in [
        (ToolRules::new().defer("exec"), 1),
        (ToolRules::new().move_to_namespace(["refund", "wait"], "shop", "Shop."), 1),
        (ToolRules::new().defer(ToolSelector::source("CodeMode")), 2),
        (ToolRules::new().defer("*"), 0),
    ] {
        let agent = Probe::agent().extension(Defaults::new()).feature(Feature::CODE_MODE, true);
        let given = Probe::new(agent.tool(refund()).policy(rules)).plan().await.diagnostics();
        assert_eq!(given.len(), warnings, "{given:?}");
        assert!(given.iter().all(|warning| warning.contains("neither deferred nor moved")), "{given:?}");
    }
}

#[tokio::test]
async fn a_rule_may_name_a_surface_as_its_source() {
    let plan = async |source| {
        let hidden = tool_fn("rare", "Do a rare thing.", |_: NoArguments, _| async { Ok(true) }).deferred();
        let agent = Probe::agent().extension(Defaults::new()).feature(Feature::CODE_MODE, true).tool(hidden);
        Probe::new(agent.policy(ToolRules::new().remove(ToolSelector::source(source)))).plan().await
    };
    let misspelt = plan("Serach").await;
    let warnings = misspelt.diagnostics();
    assert!(warnings.len() == 1 && warnings[0].contains("the source `Serach`"), "{warnings:?}");
    for (source, tool) in [("Search", "tool_search"), ("CodeMode", "exec")] {
        let plan = plan(source).await;
        assert!(misspelt.registered().iter().any(|name| name == tool));
        assert!(plan.registered().iter().all(|name| name != tool));
        assert_eq!(plan.diagnostics(), [""; 0], "{source}");
    }
}
