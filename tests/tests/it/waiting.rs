//! Each bundled tool's question is left open, and another agent takes the thread up from its files.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tempfile::TempDir;
use toolyard::Defaults;
use toolyard::builtins::{PluginCandidate, PluginInstaller, Plugins};
use toolyard::dynamic::Declarations;
use toolyard::imagegen::{IMAGE_GENERATION, ImageGen};
use toolyard::mcp::{Mcp, McpServer};
use toolyard::sandbox::LocalEnvironment;
use toolyard::web::{STANDALONE_WEB_SEARCH, Web};
use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::mcp::ScriptedMcp;
use toolyard_testkit::*;

/// Makes a new agent for everything that it does, so that only the store carries anything over.
struct Host {
    root: TempDir,
    model: ScriptedModel,
    equip: Box<dyn Fn(AgentBuilder) -> AgentBuilder>,
}

impl Host {
    /// The model makes each of `calls` in a step of its own, and then answers.
    fn new(
        calls: impl IntoIterator<Item = Reply>,
        equip: impl Fn(AgentBuilder) -> AgentBuilder + 'static,
    ) -> Self {
        let model = ScriptedModel::new(calls.into_iter().chain([Reply::text("Done.")]));
        let model = model.with_provider(ProviderInfo::new("openai", ToolShapes::Native));
        let host = Self { root: tempfile::tempdir().unwrap(), model, equip: Box::new(equip) };
        ["work", "a", "b"].into_iter().for_each(|name| fs::create_dir(host.at(name)).unwrap());
        host
    }

    fn plain(calls: impl IntoIterator<Item = Reply>) -> Self {
        Self::new(calls, |agent| agent.extension(Defaults::new()))
    }

    fn at(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn agent(&self) -> Agent {
        let agent =
            Agent::builder(self.model.clone()).extension(LocalEnvironment::new(self.at("work")).unwrap());
        (self.equip)(agent)
            .thread_store(FileStore::new(self.at("threads")))
            .wait_for_answers()
            .build()
            .unwrap()
    }

    async fn start(&self) -> OpenQuestion {
        self.start_with(|options| options).await
    }

    async fn start_with(&self, options: impl FnOnce(ThreadOptions) -> ThreadOptions) -> OpenQuestion {
        let thread = options(self.agent().thread_options().id("t")).start();
        let outcome = thread.start("Go.").outcome().await.unwrap();
        thread.close().await.unwrap();
        let listed = self.agent().threads().unwrap().questions("t").await.unwrap();
        assert_eq!(outcome, Outcome::Waiting(listed.clone()), "{:?}", self.model.last_request().outputs());
        assert_eq!(listed.len(), 1);
        listed[0].clone()
    }

    async fn answer(&self, call_id: &str, resolution: impl Into<Resolution>) -> Outcome {
        let thread = self.agent().resume("t").await.unwrap();
        thread.answer(call_id, resolution.into()).await.unwrap();
        let outcome = thread.go_on().outcome().await.unwrap();
        thread.close().await.unwrap();
        outcome
    }

    /// Answers the last question, and gives its call's output.
    async fn finish(&self, call_id: &str, resolution: impl Into<Resolution>) -> String {
        let outcome = self.answer(call_id, resolution).await;
        assert!(matches!(&outcome, Outcome::Answered(answer) if answer.text == "Done."), "{outcome:?}");
        self.model.last_request().output(call_id)
    }
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{text}");
}

fn escalated(script: &str, more: Value) -> Reply {
    let mut arguments =
        json!({"cmd": script, "sandbox_permissions": "require_escalated", "justification": "Needed."});
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    Reply::call("exec_command", arguments)
}

/// As the tool takes it, and through the shell.
fn patches(body: &str) -> [Reply; 2] {
    let patch = format!("*** Begin Patch\n{body}\n*** End Patch\n");
    let script = format!("apply_patch <<'EOF'\n{patch}EOF\n");
    [Reply::custom_call("apply_patch", patch), Reply::call("exec_command", json!({"cmd": script}))]
}

fn relink(host: &Host, name: &str, target: &str) {
    fs::remove_file(host.at(name)).ok();
    symlink(host.at(target), host.at(name)).unwrap();
}

const CHANGED: &str = "has changed since approval was asked for";

#[tokio::test]
async fn a_question_to_the_user() {
    let options = json!([{"label": "SQLite", "description": "One file."}]);
    let question = json!({"id": "db", "header": "Storage", "question": "Which?", "options": options});
    let host = Host::new([Reply::call("request_user_input", json!({"questions": [question]}))], |agent| {
        agent.extension(Defaults::new()).collaboration_mode(CollaborationMode::Plan)
    });
    assert!(matches!(host.start().await.asks, Asks::Answers { questions } if questions[0].id == "db"));
    let output = host.finish("call_1", Answers::from_iter([("db", "SQLite")])).await;
    assert_eq!(output, r#"{"answers":{"db":{"answers":["SQLite"]}}}"#);
}

#[tokio::test]
async fn a_dynamic_tools_call() {
    let host = Host::plain([Reply::call("lookup", json!({"id": 7}))]);
    let lookup = json!({"type": "function", "name": "lookup", "description": "Look.", "inputSchema": {"type": "object"}});
    let question =
        host.start_with(|options| options.data(Declarations::from_json(&json!([lookup])).unwrap())).await;
    assert_eq!((question.asks, &*question.input), (Asks::Result, r#"{"id":7}"#));
    let result = json!({"success": true, "contentItems": [{"type": "inputText", "text": "Ada"}]});
    assert_eq!(host.finish("call_1", Resolution::Result(result.into())).await, "Ada");
    assert!(host.agent().resume("t").await.unwrap().context().has_outside_content());
}

#[tokio::test]
async fn an_mcp_tools_approval() {
    for (decision, told, calls) in
        [(Decision::Allow, "refund", 1), (Decision::Deny("No.".into()), "not approved: No.", 0)]
    {
        let shop =
            ScriptedMcp::http(json!({"tools": [{"name": "refund", "inputSchema": {"type": "object"}}]}));
        let url = shop.url();
        let host = Host::new([Reply::call("mcp__shop.refund", json!({}))], move |agent| {
            let mcp = Mcp::builder().server(McpServer::http("shop", &url).required(true)).build().unwrap();
            agent.extension(Defaults::new().mcp(mcp))
        });
        host.start().await;
        assert!(shop.calls().is_empty());
        has(&host.finish("call_1", decision).await, told);
        assert_eq!(shop.calls().len(), calls);
    }
}

#[tokio::test]
async fn an_escalation_and_its_prefix_which_outlasts_the_next_resume() {
    let touch = |name: &str| escalated(&format!("touch ../a/{name}"), json!({"prefix_rule": ["touch"]}));
    let host = Host::plain([touch("1"), escalated("mkdir ../a/2", json!({})), touch("3")]);
    let Asks::Approval { standing, .. } = host.start().await.asks else { unreachable!() };
    assert_eq!(standing.unwrap(), "commands that start with `touch`, outside the sandbox");
    assert!(!host.at("a/1").exists());

    let outcome = host.answer("call_1", Decision::AllowForThread).await;
    assert!(matches!(&outcome, Outcome::Waiting(open) if open[0].call_id == "call_2"), "{outcome:?}");
    has(&host.finish("call_2", Decision::Deny("No.".into())).await, "approval was denied (No.)");
    assert_eq!(["a/1", "a/2", "a/3"].map(|name| host.at(name).exists()), [true, false, true]);
}

#[tokio::test]
async fn a_command_whose_folder_now_leads_elsewhere_is_refused() {
    for (target, runs) in [("a", true), ("b", false)] {
        let host = Host::plain([escalated("touch made", json!({"workdir": "link"}))]);
        // In the workspace, since the sandbox hides the rest of `/tmp`.
        ["work/a", "work/b"].into_iter().for_each(|name| fs::create_dir(host.at(name)).unwrap());
        relink(&host, "work/link", "work/a");
        host.start().await;
        relink(&host, "work/link", &format!("work/{target}"));
        let output = host.finish("call_1", Decision::Allow).await;
        assert_eq!((host.at("work/link/made").exists(), output.contains(CHANGED)), (runs, !runs), "{output}");
    }
}

#[tokio::test]
async fn a_patch_is_applied_unless_its_file_was_edited_meanwhile() {
    for (meanwhile, told, after) in [("old\n", "Success", "new\n"), ("old\nmine\n", CHANGED, "old\nmine\n")] {
        for patch in patches("*** Update File: f\n@@\n-old\n+new") {
            let host = Host::new([patch], |agent| {
                agent
                    .extension(Defaults::new())
                    .policy(ToolRules::new().require_approval("apply_patch", "it edits"))
            });
            fs::write(host.at("work/f"), "old\n").unwrap();
            host.start().await;
            fs::write(host.at("work/f"), meanwhile).unwrap();
            has(&host.finish("call_1", Decision::Allow).await, told);
            assert_eq!(fs::read_to_string(host.at("work/f")).unwrap(), after);
        }
    }
}

#[tokio::test]
async fn a_patch_whose_path_now_leads_elsewhere_is_refused() {
    for (target, runs) in [("a", true), ("b", false)] {
        for patch in patches("*** Add File: link/made\n+new") {
            let host = Host::plain([patch]);
            relink(&host, "work/link", "a");
            host.start().await;
            relink(&host, "work/link", target);
            let output = host.finish("call_1", Decision::Allow).await;
            assert_eq!(
                (host.at("work/link/made").exists(), output.contains(CHANGED)),
                (runs, !runs),
                "{output}"
            );
        }
    }
}

#[tokio::test]
async fn a_new_host_of_the_web() {
    let site =
        Server::start(|_| Response::new(200).header("content-type", "text/plain").body("hello")).unwrap();
    let open = |path: &str| Reply::call("web.run", json!({"open": [{"ref_id": site.url() + path}]}));
    let host = Host::new([open("/a"), open("/b")], |agent| {
        let web = Web::new().allow_private_addresses(true);
        agent.extension(Defaults::new().web(web)).feature(STANDALONE_WEB_SEARCH, true)
    });
    host.start().await;
    assert_eq!(site.connections(), 0);
    has(&host.finish("call_1", Decision::Allow).await, "L1: hello");
    has(&host.model.last_request().output("call_2"), "L1: hello");
}

#[tokio::test]
async fn an_image() {
    let api = Server::start(|_| Response::json(400, &json!({"error": {"message": "Too dark."}}))).unwrap();
    let url = api.url();
    let host = Host::new([Reply::call("image_gen.imagegen", json!({"prompt": "Night."}))], move |agent| {
        agent.extension(ImageGen::new().api_key("key").base_url(&url)).feature(IMAGE_GENERATION, true)
    });
    host.start().await;
    assert_eq!(api.connections(), 0);
    has(&host.finish("call_1", Decision::Allow).await, "Too dark.");
}

#[derive(Clone, Default)]
struct Installs(Arc<Mutex<usize>>);

#[async_trait]
impl PluginInstaller for Installs {
    fn candidates(&self, _: &ThreadContext) -> Vec<PluginCandidate> {
        vec![PluginCandidate::connector("mail", "Mail", "Reads mail.")]
    }

    async fn install(&self, _: &ToolInvocation, _: &PluginCandidate) -> Result<(), ToolError> {
        *self.0.lock().unwrap() += 1;
        Ok(())
    }
}

#[tokio::test]
async fn a_plugin() {
    for (decision, count) in [(Decision::Allow, 1), (Decision::Deny(String::new()), 0)] {
        let mail = json!({"tool_type": "connector", "action_type": "install", "tool_id": "mail", "suggest_reason": "To read."});
        let installs = Installs::default();
        let installer = installs.clone();
        let host = Host::new([Reply::call("request_plugin_install", mail)], move |agent| {
            agent.extension(Plugins::new(installer.clone()))
        });
        host.start().await;
        has(&host.finish("call_1", decision).await, &format!(r#""completed":{}"#, count == 1));
        assert_eq!(*installs.0.lock().unwrap(), count);
    }
}
