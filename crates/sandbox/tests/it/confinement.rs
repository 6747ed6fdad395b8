//! What the sandbox stops. Each denied script also runs unconfined, to show that the sandbox is the cause.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use tempfile::TempDir;
use toolyard_extension_api::{Environment, SandboxMode};

use crate::running::{Machine, own_process, passes, rerun};

async fn stops(machine: &Machine, script: &str) {
    let (code, output) = machine.run(script).await;
    let denied =
        ["Permission denied", "not permitted", "cross-device"].iter().any(|text| output.contains(text));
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
    let folder = TempDir::new().unwrap();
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
    let scratch = machine.succeeds("printf %s $TMPDIR").await;
    drop(machine);
    assert!(!fs::exists(scratch).unwrap());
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
    for (kind, address) in [("tcp", tcp.local_addr()), ("udp", udp.local_addr())] {
        let script = probe(&format!("{kind} {}", address.unwrap().port()));
        stops(&closed, &script).await;
        open.succeeds(&script).await;
    }
    let folder = TempDir::new().unwrap();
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
    stops(&machine, &format!("ls -L /proc/{host}/fd/2")).await;
    #[expect(unsafe_code)]
    // SAFETY: with this flag and a null pointer, it only returns Landlock's version.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, 1) };
    assert_eq!(machine.run(&format!("kill -0 {host}")).await.0 != 0, abi >= 6);
    assert!(machine.run("mknod null c 1 3").await.0 != 0);
}

#[tokio::test]
async fn git_and_a_c_compiler_work() {
    let machine = Machine::new().await;
    let git = "export HOME=$PWD; git init -q && mkdir a b && echo x > a/f && git add . && git mv a/f b && \
               git -c user.name=T -c user.email=t@example.com commit -qm One && git ls-files";
    assert_eq!(machine.succeeds(git).await, "b/f\n");
    machine.succeeds(&probe("stream-pair")).await;
    let note = machine.start("true", false).await.confinement_note().unwrap();
    assert!(note.contains("has no network") && note.contains("require_escalated"), "{note}");
}

#[tokio::test]
async fn cargo_builds() {
    let script = "cargo init -q --name hello --vcs none && cargo run -q --offline --target-dir target";
    assert!(Machine::new().await.succeeds(script).await.ends_with("Hello, world!\n"));
}

/// When one of these fails, the manual's list of what is not stopped is out of date.
#[tokio::test]
async fn the_documented_gaps_are_real() {
    let outside = folder_with_file();
    let file = outside.path().join("file");
    let script =
        format!("chmod 600 {0} && touch -c {0} && mkdir -p .git/hooks && : > .git/hooks/x", file.display());
    Machine::new().await.succeeds(&script).await;
}

#[tokio::test]
async fn without_landlock_or_seccomp_nothing_runs_in_silence() {
    if let Some(mut host) = own_process() {
        for call in [libc::SYS_landlock_create_ruleset, libc::SYS_landlock_restrict_self, libc::SYS_seccomp] {
            passes(host.env("MISSING_CALL", call.to_string()));
        }
        return;
    }
    let missing = [(std::env::var("MISSING_CALL").unwrap().parse().unwrap(), Vec::new())];
    let (fail, arch) =
        (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(missing.into(), SeccompAction::Allow, fail, arch).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();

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
    tests.args(["processes::", "--skip", "ordinary_user", "--skip", "cargo_builds"]);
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
    let (machine, outside) = (Machine::new().await, folder_with_file());
    let file = outside.path().join("file").display().to_string();
    for mode in ["4755", "2755"] {
        assert!(machine.run(&probe(&format!("fchmodat2 {file} {mode}"))).await.1.contains("not permitted"));
        stops(&machine, &format!("chmod {mode} {file}")).await;
        stops(&machine, &probe(&format!("chmod {file} {mode}"))).await;
        stops(&machine, &probe(&format!("fchmod {file} {mode}"))).await;
    }
    machine.succeeds("touch mine && chmod 1755 mine && test -x mine").await;
}
