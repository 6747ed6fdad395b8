//! The processes that run scripts.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use toolyard_code_mode::Workers;
use toolyard_testkit::*;

use crate::support::*;

const PATIENT: &str = "// @exec: {\"yield_time_ms\": 60000}\n";
/// A worker's greeting, as a shell command.
const READY: &str = concat!(r#"echo '{"Ready":{"version":""#, env!("CARGO_PKG_VERSION"), r#""}}' >&0"#);
const ENDLESS_BUILTINS: [&str; 5] = [
    "let a = []; for (let i = 0; i < 60; i++) a = [a, a]; a.flat(Infinity)",
    "'a'.repeat(4e6).indexOf('a'.repeat(1e6) + 'b')",
    "'a'.repeat(4e6).split('a'.repeat(1e6) + 'b')",
    "new Array(2 ** 32 - 1).sort()",
    "Array.prototype.lastIndexOf.call({length: 2 ** 53 - 1}, 1)",
];

/// Workers under a name of their own, by which a test finds them.
struct Crew(TempDir);

impl Crew {
    fn new() -> Self {
        let crew = Self(TempDir::new().unwrap());
        symlink(std::env::current_exe().unwrap(), crew.path()).unwrap();
        crew
    }

    /// A shell script in a worker's place. Another process writes it, so that no child of ours holds it open.
    fn impostor(script: &str) -> Self {
        let crew = Self(TempDir::new().unwrap());
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
        let written =
            std::process::Command::new("sh").args(["-c", write]).arg(crew.path()).arg(script).status();
        assert!(written.unwrap().success());
        crew
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("worker")
    }

    fn agent(&self, code_mode: CodeMode) -> AgentBuilder {
        agent_of(&ScriptedModel::default(), code_mode.workers(Workers::of_program(self.path())))
    }

    fn ids(&self) -> Vec<i32> {
        let ids =
            fs::read_dir("/proc").unwrap().flatten().filter_map(|it| it.file_name().to_str()?.parse().ok());
        let path = self.path().into_os_string().into_encoded_bytes();
        ids.filter(|id| fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| line.starts_with(&path)))
            .collect()
    }

    async fn until(&self, holds: impl Fn(&[i32]) -> bool) -> Vec<i32> {
        soon(async {
            loop {
                let ids = self.ids();
                if holds(&ids) {
                    return ids;
                }
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        })
        .await
    }
}

/// A tool that gives the ids of the crew's processes.
fn census(crew: &Arc<Crew>) -> TypedTool<Vec<i32>> {
    tool_fn_with(crew.clone(), "census", "List the workers.", |crew, _: NoArguments, _| async move {
        Ok(crew.ids())
    })
}

fn kill(id: i32) {
    kill_process(Pid::from_raw(id).unwrap(), Signal::KILL).unwrap();
}

#[tokio::test]
async fn work_inside_a_builtin_ends_at_the_cpu_limit() {
    for script in ENDLESS_BUILTINS {
        let crew = Arc::new(Crew::new());
        let code_mode = CodeMode::new().max_cpu_time(Duration::from_millis(500));
        let probe = Probe::new(crew.agent(code_mode).tool(census(&crew)));
        let output = run(&probe, &format!("{PATIENT}text((await tools.census())[0]); {script}")).await;
        assert_has(&output, "CPU time limit of 500 ms");
        let id = lines(&output, "failed")[0].parse().unwrap();
        crew.until(|ids| !ids.contains(&id)).await;
        assert_eq!(printed(&probe, "text(6 * 7)").await, ["42"]);
    }
}

#[tokio::test]
async fn work_inside_a_builtin_ends_with_its_turn_and_the_thread_can_go_on() {
    let crew = Crew::new();
    let stuck =
        ENDLESS_BUILTINS.iter().cycle().take(10).map(|script| exec(&format!("yield_control(); {script}")));
    let pause = Pause::new();
    let model = ScriptedModel::new(stuck.chain([Reply::call("held", json!({})), done()]));
    let code_mode = CodeMode::new().workers(Workers::of_program(crew.path()));
    let probe = Probe::new(agent_of(&model, code_mode).tool(held("held", &pause)));
    let turn = probe.thread().start("Go.");
    soon(pause.reached()).await;
    let busy = crew.ids();
    assert_eq!(busy.len(), 10);
    pause.release();
    soon(turn.finish()).await.unwrap();
    crew.until(|ids| ids.iter().all(|id| !busy.contains(id))).await;
    assert_eq!(printed(&probe, "text(6 * 7)").await, ["42"]);
}

#[tokio::test]
async fn a_worker_that_dies_or_runs_out_of_memory_takes_only_its_own_cell() {
    let (crew, pause, doomed) = (Crew::new(), Pause::new(), Pause::new());
    let agent = crew.agent(CodeMode::new().max_memory_bytes(8 << 20));
    let agent = agent.tool(held("held", &pause)).tool(held("doomed", &doomed)).build().unwrap();
    let [first, second] = [(); 2].map(|()| Probe::of_thread(agent.thread_options()));
    let bystander = format!("{PATIENT}const mine = 'kept'; await tools.held(); text(mine)");
    let trouble = async {
        soon(pause.reached()).await;
        let before = crew.ids();
        let script = format!("{PATIENT}text('so far'); await tools.doomed()");
        let (output, ()) = tokio::join!(run(&second, &script), async {
            soon(doomed.reached()).await;
            crew.ids().into_iter().filter(|id| !before.contains(id)).for_each(kill);
        });
        let expected =
            ["so far", "Script error:", "the script's process ended unexpectedly (signal: 9 (SIGKILL))"];
        assert_eq!(lines(&output, "failed"), expected);
        assert_has(&run(&second, "new ArrayBuffer(1e9)").await, "memory limit");
        pause.release();
    };
    let (kept, ()) = tokio::join!(printed(&first, &bystander), trouble);
    assert_eq!(kept, ["kept"]);
}

#[tokio::test]
async fn the_kernel_bounds_what_the_heaps_count_misses() {
    let crew = Crew::new();
    let probe = Probe::new(crew.agent(CodeMode::new().max_memory_bytes(4 << 20).max_output_bytes(1 << 30)));
    // The line is put together outside the heap.
    let script = format!("{PATIENT}console.log(...Array(500).fill('x'.repeat(1e6)))");
    assert_has(&run(&probe, &script).await, "memory limit of 4194304 bytes");
}

#[tokio::test]
async fn an_idle_thread_holds_no_process_and_the_spare_goes_with_its_agent() {
    let crew = Arc::new(Crew::new());
    let probe = Probe::new(crew.agent(CodeMode::new()).tool(census(&crew)));
    probe.plan().await;
    assert!(crew.ids().is_empty());
    let used: i32 = printed(&probe, "text((await tools.census())[0])").await[0].parse().unwrap();
    let spare = crew.until(|ids| ids.len() == 1 && ids != [used]).await;

    // A spare that has died is replaced.
    kill(spare[0]);
    crew.until(|ids| ids.is_empty()).await;
    soon(async { while !run(&probe, "text(1)").await.starts_with("Script completed") {} }).await;
    drop(probe);
    crew.until(|ids| ids.is_empty()).await;
}

#[tokio::test]
async fn a_worker_is_used_again_but_only_by_the_same_thread() {
    // Whatever the script, it prints the id of its process.
    let crew = Crew::impostor(&format!(
        r#"while {READY} && read script; do printf '{{"Text":"%s"}}\n{{"Ended":"Completed"}}\n' $$ >&0; done"#
    ));
    let agent = crew.agent(CodeMode::new()).build().unwrap();
    let probes = [(); 2].map(|()| Probe::of_thread(agent.thread_options()));
    let (mut ids, mut reuses) = ([HashSet::new(), HashSet::new()], 0);
    soon(async {
        while reuses < 10 {
            for (probe, ids) in probes.iter().zip(&mut ids) {
                reuses += usize::from(!ids.insert(printed(probe, "0").await));
            }
        }
    })
    .await;
    assert!(ids[0].is_disjoint(&ids[1]), "{ids:?}");
}

#[tokio::test]
async fn a_worker_is_confined_while_it_runs_a_script() {
    let (crew, pause) = (Crew::new(), Pause::new());
    let probe = Probe::new(crew.agent(CodeMode::new().max_memory_bytes(32 << 20)).tool(held("held", &pause)));
    let script = format!("{PATIENT}await tools.held()");
    tokio::join!(printed(&probe, &script), async {
        soon(pause.reached()).await;
        let read = |file| {
            let text = fs::read_to_string(format!("/proc/{}/{file}", crew.ids()[0])).unwrap();
            text.split_whitespace().collect::<Vec<_>>().join(" ")
        };
        assert_has(&read("status"), "NoNewPrivs: 1 Seccomp: 2");
        assert_has(&read("limits"), &format!("Max data size {0} {0}", 96 << 20));
        pause.release();
    });
}

#[tokio::test]
async fn a_worker_inherits_nothing() {
    let crew = Crew::impostor(r#"cat /proc/$$/environ > "$0.env"; ls /proc/self/fd > "$0.fds""#);
    let _inheritable = rustix::io::dup(fs::File::open(crew.path()).unwrap()).unwrap();
    assert_has(&run(&Probe::new(crew.agent(CodeMode::new())), "text(1)").await, "did not answer as one");
    let read = |kind| fs::read_to_string(crew.path().with_extension(kind)).unwrap();
    // The last is the folder that `ls` reads.
    assert_eq!([read("env"), read("fds")], ["", "0\n1\n2\n3\n"]);
}

#[tokio::test]
async fn a_program_that_is_no_good_as_a_worker_is_named() {
    let ready = format!("{READY}; read script");
    for (script, cause) in [
        (r#"echo '{"Ready":{"version":"0.0.0"}}' >&0"#.to_owned(), "it has version 0.0.0"),
        (format!("{ready}; echo nonsense >&0"), "sent a bad message"),
        (format!("{ready}; exit 3"), "ended unexpectedly"),
        (format!(r#"{ready}; while echo '{{"Text":"more"}}' >&0; do :; done"#), "output limit of 100 bytes"),
    ] {
        let crew = Crew::impostor(&script);
        let probe = Probe::new(crew.agent(CodeMode::new().max_output_bytes(100)));
        assert_has(&run(&probe, "text(1)").await, cause);
    }
    let missing = Crew(TempDir::new().unwrap());
    let output = run(&Probe::new(missing.agent(CodeMode::new())), "text(1)").await;
    assert_has(&output, &format!("could not start {} as a worker", missing.path().display()));
}
