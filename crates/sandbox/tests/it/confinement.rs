//! What the sandbox stops. Each denied script also runs unconfined, to show that the sandbox is the cause.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use tempfile::TempDir;
use toolyard_extension_api::{
    ApprovalPolicy, Decision, Environment, FileChange, Grants, Permissions, SandboxMode,
};

use crate::approvals::Person;
use crate::running::{Machine, finish, folder, own_process, passes, read_until, rerun};

async fn stops(machine: &Machine, script: &str) {
    let (code, output) = machine.run(script).await;
    let denied = ["Permission denied", "not permitted", "cross-device", "Read-only", "refused"]
        .iter()
        .any(|text| output.contains(text));
    assert!(code != 0 && denied, "{script}: {code} {output}");
    Machine::with(|local| local.sandbox_mode(SandboxMode::DangerFullAccess)).await.succeeds(script).await;
}

/// A script that builds `probe.c` in the workspace, once, and runs it.
fn probe(arguments: &str) -> String {
    format!(
        "[ -x probe ] || cc -x c -o probe - <<'END'
{}END
./probe {arguments}",
        include_str!("probe.c")
    )
}

fn folder_with_file() -> TempDir {
    let folder = folder();
    fs::write(folder.path().join("file"), "kept").unwrap();
    folder
}

#[tokio::test]
async fn nothing_outside_the_workspace_is_written() {
    let machine = Machine::new().await;
    for script in [
        "echo x >> $OUT/file",
        "echo x > $OUT/new",
        "mkdir $OUT/new",
        "rm $OUT/file",
        "mv $OUT/file moved",
        "echo x > mine; mv mine $OUT/file",
        "ln $OUT/file hard",
        "ln -s $OUT/file soft; echo x > soft",
        "chmod 600 $OUT/file",
        "chown $(id -u) $OUT/file",
        "touch -c $OUT/file",
        &probe("truncate $OUT/file"),
    ] {
        let outside = folder_with_file();
        stops(&machine, &format!("OUT={}; {script}", outside.path().display())).await;
    }
}

#[tokio::test]
async fn read_only_changes_nothing_but_its_temporary_folder() {
    let machine = Machine::with(|local| local.sandbox_mode(SandboxMode::ReadOnly)).await;
    let file = machine.local.cwd().join("file");
    fs::write(&file, "kept").unwrap();
    assert_eq!(machine.succeeds("cat file > $TMPDIR/copy 2>/dev/null; cat $TMPDIR/copy").await, "kept");
    for change in ["echo x >", "chmod 600", "chown $(id -u)", "rm"] {
        stops(&machine, &format!("{change} {}", file.display())).await;
    }
}

#[tokio::test]
async fn a_further_root_is_writable_but_a_link_in_its_place_is_not() {
    let (root, outside) = (folder_with_file(), folder_with_file());
    let machine = Machine::with(|local| local.writable_root(root.path()).writable_root("later")).await;
    machine
        .succeeds(&format!("mv {}/file . && ln -s {} later", root.path().display(), outside.path().display()))
        .await;
    stops(&machine, &format!("rm {}/file", outside.path().display())).await;
}

#[tokio::test]
async fn the_network_needs_leave_and_unix_sockets_never_get_it() {
    let (closed, open) = (Machine::new().await, Machine::with(|local| local.network(true)).await);
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let script = probe(&format!("tcp {}", tcp.local_addr().unwrap().port()));
    stops(&closed, &script).await;
    open.succeeds(&script).await;
    assert!(closed.note(&script).await.contains("`localhost` has only"));
    for (machine, text) in [(&closed, "closed"), (&open, "open")] {
        let port = udp.local_addr().unwrap().port();
        machine.succeeds(&format!("bash -c 'printf {text} > /dev/udp/127.0.0.1/{port}'")).await;
    }
    let mut first = [0; 8];
    let length = udp.recv(&mut first).unwrap();
    assert_eq!(&first[..length], b"open");
    let folder = folder();
    let (stream, datagram) = (folder.path().join("stream"), folder.path().join("datagram"));
    let _listeners = (UnixListener::bind(&stream).unwrap(), UnixDatagram::bind(&datagram).unwrap());
    for machine in [&closed, &open] {
        for (kind, path) in [("stream", &stream), ("datagram", &datagram), ("raw", &datagram)] {
            stops(machine, &probe(&format!("unix-{kind} {}", path.display()))).await;
        }
        // Unfiltered, `io_uring_setup` would object to the null pointer instead.
        assert!(machine.run(&probe("io_uring_setup")).await.1.contains("not permitted"));
    }
}

#[tokio::test]
async fn the_host_is_out_of_reach() {
    let machine = Machine::new().await;
    let host = std::process::id();
    for script in
        [format!("kill -0 {host}"), format!("cat /proc/{host}/cmdline"), "cat /proc/1/cmdline".into()]
    {
        assert_ne!(machine.run(&script).await.0, 0, "{script}");
    }
    assert!(machine.note(&format!("kill {host}")).await.contains("only its own processes"));
    assert_eq!(machine.succeeds("find /dev -type b").await, "");
    assert!(machine.run("mknod null c 1 3").await.0 != 0);
}

#[tokio::test]
async fn git_and_a_c_compiler_work() {
    let machine = Machine::new().await;
    let git = "export HOME=$PWD; git init -q && mkdir a b && echo x > a/f && git add . && git mv a/f b && \
               git -c user.name=T -c user.email=t@example.com commit -qm One && git ls-files";
    assert_eq!(machine.succeeds(git).await, "b/f\n");
    machine.succeeds(&probe("stream-pair")).await;
    assert_eq!(machine.note("echo Permission denied").await, "");
    assert_eq!(machine.note(": > script; ./script").await, "");
    assert_eq!(machine.note("echo 1 test failed; false").await, "");
    let note = machine.note("touch /var/tmp/x 2>&1 | cat").await;
    assert!(note.contains("write only in") && note.contains("require_escalated"), "{note}");
}

#[tokio::test]
async fn cargo_builds() {
    let script = "cargo init -q --name hello --vcs none && cargo run -q --offline --target-dir target";
    assert!(Machine::new().await.succeeds(script).await.ends_with("Hello, world!\n"));
}

#[tokio::test]
async fn python_has_its_pools_terminals_and_servers() {
    let suite = "import multiprocessing, os, pty, socket
with multiprocessing.Pool(2) as pool: assert pool.map(abs, [-1, -2]) == [1, 2]
with multiprocessing.Manager() as manager: assert list(manager.list([1])) == [1]
assert os.ttyname(pty.openpty()[1]).startswith('/dev/pts/')
for family, address in [(socket.AF_INET, ('127.0.0.1', 0)), (socket.AF_UNIX, 'own.sock')]:
    server = socket.socket(family); server.bind(address); server.listen()
    socket.socket(family).connect(server.getsockname())";
    let machine = Machine::new().await;
    machine.succeeds(&format!("python3 - <<'END'\n{suite}\nEND")).await;
    assert!(finish(&*machine.start("tty", true).await).await.1.starts_with("/dev/pts/"));
}

#[tokio::test]
async fn a_later_command_reaches_the_server_of_an_earlier_one_and_another_environment_does_not() {
    let (machine, other) = (Machine::new().await, Machine::new().await);
    let each = |what: &str| {
        format!(
            "python3 -c \"import socket
all = [(socket.socket(), ('127.0.0.1', 8000)), (socket.socket(socket.AF_UNIX), '/tmp/s')]
for s, to in all: {what}\""
        )
    };
    let server = machine.start(&each("s.bind(to); s.listen()\nprint('up'); input()"), true).await;
    read_until(&*server, "up").await;
    machine.succeeds(&each("s.connect(to)")).await;
    assert!(other.run(&each("s.connect(to)")).await.1.contains("refused"));
}

#[tokio::test]
async fn commands_patches_and_reads_share_a_tmp_of_their_own() {
    let (machine, theirs) = (Machine::new().await, tempfile::NamedTempFile::new_in("/tmp").unwrap());
    let name = format!("{}.ours", theirs.path().display());
    machine.succeeds(&format!("echo one > {name}; ln -s {name} link; mkdir /tmp/here")).await;
    let link = machine.local.cwd().join("link");
    assert_eq!(machine.local.read(&link, 99).await.unwrap(), b"one\n");
    let changes = vec![
        FileChange::Update { path: link, old: b"one\n".into(), new: b"two\n".into() },
        FileChange::Create { path: format!("{name}.new").into(), new: b"three\n".into() },
    ];
    machine.local.commit(&machine.call, changes).await.unwrap();
    let mut command = machine.command(&format!("cat {name} {name}.new"), false);
    command.workdir = "/tmp/here".into();
    let process = machine.local.spawn(&machine.call, command).await.unwrap();
    assert_eq!(finish(&*process).await, (0, "two\nthree\n".into()));
    assert!(!fs::exists(&name).unwrap());
    assert!(machine.note(&format!("cat {}", theirs.path().display())).await.contains("`/tmp` of its own"));

    fs::write(&theirs, "theirs").unwrap();
    let mut reading = Permissions::default();
    reading.read.push(theirs.path().into());
    Grants::add(machine.call.thread().data(), Grants::permissions("local", &reading).unwrap());
    assert_eq!(machine.succeeds(&format!("cat {}", theirs.path().display())).await, "theirs");
    assert_eq!(machine.local.read(theirs.path(), 99).await.unwrap(), b"theirs");
}

#[tokio::test]
async fn limits_hold_if_they_are_set() {
    let machine = Machine::with(|local| local.max_file_bytes(1000).max_memory_bytes(64 << 20)).await;
    assert!(machine.succeeds("head -c 2000 /dev/zero > big; wc -c < big").await.ends_with("1000\n"));
    assert!(machine.run("python3 -c 'bytearray(100 << 20)'").await.1.contains("MemoryError"));
}

/// Makes a system call fail for this thread and its children, as a container does.
fn forbid(call: i64) {
    let (fail, arch) =
        (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new([(call, Vec::new())].into(), SeccompAction::Allow, fail, arch).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
}

#[tokio::test]
async fn without_namespaces_it_says_what_does_not_hold_and_asks_once() {
    if let Some(mut host) = own_process() {
        for call in [libc::SYS_unshare, libc::SYS_mount, libc::SYS_mount_setattr] {
            passes(host.env("MISSING_CALL", call.to_string()));
        }
        return;
    }
    forbid(std::env::var("MISSING_CALL").unwrap().parse().unwrap());
    let person = Person::saying(Decision::Allow);
    let never = Machine::asking(Some(&person), |local| local.approval_policy(ApprovalPolicy::Never)).await;
    for machine in [Machine::new().await, never] {
        let refusal = machine.refusal(machine.command(": > ran", false)).await;
        assert!(refusal.contains("could read keys") && refusal.contains("accept_partial"), "{refusal}");
    }
    let outside = folder_with_file();
    for machine in [
        Machine::asking(Some(&person), |local| local).await,
        Machine::with(|local| local.accept_partial(true)).await,
    ] {
        machine.succeeds(": > ran; : > $TMPDIR/x").await;
        assert!(machine.run(&format!("rm {}/file", outside.path().display())).await.1.contains("denied"));
        assert!(machine.run(&probe("tcp 1")).await.1.contains("not permitted"));
        let daemon = machine.succeeds("echo $(setsid sh -c 'echo $$; exec sleep 600 >&- 2>&-' &)").await;
        assert!(!fs::exists(format!("/proc/{}", daemon.trim())).unwrap());
    }
    assert_eq!(person.asked().len(), 1);
}

#[tokio::test]
async fn without_landlock_or_seccomp_nothing_runs_in_silence() {
    if let Some(mut host) = own_process() {
        for call in [libc::SYS_landlock_create_ruleset, libc::SYS_landlock_restrict_self, libc::SYS_seccomp] {
            passes(host.env("MISSING_CALL", call.to_string()));
        }
        return;
    }
    forbid(std::env::var("MISSING_CALL").unwrap().parse().unwrap());

    let machine = Machine::new().await;
    let reason = machine.local.confinement().unwrap_err();
    assert!(reason.contains("Landlock"), "{reason}");
    assert!(machine.refusal(machine.command(": > ran", false)).await.contains(reason));
    assert!(!machine.local.cwd().join("ran").exists());
    Machine::with(|local| local.sandbox_mode(SandboxMode::DangerFullAccess)).await.succeeds("true").await;
}

#[test]
fn all_of_this_holds_for_an_ordinary_user() {
    const NOBODY: u32 = 65534;
    let mut tests = rerun("confinement::");
    // Root's toolchain may be closed to other users.
    tests.args([
        "processes::",
        "git::",
        "home::",
        "network::",
        "--skip",
        "ordinary_user",
        "--skip",
        "cargo_builds",
    ]);
    if rustix::process::geteuid().is_root() {
        tests
            .uid(NOBODY)
            .gid(NOBODY)
            .current_dir("/")
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/bin:/bin");
    }
    passes(&mut tests);
}

#[tokio::test]
async fn set_id_bits_cannot_be_set() {
    let machine = Machine::new().await;
    let file = machine.succeeds("touch file; printf $PWD/file").await;
    for mode in ["4755", "2755"] {
        assert!(machine.run(&probe(&format!("fchmodat2 {file} {mode}"))).await.1.contains("not permitted"));
        stops(&machine, &format!("chmod {mode} {file}")).await;
        stops(&machine, &probe(&format!("chmod {file} {mode}"))).await;
        stops(&machine, &probe(&format!("fchmod {file} {mode}"))).await;
        stops(&machine, &probe(&format!("open opened {mode}"))).await;
        stops(&machine, &probe(&format!("mknod made {mode}"))).await;
    }
    machine.succeeds("touch mine && chmod 1755 mine && test -x mine").await;
}
