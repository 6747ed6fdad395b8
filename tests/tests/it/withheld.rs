//! What a post hook keeps from the model reaches it by no other path.

use toolyard::Defaults;
use toolyard::builtins::KeptOutputs;
use toolyard_testkit::*;

const SECRET: &str = "the launch code";

struct Censor(AfterCall);

#[async_trait]
impl ToolHook for Censor {
    async fn after(&self, call: &HookCall, _: &ToolOutput) -> Result<AfterCall, ToolError> {
        Ok(if call.names().any(|name| name == "dump") { self.0.clone() } else { AfterCall::Keep })
    }

    async fn failed(&self, call: &HookCall, message: &str) -> Result<AfterCall, ToolError> {
        self.after(call, &ToolOutput::text(message)).await
    }
}

#[tokio::test]
async fn neither_read_output_nor_a_script_gets_it() {
    let long = || format!("{0}{SECRET}{0}", "line\n".repeat(20_000));
    let outputs = [
        ToolOutput::text(long()),
        ToolOutput::text("cut").with_whole_text(long()).with_value(json!({"all": SECRET})),
        ToolOutput::text(long()).with_value(json!({"all": SECRET})).unsuccessful(),
    ];
    for output in outputs {
        for verdict in
            [AfterCall::Keep, AfterCall::Block("Withheld.".into()), AfterCall::Replace("x\n".repeat(50_000))]
        {
            let script =
                format!("text(JSON.stringify(await tools.dump({{}}).catch(String)).match(/{SECRET}/))");
            let model = ScriptedModel::new([
                Reply::call("dump", json!({})).id("big"),
                Reply::call("read_output", json!({"id": "big", "search": "launch"})).id("read"),
                Reply::custom_call("exec", script).id("script"),
                Reply::text("Done."),
            ]);
            let dump = tool_fn_with(output.clone(), "dump", "Dump.", |output, _: NoArguments, _| async {
                Ok(output)
            });
            let agent =
                Agent::builder(model.clone()).extension(Defaults::new()).extension(KeptOutputs::new());
            let agent = agent.tool(dump).hook(Censor(verdict.clone())).feature(Feature::CODE_MODE, true);
            agent.build().unwrap().thread().run("Go.").await.unwrap();
            for id in ["read", "script"] {
                let told = model.last_request().output(id);
                assert_eq!(told.contains(SECRET), verdict == AfterCall::Keep, "{id}: {told:.300}");
            }
        }
    }
}
