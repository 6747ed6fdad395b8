//! Hooks around scripts and their calls.

use toolyard_testkit::*;

use crate::support::*;

/// Decides by the number that `double` is given, and by the word `forbidden` in a script.
struct Guard(Log);

#[async_trait]
impl ToolHook for Guard {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        self.0.push(format!("before {} {}", call.invocation().tool(), json!(call.invocation().source())));
        Ok(match call.input()["n"].as_i64() {
            Some(1) => BeforeCall::Block("Blocked: not one.".into()),
            Some(2) => BeforeCall::Rewrite(json!({"n": 20})),
            Some(3) => return Err(ToolError::respond("the guard is down")),
            _ if call.input().to_string().contains("forbidden") => {
                BeforeCall::Block("Blocked: that word.".into())
            }
            _ => BeforeCall::Allow,
        })
    }

    async fn after(&self, call: &HookCall, _: &ToolOutput) -> Result<AfterCall, ToolError> {
        Ok(match call.input()["n"].as_i64() {
            Some(4) => AfterCall::Block("Withheld.".into()),
            Some(5) => AfterCall::Replace("Replaced.".into()),
            _ => AfterCall::Keep,
        })
    }

    async fn failed(&self, call: &HookCall, _: &str) -> Result<AfterCall, ToolError> {
        self.0.push(format!("failed {}", call.invocation().tool()));
        Ok(AfterCall::Keep)
    }
}

#[tokio::test]
async fn hooks_decide_on_nested_calls_and_a_script_gets_what_they_left() {
    let log = Log::default();
    let probe = Probe::new(agent().hook(Guard(Log::default())).observer(log.clone()));
    assert_has(&thrown(&probe, "tools.double({n: 1})").await, "Blocked: not one.");
    assert_eq!(value(&probe, "await tools.double({n: 2})").await, json!({"n": 40}));
    assert_has(&thrown(&probe, "tools.double({n: 3})").await, "blocked");
    assert_has(&thrown(&probe, "tools.double({n: 4})").await, "Withheld.");
    assert_eq!(value(&probe, "await tools.double({n: 5})").await, json!("Replaced."));
    assert_eq!(probe.call("double", json!({"n": 5})).await.text(), "Replaced.");
    assert_eq!(run(&probe, "await tools.ping(); // forbidden").await, "Blocked: that word.");
    let outcomes = ["blocked", "completed", "blocked", "completed", "completed"];
    assert_eq!(log.lines(), outcomes.map(|outcome| format!("double {outcome}")));
}

#[tokio::test]
async fn hooks_see_each_source_and_wait_runs_no_pre_hook() {
    let log = Log::default();
    let model = ScriptedModel::new([
        exec("await tools.refuse().catch(() => {}); yield_control()"),
        wait("1"),
        done(),
    ]);
    turn(&model, agent_of(&model, CodeMode::new()).hook(Guard(log.clone()))).await;
    let mut seen = log.lines();
    seen.retain(|line| line != "failed wait");
    let nested = json!(CallSource::nested("call_1", Some("1".into())));
    assert_eq!(
        seen,
        [r#"before exec {"type":"direct"}"#, &format!("before refuse {nested}"), "failed refuse"]
    );
}

#[tokio::test]
async fn a_fatal_nested_call_ends_the_turn_even_if_the_script_catches() {
    let broken =
        tool_fn("broken", "Break.", |_: NoArguments, _| async { Err::<u8, _>(ToolError::fatal("corrupt")) });
    let model = ScriptedModel::new([exec("try { await tools.broken() } catch {}"), done()]);
    let thread = agent_of(&model, CodeMode::new()).tool(broken).build().unwrap().thread();
    assert_has(&soon(thread.run("Go.")).await.unwrap_err().to_string(), "corrupt");
}
