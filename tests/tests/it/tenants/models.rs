//! A thread's own key pays for all that is done for it.

use toolyard::agents::Agents;
use toolyard::providers::Provider;

use super::*;

#[tokio::test]
async fn children_and_summaries_use_the_threads_key_and_never_the_hosts() {
    let server = ScriptedServer::responses([Reply::text("Done.").repeated()]).unwrap();
    let client = |account, model| {
        Provider::new("loopback", server.base_url())
            .api_key(token(account))
            .client(ModelInfo::new(model))
            .unwrap()
    };
    let agent = Agent::builder(client("host", "large")).extension(Agents::new().models(["small", "tiny"]));
    let agent =
        agent.child_model(client("host", "small")).child_model(client("host", "tiny")).build().unwrap();
    let options = agent.thread_options().tenant(Tenant::new("acme")).model(client("acme", "large"));
    let thread = options.child_model(client("acme", "tiny")).start();

    thread.run("One.").await.unwrap();
    thread.run("Two.").await.unwrap();
    assert!(thread.compact().await.unwrap().is_some());
    delegate(&thread, "Three.").await;
    let spawn =
        |model| told(&thread, "multi_agent_v1.spawn_agent", json!({"message": "Four.", "model": model}));
    has(&spawn("small").await, "`small` is not offered");
    spawn("tiny").await;

    assert_eq!(server.wait_for_request(4).await.body()["model"], "tiny");
    let bearer = format!("Bearer {}", token("acme"));
    assert!((0..5).all(|index| server.request(index).header("authorization") == Some(&bearer)));
}
