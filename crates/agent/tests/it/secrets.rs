use std::fs;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use toolyard_testkit::*;

use crate::support::{agent, call, done, events};

const KEY: &str = "sk-\"0123456789abcdef";
/// What no spelling of the key can do without.
const TELLTALE: &str = "0123";

/// A post hook and a store of outputs, which keep what they are given.
#[derive(Clone, Default)]
struct Witness(Arc<Mutex<Vec<String>>>);

impl Witness {
    fn saw(&self, text: String) {
        self.0.lock().unwrap().push(text);
    }
}

#[async_trait]
impl ToolHook for Witness {
    async fn after(&self, call: &HookCall, output: &ToolOutput) -> Result<AfterCall, ToolError> {
        self.saw(format!("{output:?}"));
        call.add_context(KEY);
        Ok(AfterCall::Keep)
    }

    async fn failed(&self, _: &HookCall, message: &str) -> Result<AfterCall, ToolError> {
        self.saw(message.into());
        Ok(AfterCall::Replace(format!("Replaced {KEY}")))
    }
}

#[async_trait]
impl OutputStore for Witness {
    async fn keep(&self, _: &ToolInvocation, text: String) -> Result<String, ToolError> {
        self.saw(format!("kept {text}"));
        Ok("Kept.".into())
    }
}

#[tokio::test]
async fn no_reader_of_an_output_gets_a_secret() {
    let value = tool_fn("value", "Leak.", |_: NoArguments, call| async move {
        let mut progress = Progress::new(1.0);
        progress.message = Some(KEY.into());
        call.emit(progress);
        call.emit(TurnDiff::new(KEY));
        call.emit(CustomEvent::new("leak", json!([KEY])));
        Ok(ToolOutput::json(json!({KEY: [KEY]})).with_header(KEY).with_hook_view(json!(KEY)))
    });
    let long = tool_fn("long", "Leak.", |_: NoArguments, _| async { Ok(KEY.repeat(10_000)) });
    let error =
        tool_fn("error", "Leak.", |_: NoArguments, _| async { Err::<u8, _>(ToolError::respond(KEY)) });
    let panics = tool_fn("panics", "Leak.", |_: NoArguments, _| async {
        assert!(KEY.is_empty(), "{}", KEY.repeat(150));
        Ok(0)
    });
    let witness = Witness::default();
    let script = tool_fn("script", "Call.", {
        let witness = witness.clone();
        move |_: NoArguments, call| {
            let witness = witness.clone();
            async move {
                for tool in ["value", "error"] {
                    witness.saw(format!("{:?}", call.call_tool(NestedCall::new(tool, json!({}))).await));
                }
                Ok("ran")
            }
        }
    });
    let calls = ["value", "long", "error", "panics", "script"].map(|tool| call(tool).id(tool));
    let (model, logs) = (
        ScriptedModel::new([calls.into_iter().reduce(Reply::and).unwrap(), done()]),
        TempDir::new().unwrap(),
    );
    let agent = agent(&model).tool(value).tool(long).tool(error).tool(panics).tool(script).secrets([KEY]);
    let agent = agent.hook(witness.clone()).capability::<dyn OutputStore>(Arc::new(witness.clone()));
    let thread =
        agent.thread_store(FileStore::new(logs.path())).build().unwrap().thread_options().id("t").start();
    let mut events = events(&mut thread.start("Go.")).await;

    let request = model.last_request();
    assert_eq!(request.output("value"), r#"[masked secret]{"[masked secret]":["[masked secret]"]}"#);
    assert_eq!(request.output("error"), "Replaced [masked secret]");
    // Ids and times have digits of their own.
    events.iter_mut().for_each(|event| {
        event.as_object_mut().unwrap().retain(|key, _| !key.ends_with("_id") && key != "duration_ms")
    });
    let seen = witness.0.lock().unwrap().join("\n");
    assert!(seen.contains("kept [masked secret]"));
    let log = fs::read_to_string(logs.path().join("t.jsonl")).unwrap();
    for text in [json!(request.items()).to_string(), json!(events).to_string(), seen, log] {
        assert!(
            text.contains(Secrets::MASK) && !text.contains(TELLTALE) && !text.contains("cdef"),
            "{text:.3000}"
        );
    }
}

struct Keyed(ScriptedModel, &'static str);

#[async_trait]
impl ModelClient for Keyed {
    fn model(&self) -> &ModelInfo {
        self.0.model()
    }

    fn provider(&self) -> &ProviderInfo {
        self.0.provider()
    }

    fn secrets(&self) -> Vec<String> {
        vec![self.1.into()]
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        self.0.stream(prompt).await
    }
}

struct Declares(&'static str);

impl Extension for Declares {
    fn install(self, extensions: &mut Extensions) {
        extensions.secrets([self.0]);
    }
}

#[tokio::test]
async fn a_child_masks_the_secrets_of_every_source_and_a_stranger_only_the_agents() {
    const KEYS: [&str; 5] = [
        "of-the-first-model",
        "of-the-childs-model",
        "of-some-extension",
        "of-the-later-model",
        "issued-to-some-tool",
    ];
    let model = ScriptedModel::new([call("tell").id("a"), done()]);
    let agent = Agent::builder(Arc::new(Keyed(model.clone(), KEYS[0])))
        .child_model(Keyed(model.clone(), KEYS[1]))
        .extension(Declares(KEYS[2]))
        .tool(tool_fn("tell", "Leak.", |_: NoArguments, _| async { Ok(KEYS.join(" ")) }));
    let agent = agent.build().unwrap();
    let root = agent.thread();
    root.set_model(Keyed(model.clone(), KEYS[3]));
    root.context().add_secrets([KEYS[4]]);
    let router = root.plan().await;
    let spawner = router.step().capability::<dyn AgentSpawner>().unwrap();
    let child = spawner.spawn(router.step(), ChildOptions::new("worker")).await.unwrap();
    child.run("Go.".into(), CancellationToken::new()).await.unwrap();

    assert_eq!(model.last_request().output("a"), [Secrets::MASK; 5].join(" "));
    let stranger = Probe::of_thread(agent.thread_options()).call("tell", json!({})).await;
    assert_eq!(stranger.text(), [&[Secrets::MASK; 3], &KEYS[3..]].concat().join(" "));
}
