//! Nothing outlives its owner.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

use std::fs::File;
use std::io::{BufRead, BufReader, PipeReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use toolyard_process::{Child, Program, Resource, Signal};

/// A daemon, a process in another group and a plain child, which all hold the output and ignore what they can.
const BROOD: &str =
    "trap '' HUP TERM INT; (setsid sleep 600 &); timeout 600 sleep 600 & sleep 600 & echo ready";

fn sh(script: &str) -> Program {
    Program::new("sh").args(["-c", script])
}

fn start(program: &Program) -> (Child, BufReader<PipeReader>) {
    let (reader, writer) = std::io::pipe().unwrap();
    let stdio = [File::open("/dev/null").unwrap().into(), writer.try_clone().unwrap().into(), writer.into()];
    (program.spawn(stdio).unwrap(), BufReader::new(reader))
}

fn line(output: &mut impl BufRead) -> String {
    output.lines().next().unwrap().unwrap()
}

/// It ends only when every process that holds the pipe has.
fn rest(mut output: impl Read) -> String {
    let mut text = String::new();
    output.read_to_string(&mut text).unwrap();
    text
}

fn wait(child: &Child) -> std::process::ExitStatus {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(child.exited()).unwrap()
}

#[test]
fn a_drop_ends_all_that_a_program_started_whether_or_not_it_still_runs() {
    for end in ["; wait", ""] {
        let (child, mut output) = start(&sh(&format!("{BROOD}{end}")));
        assert_eq!(line(&mut output), "ready");
        assert!(!end.is_empty() || wait(&child).success());
        drop(child);
        assert_eq!(rest(output), "");
    }
}

#[test]
fn a_killed_host_takes_along_even_what_it_has_released() {
    const MARK: &str = "TEST_IS_THE_HOST";
    if std::env::var_os(MARK).is_some() {
        let error = || rustix::io::dup(std::io::stderr()).unwrap();
        let child = sh(BROOD).spawn([error(), error(), error()]).unwrap();
        wait(&child);
        child.release();
        eprintln!("released");
        return drop(rest(std::io::stdin()));
    }
    let mut host = Command::new("/proc/self/exe");
    host.args(["a_killed_host", "--nocapture"]).env(MARK, "1");
    let mut host = host.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(host.stderr.take().unwrap());
    assert_eq!([line(&mut output), line(&mut output)], ["ready", "released"]);
    host.kill().unwrap();
    assert_eq!(rest(output), "");
    host.wait().unwrap();
}

#[test]
fn what_is_released_runs_on() {
    let (child, output) = start(&sh("(while kill -0 $$ 2>/dev/null; do :; done; sleep 0.1; echo late) &"));
    wait(&child);
    child.release();
    assert_eq!(rest(output), "late\n");
}

#[test]
fn a_signal_and_a_kill_show_in_the_status() {
    let (child, _output) = start(&Program::new("sleep").args(["600"]));
    child.signal(Signal::TERM);
    assert_eq!(wait(&child).signal(), Some(15));
    let (child, _output) = start(&Program::new("sleep").args(["600"]));
    child.kill();
    assert_eq!(wait(&child).signal(), Some(9));
}

#[test]
fn a_program_gets_its_limits_the_old_limit_on_files_and_nothing_of_the_hosts() {
    let before = rustix::process::getrlimit(Resource::Nofile).current.unwrap();
    toolyard_process::raise_open_file_limit();
    let _inheritable = rustix::io::dup(std::io::stderr()).unwrap();
    let mut program =
        sh("ulimit -Sn; ulimit -Hf; ls /proc/$$/fd; grep -cE 'Sig(Blk|Ign):.*0{7}$' /proc/self/status; pwd");
    (program.limits, program.cwd) = (vec![(Resource::Fsize, 5120)], Some("/usr".into()));
    let (_child, output) = start(&program);
    assert_eq!(rest(output), format!("{before}\n10\n0\n1\n2\n2\n/usr\n"));
}

#[test]
fn a_name_is_never_found_in_the_working_folder() {
    let mut program = Program::new("sh").envs([("PATH", ".::bin")]);
    program.cwd = Some("/bin".into());
    let null = || File::open("/dev/null").unwrap().into();
    assert_eq!(program.spawn([null(), null(), null()]).err().unwrap().kind(), std::io::ErrorKind::NotFound);
    let missing = Program::new("/no/such/program").spawn([null(), null(), null()]);
    assert_eq!(missing.err().unwrap().kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn a_killed_keeper_takes_the_group_along() {
    let (child, output) = start(&sh(
        "sleep 600 & until ls -l /proc/$PPID/fd 2>&- | grep -q signalfd; do :; done; kill -9 $PPID; wait",
    ));
    assert_eq!((wait(&child).signal(), rest(output)), (Some(9), String::new()));
}
