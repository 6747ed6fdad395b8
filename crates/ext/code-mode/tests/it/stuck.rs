//! Scripts in this process that are inside a builtin when their cell ends.

use std::time::Duration;

use toolyard_testkit::*;

use crate::support::*;

/// The threads of this process that run a script at the lowest priority.
#[cfg(target_os = "linux")]
fn demoted() -> usize {
    let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    let stats = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("stat")).ok());
    stats.filter(|stat| stat.contains("(toolyard-cell)") && stat.split(' ').nth(18) == Some("19")).count()
}

/// These scripts run for as long as the tests do, on time that nothing else wants.
#[tokio::test]
async fn they_count_against_their_own_thread_and_give_way_to_others() {
    let code_mode = CodeMode::new().max_cpu_time(Duration::from_secs(3600));
    let stuck = "let a = []; for (let i = 0; i < 60; i++) a = [a, a];
        a = [{}, a]; Object.defineProperty(a, 0, {get() { text('in'); yield_control(); return [] }}); a.flat(Infinity)";
    let model = ScriptedModel::new(std::iter::repeat_with(|| exec(stuck)).take(8).chain([done()]));
    let agent = agent_of(&model, code_mode).build().unwrap();
    let [probe, other] = [(); 2].map(|()| Probe::of_thread(agent.thread_options()));
    soon(probe.thread().run("Go.")).await.unwrap();
    soon(async {
        while !run(&probe, "text(1)").await.contains("this thread's limit of 8 stopped scripts") {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        #[cfg(target_os = "linux")]
        while demoted() < 8 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
    assert_eq!(printed(&other, "text(6 * 7)").await, ["42"]);
}
