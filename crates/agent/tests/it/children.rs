use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use toolyard_agent::{FileStore, Thread};
use toolyard_extension_api::{AgentSpawner, ChildOptions, ChildThread, Inbox};
use toolyard_testkit::*;

use crate::support::{agent, call, done, outline, scripted, settle, soon};

type Child = Arc<dyn ChildThread>;

async fn try_spawn(parent: &ThreadContext, options: ChildOptions) -> Result<Child, String> {
    let model = ScriptedModel::new([]);
    let settings = StepSettings::new(model.model().clone(), model.provider().clone());
    let step = parent.turn().step(settings, History::new());
    let spawner = step.capability::<dyn AgentSpawner>().unwrap();
    spawner.spawn(&step, options).await.map_err(|error| error.to_string())
}

async fn spawn(parent: &ThreadContext) -> Child {
    try_spawn(parent, ChildOptions::new("worker")).await.unwrap()
}

async fn resume(parent: &Thread, id: &str) -> Result<Child, String> {
    let mut options = ChildOptions::new("worker");
    options.resume = Some(id.into());
    try_spawn(parent.context(), options).await
}

async fn run(child: &Child, task: &str) -> String {
    child.run(task.into(), CancellationToken::new()).await.unwrap()
}

fn inbox(thread: &ThreadContext) -> Arc<dyn Inbox> {
    thread.capabilities().get().unwrap()
}

struct Tenant;
struct Gained;

/// Says what its thread is and has.
fn whoami() -> impl ToolExecutor {
    tool_fn("whoami", "Describe the thread.", |_: NoArguments, call| async move {
        let (settings, data) = (call.step().settings(), call.thread().data());
        let (role, mode) = (&settings.role, settings.collaboration_mode);
        let (tenant, gained) = (data.get::<Tenant>().is_some(), data.get::<Gained>().is_some());
        Ok(format!("{} {} {mode:?} tenant={tenant} gained={gained}", role.name(), role.depth()))
    })
    .read_only()
}

#[tokio::test]
async fn a_descendant_has_what_the_host_gave_its_root_and_no_more() {
    let model = ScriptedModel::new([call("whoami").id("a"), done()]);
    let agent = agent(&model).tool(whoami()).instructions("Be brief.").build().unwrap();
    let root = agent.thread_options().role(Role::new("root").only(["whoami"])).data(Tenant).start();
    root.context().data().insert(Gained);
    let child = spawn(root.context()).await;
    let mut options = ChildOptions::new("scout");
    options.instructions = Some("Look only.".into());
    let grandchild = try_spawn(child.context(), options).await.unwrap();
    root.set_collaboration_mode(CollaborationMode::Plan);

    assert_eq!(run(&grandchild, "Who?").await, "Done.");
    let request = model.last_request();
    assert_eq!(request.tool_names(), ["whoami"]);
    assert_eq!(request.output("a"), "scout 2 Plan tenant=true gained=false");
    assert_eq!(request.prompt().instructions.as_deref(), Some("Be brief.\n\nLook only."));
    assert!(root.history().is_empty());
}

#[tokio::test]
async fn a_forked_history_is_paired() {
    let (root, model) = scripted([call("ping").id("a"), done(), done()]);
    root.run("Go.").await.unwrap();
    let mut options = ChildOptions::new("worker");
    options.history = root.history().iter().take(2).cloned().collect();
    run(&try_spawn(root.context(), options).await.unwrap(), "Task.").await;
    assert!(model.last_request().output("a").starts_with("interrupted"));
}

#[tokio::test]
async fn a_child_has_only_a_model_that_the_host_offers() {
    let named = |name: &str, reply| ScriptedModel::new([reply]).edit_info(|info| info.name = name.into());
    let agent = agent(&named("big", done())).child_model(named("small", Reply::text("Small.")));
    let root = agent.build().unwrap().thread();
    let on = |name: &str| {
        let mut options = ChildOptions::new("worker");
        options.model = Some(name.into());
        try_spawn(root.context(), options)
    };
    assert_eq!(run(&on("small").await.unwrap(), "Task.").await, "Small.");
    assert_eq!(run(&on("big").await.unwrap(), "Task.").await, "Done.");
    let refusal = "the model `huge` is not offered to agents: use `big` or `small`";
    assert_eq!(on("huge").await.err().unwrap(), refusal);
}

#[tokio::test]
async fn a_hosts_spawner_replaces_the_agents() {
    struct Full;
    #[async_trait]
    impl AgentSpawner for Full {
        async fn spawn(&self, _: &StepContext, _: ChildOptions) -> Result<Child, ToolError> {
            Err(ToolError::respond("full"))
        }
    }
    let agent = agent(&ScriptedModel::new([])).capability::<dyn AgentSpawner>(Arc::new(Full));
    let root = agent.build().unwrap().thread();
    assert_eq!(try_spawn(root.context(), ChildOptions::new("worker")).await.err().unwrap(), "full");
}

#[tokio::test]
async fn the_mark_of_polluted_memory_follows_text() {
    let (root, _) = scripted([done().repeated()]);
    let (reader, idle, told) =
        (spawn(root.context()).await, spawn(root.context()).await, spawn(root.context()).await);
    reader.context().mark_outside_content();
    assert!(!root.context().has_outside_content());
    run(&reader, "Task.").await;
    assert!(root.context().has_outside_content() && !idle.context().has_outside_content());
    run(&idle, "Task.").await;
    inbox(told.context()).post("News.".into());
    let mut options = ChildOptions::new("worker");
    options.history = reader.history();
    let fork = try_spawn(root.context(), options).await.unwrap();
    assert!([idle, told, fork].iter().all(|child| child.context().has_outside_content()));
}

#[tokio::test(start_paused = true)]
async fn a_childs_events_reach_the_parents_listeners_but_not_its_turn() {
    let pause = Pause::new();
    let model = ScriptedModel::new([Reply::pause(&pause).and(done()), done()]);
    let heard = Arc::new(Mutex::new(Vec::new()));
    let ids = Arc::clone(&heard);
    let options = agent(&model).build().unwrap().thread_options();
    let root = options.on_event(move |event| ids.lock().unwrap().push(event.thread_id.to_string())).start();
    let mut turn = root.start("Go.");
    pause.reached().await;
    let child = spawn(root.context()).await;
    run(&child, "Task.").await;
    pause.release();
    while let Some(event) = soon(turn.next_event()).await {
        assert_eq!(&*event.thread_id, root.id());
    }
    let mut heard = heard.lock().unwrap().clone();
    heard.dedup();
    assert_eq!(heard, [root.id(), child.context().id(), root.id()]);
}

#[tokio::test(start_paused = true)]
async fn dropping_the_parent_stops_its_children_and_frees_everything() {
    let (model, witness) = (ScriptedModel::new([call("hang")]), Arc::new(()));
    let root = agent(&model).build().unwrap().thread_options().data(Arc::clone(&witness)).start();
    let (child, letters) = (spawn(root.context()).await, inbox(root.context()));
    root.context().data().insert(Arc::clone(&child));
    let running = tokio::spawn(async move { child.run("Task.".into(), CancellationToken::new()).await });
    settle().await;
    drop(root);
    assert_eq!(soon(running).await.unwrap().unwrap_err().to_string(), "the turn was cancelled");
    assert_eq!(Arc::strong_count(&witness), 1);
    assert!(letters.steer("Late.".into()).is_err());
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_child_closes_its_calls_and_can_go_on() {
    let (root, model) = scripted([call("hang").id("a"), done()]);
    let (child, cancel) = (spawn(root.context()).await, CancellationToken::new());
    let stop = async {
        settle().await;
        cancel.cancel();
    };
    let (result, ()) = tokio::join!(soon(child.run("Task.".into(), cancel.clone())), stop);
    assert!(result.is_err());
    run(&child, "Again.").await;
    assert!(model.last_request().output("a").contains("aborted"));
}

#[tokio::test]
async fn without_a_store_only_a_closed_child_of_this_parent_resumes() {
    let (root, _) = scripted([]);
    let child = spawn(root.context()).await;
    let id = child.context().id().to_owned();
    assert!(resume(&root, &id).await.err().unwrap().contains("still open"));
    drop(child);
    assert!(resume(&scripted([]).0, &id).await.err().unwrap().contains("not an agent that this thread"));
    assert_eq!(resume(&root, &id).await.unwrap().context().id(), id);
}

#[tokio::test]
async fn a_logged_child_stays_a_child() {
    let (folder, model) = (TempDir::new().unwrap(), ScriptedModel::new([done(), done(), done(), done()]));
    let store = FileStore::new(folder.path());
    let agent = agent(&model).tool(whoami()).thread_store(store.clone()).build().unwrap();
    let root = agent.thread_options().id("root").start();
    root.run("Go.").await.unwrap();
    let child = spawn(root.context()).await;
    let id = child.context().id().to_owned();
    run(&child, "First.").await;
    drop((root, child));
    assert_eq!(store.last().unwrap().as_deref(), Some("root"));

    let other = agent.thread();
    for id in [id.as_str(), "root", "missing", "../root"] {
        let refusal = format!("`{id}` is not an agent that this thread started");
        assert_eq!(resume(&other, id).await.err().unwrap(), refusal);
    }
    let root = agent.resume("root").await.unwrap();
    run(&resume(&root, &id).await.unwrap(), "Second.").await;
    assert_eq!(outline(&model), ["user: First.", "assistant: Done.", "user: Second."]);

    let plan = agent.resume(&id).await.unwrap().plan().await;
    assert_eq!(plan.step().settings().role, Role::new("worker").with_depth(1));
}

#[tokio::test]
async fn a_posted_message_outlives_its_process_and_arrives_once() {
    let (folder, model) = (TempDir::new().unwrap(), ScriptedModel::new([done().repeated()]));
    let agent = agent(&model).thread_store(FileStore::new(folder.path())).build().unwrap();
    let thread = agent.thread_options().id("t").start();
    inbox(thread.context()).post("News.".into());
    assert!(inbox(thread.context()).steer("No turn.".into()).is_err());
    drop(thread);
    for input in ["One.", "Two."] {
        agent.resume("t").await.unwrap().run(input).await.unwrap();
    }
    assert_eq!(outline(&model), ["user: News.", "user: One.", "assistant: Done.", "user: Two."]);
}

#[tokio::test]
async fn a_message_posted_during_a_turn_joins_its_next_step() {
    let pause = Pause::new();
    let (thread, model) = scripted([Reply::pause(&pause).and(done()), done()]);
    let turn = thread.start("Go.");
    pause.reached().await;
    inbox(thread.context()).post("News.".into());
    pause.release();
    turn.finish().await.unwrap();
    assert_eq!(outline(&model), ["user: Go.", "assistant: Done.", "user: News."]);
}

#[tokio::test]
async fn a_childs_log_of_format_1_opens() {
    let (folder, model) = (TempDir::new().unwrap(), ScriptedModel::new([done()]));
    std::fs::write(folder.path().join("t.jsonl"), include_str!("../fixtures/format-1-child.jsonl")).unwrap();
    let store = FileStore::new(folder.path());
    assert_eq!(store.last(), Ok(None));
    let thread = agent(&model).thread_store(store).build().unwrap().resume("t").await.unwrap();
    thread.run("Go.").await.unwrap();
    assert_eq!(outline(&model), ["user: Taken.", "user: Waiting.", "user: Go."]);
    assert_eq!(thread.plan().await.step().settings().role, Role::new("scout").with_depth(2));
}
