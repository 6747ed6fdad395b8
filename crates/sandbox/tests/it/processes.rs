//! Pipes, terminals, variables, and the end of a command.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use toolyard_extension_api::{Environment, ProcessEvent, SandboxMode};
use toolyard_sandbox::LocalEnvironment;

use crate::running::{Machine, finish, own_process, passes, read_until};

/// Prints the id of a child that only SIGKILL ends, after the namespace in which it has that id.
const STUBBORN: &str = "trap '' HUP TERM IO; sleep 600 & echo $(readlink /proc/$$/ns/pid) $!; wait";

fn ends(printed: &str, cause: impl FnOnce()) {
    let (namespace, id) = printed.trim().split_once(' ').unwrap();
    let pid = fs::read_dir("/proc").unwrap().flatten().find_map(|entry| {
        fs::read_link(entry.path().join("ns/pid")).ok().filter(|link| link.as_os_str() == namespace)?;
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        status.lines().find(|line| line.starts_with("NSpid:") && line.ends_with(&format!("\t{id}")))?;
        Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)
    });
    let process = pidfd_open(pid.unwrap(), PidfdFlags::empty()).unwrap();
    let ended =
        |tv_sec| poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&Timespec { tv_sec, tv_nsec: 0 }));
    assert_eq!(ended(0), Ok(0), "it ended early");
    cause();
    assert_eq!(ended(60), Ok(1), "it is still running");
}

#[tokio::test]
async fn output_keeps_its_order_and_input_is_closed() {
    let machine = Machine::new().await;
    let process =
        machine.start("cat; for n in $(seq 500); do echo o$n; echo e$n >&2; done; exit 3", false).await;
    assert!(process.write(b"x").await.unwrap_err().to_string().contains("no terminal"));
    assert_eq!(finish(&*process).await, (3, (1..=500).map(|n| format!("o{n}\ne{n}\n")).collect()));
    assert_eq!(process.next().await.unwrap(), ProcessEvent::Exited(3));
}

#[tokio::test]
async fn a_terminal_echoes_and_loses_no_output() {
    let machine = Machine::new().await;
    let process =
        machine.start("read word; stty size >/dev/tty; echo $word! >/dev/stdout; seq 20000", true).await;
    process.write(b"hi\n").await.unwrap();
    let numbers: String = (1..=20000).map(|n| format!("{n}\r\n")).collect();
    assert_eq!(finish(&*process).await, (0, format!("hi\r\n24 80\r\nhi!\r\n{numbers}")));
    assert_eq!(process.write(b"x").await.unwrap_err().to_string(), "the command has ended");
}

#[tokio::test]
async fn a_blocked_write_ends_with_the_command() {
    let machine = Machine::new().await;
    let process = machine.start("stty raw -echo; echo ready; head -c 1", true).await;
    read_until(&*process, "ready").await;
    assert!(process.write(&vec![b'x'; 1 << 20]).await.is_err());
}

#[tokio::test]
async fn interrupt_kill_and_drop_reach_the_group() {
    let machine = Machine::new().await;
    for tty in [false, true] {
        let process = machine.start("exec sh -c 'echo ready; read line </dev/zero'", tty).await;
        read_until(&*process, "\n").await;
        process.interrupt();
        assert_eq!(finish(&*process).await.0, 130);

        let process = machine.start(STUBBORN, tty).await;
        ends(&read_until(&*process, "\n").await, || process.kill());
        assert_eq!(finish(&*process).await.0, 137);

        let process = machine.start(STUBBORN, tty).await;
        ends(&read_until(&*process, "\n").await, || drop(process));
    }
}

#[tokio::test]
async fn a_killed_host_takes_its_commands_along() {
    let Some(mut host) = own_process() else {
        let machine = Machine::new().await;
        let process = machine.start(STUBBORN, std::env::var("TTY").unwrap() == "true").await;
        eprint!("{}", read_until(&*process, "\n").await);
        return drop(finish(&*process).await);
    };
    let leftovers = tempfile::tempdir().unwrap();
    host.env("TMPDIR", leftovers.path()).stdout(Stdio::null()).stderr(Stdio::piped());
    for tty in ["false", "true"] {
        let mut host = host.env("TTY", tty).spawn().unwrap();
        let pid = BufReader::new(host.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        ends(&pid, || host.kill().unwrap());
        host.wait().unwrap();
        // The second host has swept up after the first.
        let names = fs::read_dir(&leftovers).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("toolyard-")).count(), 1);
    }
}

#[tokio::test]
async fn children_that_hold_the_output_do_not_delay_the_exit() {
    let machine = Machine::new().await;
    for tty in [false, true] {
        assert_eq!(finish(&*machine.start("trap '' HUP; sleep 600 &", tty).await).await.0, 0);
        let flood = machine.start("trap '' HUP; yes & exit 4", tty).await;
        assert_eq!(finish(&*flood).await.0, 4);
    }
}

async fn settle(is_settled: impl Fn() -> bool) {
    let settled = async {
        while !is_settled() {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), settled).await.unwrap();
}

#[tokio::test]
async fn a_line_that_the_terminal_would_cut_is_refused_whole() {
    let machine = Machine::new().await;
    let process = machine.start("stty -echo; echo ready; head -n 1 | wc -c", true).await;
    read_until(&*process, "ready").await;
    process.write(&[b'x'; 4000]).await.unwrap();
    let refusal = process.write(&[b'x'; 96]).await.unwrap_err().to_string();
    assert!(refusal.contains("4095") && refusal.contains("nothing was typed"), "{refusal}");
    process.write(b"\n").await.unwrap();
    assert_eq!(finish(&*process).await.1.trim(), "4001");
}

#[tokio::test]
async fn a_flood_leaves_memory_flat_and_nothing_is_left_behind() {
    if let Some(mut alone) = own_process() {
        return passes(&mut alone);
    }
    let machine = Machine::new().await;
    let peak_kib = || -> usize {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let count = |folder| fs::read_dir(folder).unwrap().count();
    let idle = count("/proc/self/task");
    machine.succeeds("true").await;
    settle(|| count("/proc/self/task") == idle).await;
    let (peak, descriptors, threads) = (peak_kib(), count("/proc/self/fd"), count("/proc/self/task"));

    let process = machine.start("head -c 1000000000 /dev/zero", false).await;
    let mut total = 0;
    while let ProcessEvent::Output(bytes) = process.next().await.unwrap() {
        total += bytes.len();
    }
    drop(process);
    assert_eq!(total, 1_000_000_000);
    assert!(peak_kib() - peak < 16 * 1024);

    for tty in [false, true] {
        finish(&*machine.start("true", tty).await).await;
        drop(machine.start("sleep 600", tty).await);
        let mut broken = machine.command("true", tty);
        broken.shell = Some("/no/shell".into());
        machine.refusal(broken).await;
    }
    settle(|| count("/proc/self/task") == threads).await;
    assert_eq!(count("/proc/self/fd"), descriptors);
    assert_eq!(
        rustix::process::wait(rustix::process::WaitOptions::NOHANG).err(),
        Some(rustix::io::Errno::CHILD)
    );
}

#[tokio::test]
async fn what_cannot_start_says_why() {
    let machine = Machine::new().await;
    let mut command = machine.command("true", false);
    command.shell = Some("no-such-shell".into());
    assert_eq!(machine.refusal(command.clone()).await, "the shell `no-such-shell` was not found");
    command.workdir.push("gone");
    assert!(machine.refusal(command.clone()).await.ends_with("gone` does not exist"));
    assert!(LocalEnvironment::new(&command.workdir).unwrap_err().to_string().ends_with("does not exist"));
    fs::write(&command.workdir, "").unwrap();
    assert!(machine.refusal(command).await.ends_with("gone` is not a folder"));
    assert!(machine.refusal(machine.command("echo \0", false)).await.contains("NUL"));
    machine.succeeds(&"#".repeat(131_071)).await;
    assert!(machine.refusal(machine.command(&"#".repeat(131_072), false)).await.contains("limit is 131071"));
    assert_eq!(machine.run("--version").await.0, 127);
}

#[tokio::test]
async fn the_host_decides_on_profiles_and_the_shell() {
    for allowed in [false, true] {
        let machine = Machine::with(|local| local.fixed_shell("/bin/bash").login_shell(allowed)).await;
        assert!(machine.local.info().fixed_shell);
        let mut command = machine.command("shopt -q login_shell", false);
        (command.login, command.shell) = (true, Some("no-such-shell".into()));
        let process = machine.local.spawn(&machine.call, command).await.unwrap();
        assert_eq!(finish(&*process).await.0, i32::from(!allowed));
    }
}

#[tokio::test]
async fn keys_are_withheld() {
    if let Some(mut host) = own_process() {
        let names = ["OPENAI_API_KEY", "OURS", "GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "DB_PASSWORD"];
        host.envs(names.map(|name| (name, "s3cret"))).env("DATABASE_URL", "postgres://app:s3cret@db/shop");
        return passes(host.envs([("PLAIN", "kept"), ("TEST_TOKEN", "passed")]));
    }
    for mode in [SandboxMode::ReadOnly, SandboxMode::WorkspaceWrite, SandboxMode::DangerFullAccess] {
        let machine = Machine::with(|local| {
            local.sandbox_mode(mode).withhold_variables(["OURS"]).pass_variables(["TEST_TOKEN", "OURS"])
        })
        .await;
        assert_eq!(machine.local.secrets().iter().filter(|value| value.contains("s3cret")).count(), 7);
        let is_confined = mode != SandboxMode::DangerFullAccess;
        assert_eq!(machine.note("echo $DB_PASSWORD").await.contains("DB_PASSWORD is withheld"), is_confined);
        let variables = machine.succeeds("env").await;
        assert!(!variables.contains("s3cret"));
        let thread = format!("TOOLYARD_THREAD_ID={}", machine.call.thread().id());
        for line in [
            "PLAIN=kept",
            "TEST_TOKEN=passed",
            "NO_COLOR=1",
            "TERM=dumb",
            "GIT_PAGER=cat",
            "TOOLYARD_CI=1",
            &thread,
        ] {
            assert!(variables.lines().any(|found| found == line), "{line}");
        }
        let (code, _) = machine.run(&format!("grep -q s3cret /proc/{}/environ", std::process::id())).await;
        assert_eq!(code == 0, mode == SandboxMode::DangerFullAccess);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn daemons_end_with_the_command() {
    for mode in [SandboxMode::WorkspaceWrite, SandboxMode::DangerFullAccess] {
        daemons_end(Machine::with(|local| local.sandbox_mode(mode)).await).await;
    }
}

async fn daemons_end(machine: Machine) {
    const GROUPED: &str =
        "setsid -w sh -c 'trap \"\" HUP; echo $(readlink /proc/$$/ns/pid) $$; exec sleep 600'";
    let bystander = machine.start(&format!("{GROUPED}; echo x"), false).await;
    let spared = read_until(&*bystander, "\n").await;
    for tty in [false, true] {
        let process = machine.start(&format!("{GROUPED}; echo x"), tty).await;
        ends(&read_until(&*process, "\n").await, || process.kill());

        let process = machine.start(&format!("{GROUPED}; echo x"), tty).await;
        ends(&read_until(&*process, "\n").await, || drop(process));

        let process = machine.start(&format!("rm -f go; mkfifo go; {GROUPED} & read line <go"), tty).await;
        let go = async || {
            fs::write(machine.local.cwd().join("go"), "\n").unwrap();
            finish(&*process).await
        };
        let runtime = tokio::runtime::Handle::current();
        ends(&read_until(&*process, "\n").await, || {
            drop(tokio::task::block_in_place(|| runtime.block_on(go())))
        });
    }
    ends(&spared, || drop(bystander));
}
