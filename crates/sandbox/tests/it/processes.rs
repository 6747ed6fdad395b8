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

/// Prints the id of a child that only SIGKILL ends.
const STUBBORN: &str = "trap '' HUP TERM IO; sleep 600 & echo $!; wait";

fn ends(pid: &str, cause: impl FnOnce()) {
    let process =
        pidfd_open(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), PidfdFlags::empty()).unwrap();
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
    }
}

#[tokio::test]
async fn children_that_hold_the_output_do_not_delay_the_exit() {
    let machine = Machine::new().await;
    for tty in [false, true] {
        let process = machine.start("trap '' HUP; sleep 600 & echo $!", tty).await;
        let (code, pid) = finish(&*process).await;
        assert_eq!(code, 0);
        ends(&pid, || drop(process));
        let flood = machine.start("trap '' HUP; yes & exit 4", tty).await;
        assert_eq!(finish(&*flood).await.0, 4);
    }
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
    let settled = async {
        while count("/proc/self/task") > threads {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), settled).await.unwrap();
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
        return passes(host.envs([("OPENAI_API_KEY", "s3cret"), ("OURS", "s3cret"), ("PLAIN", "kept")]));
    }
    for mode in [SandboxMode::ReadOnly, SandboxMode::WorkspaceWrite, SandboxMode::DangerFullAccess] {
        let machine = Machine::with(|local| local.sandbox_mode(mode).withhold_variables(["OURS"])).await;
        let variables = machine.succeeds("env").await;
        assert!(!variables.contains("s3cret"));
        let thread = format!("TOOLYARD_THREAD_ID={}", machine.call.thread().id());
        for line in ["PLAIN=kept", "NO_COLOR=1", "TERM=dumb", "GIT_PAGER=cat", "TOOLYARD_CI=1", &thread] {
            assert!(variables.lines().any(|found| found == line), "{line}");
        }
        let (code, _) = machine.run(&format!("grep -q s3cret /proc/{}/environ", std::process::id())).await;
        assert_eq!(code == 0, mode == SandboxMode::DangerFullAccess);
    }
}

#[tokio::test]
async fn other_groups_of_the_session_end_with_the_command() {
    const GROUPED: &str = "timeout 600 sh -c 'trap \"\" HUP; echo $$; exec sleep 600'";
    let machine = Machine::new().await;
    let bystander = machine.start(&format!("{GROUPED}; echo x"), false).await;
    let spared = read_until(&*bystander, "\n").await;
    for tty in [false, true] {
        let process = machine.start(&format!("{GROUPED}; echo x"), tty).await;
        ends(&read_until(&*process, "\n").await, || process.kill());

        let process = machine.start(&format!("{GROUPED}; echo x"), tty).await;
        ends(&read_until(&*process, "\n").await, || drop(process));

        let process = machine.start(&format!("rm -f go; mkfifo go; {GROUPED} & read line <go"), tty).await;
        ends(&read_until(&*process, "\n").await, || fs::write(machine.local.cwd().join("go"), "\n").unwrap());
    }
    ends(&spared, || drop(bystander));
}
