use std::fs;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use toolyard::threads::Ephemeral;
use toolyard::{NoArguments, ToolExecutor, json, tool_fn};
use toolyard_config::Config;
use toolyard_testkit::{Reply, ScriptedModel};

pub(crate) fn on_call() -> impl ToolExecutor {
    tool_fn("on_call", "Say who is on call.", |_: NoArguments, _call| async { Ok("The web team.") })
}

/// A configuration with this file, and the folder that holds its home and its `work`.
pub(crate) fn configured(file: &str, model: &ScriptedModel) -> (Config, TempDir) {
    let (folder, model) = (TempDir::new().unwrap(), model.clone());
    let [home, work] = ["home", "work"].map(|name| folder.path().join(name));
    [&home, &work].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    fs::write(home.join("config.toml"), file).unwrap();
    (Config::in_home(home).folder(work).stand_in(move |_, _| model.clone()), folder)
}

#[tokio::test]
async fn an_added_tool_joins_the_configured_ones_in_the_given_folder() {
    let model = ScriptedModel::new([Reply::call("on_call", json!({})), Reply::text("Done.")]);
    let (config, folder) = configured("instructions = 'Be brief.'\ncolour = 'red'", &model);
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&warnings);
    let config = config.on_warning(move |warning| heard.lock().unwrap().push(warning.to_owned()));
    let host = config.load_with(|agent| agent.tool(on_call())).unwrap();
    let thread = host.thread_options().await.unwrap().start();
    thread.run("Who?").await.unwrap();

    let (request, work) = (model.last_request(), folder.path().join("work").canonicalize().unwrap());
    assert_eq!(request.output("call_1"), "The web team.");
    assert!(
        request.offers("update_plan")
            && request.prompt().instructions.as_ref().unwrap().starts_with("Be brief.")
    );
    assert_eq!(config.threads().unwrap().last_in(&work).await.unwrap().unwrap().id, thread.id());
    assert!(warnings.lock().unwrap().iter().any(|warning| warning.contains("unknown key `colour`")));
}

#[tokio::test]
async fn the_configured_rules_cover_an_added_tool_and_a_near_miss_opens_no_thread() {
    let model = ScriptedModel::new([Reply::text("Done.")]);
    let (config, _folder) = configured("", &model);
    let load = |rule: &str| config.clone().set(rule).load_with(|agent| agent.tool(on_call())).unwrap();
    load("tools.on_call.enabled=false").thread_options().await.unwrap().start().run("Who?").await.unwrap();
    assert!(!model.last_request().offers("on_call"));
    let refused = load("tools.on_cal.enabled=false").thread_options().await.unwrap_err();
    assert!(refused.to_string().contains("on_call"), "{refused}");
}

#[tokio::test]
async fn extensions_know_that_the_threads_of_an_ephemeral_host_are_not_kept() {
    for is_ephemeral in [false, true] {
        let model = ScriptedModel::new([Reply::call("ask", json!({})), Reply::text("Done.")]);
        let (config, _folder) = configured("", &model);
        let ask = tool_fn("ask", "Say whether the thread is ephemeral.", |_: NoArguments, call| async move {
            Ok(Ephemeral::marks(call.thread()).to_string())
        });
        let config = if is_ephemeral { config.ephemeral() } else { config };
        let host = config.load_with(|agent| agent.tool(ask)).unwrap();
        host.thread_options().await.unwrap().start().run("Is it?").await.unwrap();
        assert_eq!(model.last_request().output("call_1"), is_ephemeral.to_string());
    }
}
