//! The user's keys and settings, and Toolyard's own. Each test has a process with a home folder of its own.

use std::fs;
use std::path::{Path, PathBuf};

use toolyard_extension_api::{Access, Decision, Environment, FileChange, Permissions, SandboxMode};
use toolyard_sandbox::LocalEnvironment;

use crate::approvals::{Person, writing};
use crate::running::{Machine, finish, folder, own_process, passes};

const SECRETS: [&str; 9] = [
    ".ssh/id_ed25519",
    ".aws/credentials",
    ".netrc",
    ".git-credentials",
    ".config/gh/hosts.yml",
    ".cargo/credentials.toml",
    ".npmrc",
    ".config/toolyard/config.toml",
    ".config/toolyard/threads/a.jsonl",
];
const PLAIN: [&str; 4] =
    [".bashrc", ".cargo/config.toml", ".config/toolyard/skills/a/SKILL.md", "project/notes"];

/// `None` in the process that has run the test in another, once with a home in `/tmp` and once elsewhere.
fn home() -> Option<PathBuf> {
    let Some(mut host) = own_process() else { return std::env::home_dir() };
    for home in [folder(), tempfile::tempdir_in("/tmp").unwrap()] {
        for (names, text) in [(&SECRETS[..], "_auth s3cret"), (&PLAIN[..], "plain")] {
            for path in names.iter().map(|name| home.path().join(name)) {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, text).unwrap();
            }
        }
        // As a manager of dotfiles leaves it.
        fs::rename(home.path().join(".netrc"), home.path().join("project/netrc")).unwrap();
        std::os::unix::fs::symlink("project/netrc", home.path().join(".netrc")).unwrap();
        for name in ["XDG_CONFIG_HOME", "CARGO_HOME", "TOOLYARD_HOME"] {
            host.env_remove(name);
        }
        passes(host.env("HOME", home.path()));
    }
    None
}

async fn create(machine: &Machine, path: &Path) -> Result<(), String> {
    let change = FileChange::Create { path: path.into(), new: Vec::new() };
    machine.local.commit(&machine.call, vec![change]).await.map_err(|error| error.to_string())
}

#[tokio::test]
async fn keys_are_hidden_from_commands_and_from_the_hosts_reads() {
    let Some(home) = home() else { return };
    for mode in [SandboxMode::WorkspaceWrite, SandboxMode::ReadOnly] {
        let machine =
            Machine::with(|_| LocalEnvironment::new(home.join("project")).unwrap().sandbox_mode(mode)).await;
        assert_eq!(machine.run("grep -rs s3cret ~ ~/.netrc /proc/self/root$HOME").await.1, "");
        assert_eq!(machine.succeeds(&format!("cd; cat {}", PLAIN.join(" "))).await, "plain".repeat(4));
        assert!(machine.note("cat ~/.ssh/id_ed25519").await.contains(".ssh as empty"));
        machine.run("ln -s ~/.ssh/id_ed25519 /tmp/link").await;
        let others = [
            "/tmp/link".into(),
            "/proc/self/environ".into(),
            Path::new("/proc/self/root").join(home.strip_prefix("/").unwrap()).join(".netrc"),
        ];
        for path in SECRETS.map(|name| home.join(name)).into_iter().chain(others) {
            assert!(
                machine.local.read(&path, 1 << 20).await.unwrap_err().to_string().contains("hides"),
                "{path:?}"
            );
        }
    }
    let open = Machine::with(|local| local.sandbox_mode(SandboxMode::DangerFullAccess)).await;
    assert!(open.local.read(&home.join(".netrc"), 99).await.is_ok());
}

#[tokio::test]
async fn a_grant_opens_a_key_but_never_toolyards_files_to_writing() {
    let Some(home) = home() else { return };
    let person = Person::saying(Decision::Allow);
    let machine = Machine::asking(Some(&person), |local| local).await;
    let with = |script: &str, permissions: Permissions| {
        let mut command = machine.command(script, false);
        command.access = Access::Additional(permissions);
        command
    };
    let run = async |command| finish(&*machine.local.spawn(&machine.call, command).await.unwrap()).await;
    let mut reading = Permissions::default();
    reading.read = vec![home.join(".aws/credentials"), home.join(".bashrc")];
    assert_eq!(run(with("grep -rh s3cret ~", reading)).await, (0, "_auth s3cret\n".into()));
    assert!(person.asked()[0].0.ends_with(&format!("read access to {}/.aws/credentials", home.display())));

    let script = "cd; : > new; for f in .bashrc .ssh/x .config/toolyard/hooks.json; do touch $f && echo $f; done 2>&-; mv .config x 2>&-";
    assert_eq!(run(with(script, writing(&home))).await, (1, String::new()));
    assert!(home.join("new").exists());
    let own = home.join(".config/toolyard/hooks.json");
    assert!(machine.refusal(with("true", writing(&own))).await.contains("only the user can change it"));
    assert!(create(&machine, &own).await.unwrap_err().contains("only the user can change it"));
}

#[tokio::test]
async fn a_folder_of_the_users_settings_is_no_writable_workspace() {
    let Some(home) = home() else { return };
    for folder in [&home, &home.join(".config"), &home.join(".config/toolyard"), home.parent().unwrap()] {
        let machine = Machine::at(folder).await;
        assert!(!machine.local.is_workspace_writable());
        machine.run("echo x > ~/.bash_profile; echo x > planted").await;
        assert!(create(&machine, &folder.join("planted")).await.is_err() || folder == Path::new("/tmp"));
        assert!(!home.join(".bash_profile").exists() && !folder.join("planted").exists(), "{folder:?}");
    }
    assert!(Machine::at(&home.join("project")).await.local.is_workspace_writable());
}

#[tokio::test]
async fn a_protected_file_stays_with_the_links_and_folders_that_lead_to_it() {
    let machine = Machine::with(|local| {
        fs::create_dir_all(local.cwd().join("a/b")).unwrap();
        fs::write(local.cwd().join("a/b/hook.py"), "kept").unwrap();
        std::os::unix::fs::symlink("a/b/hook.py", local.cwd().join("link")).unwrap();
        local.protect("link")
    })
    .await;
    for script in
        ["echo x > a/b/hook.py", "rm a/b/hook.py", "mv a c", "mv a/b a/c", "ln -sfn x link", "rm link"]
    {
        assert_ne!(machine.run(script).await.0, 0, "{script}");
    }
    assert_eq!(machine.succeeds("touch a/b/other; cat link").await, "kept");
    let change = FileChange::Delete { path: machine.local.cwd().join("link"), old: None };
    assert!(machine.local.commit(&machine.call, vec![change]).await.is_err());
}

#[tokio::test]
async fn with_allowed_domains_a_cache_can_be_filled_and_the_real_one_stays() {
    let Some(home) = home() else { return };
    fs::create_dir_all(home.join(".cargo/registry")).unwrap();
    fs::write(home.join(".cargo/registry/old"), "old").unwrap();
    let machine = Machine::with(|local| local.allow_domain("crates.io".parse().unwrap())).await;
    machine.succeeds("cd ~/.cargo; echo er >> registry/old; mkdir git/db; echo new > git/db/new").await;
    assert_eq!(
        machine.succeeds("cd ~/.cargo; cat registry/old git/db/new credentials.toml").await,
        "older\nnew\n"
    );
    assert_eq!(fs::read_to_string(home.join(".cargo/registry/old")).unwrap(), "old");
    assert!(!home.join(".cargo/git/db").exists());
}
