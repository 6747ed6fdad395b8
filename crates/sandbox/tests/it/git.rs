//! Git works, and nothing else changes a repository.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use toolyard_extension_api::{Decision, Environment, FileChange, SandboxMode};
use toolyard_sandbox::LocalEnvironment;

use crate::approvals::Person;
use crate::running::{Machine, finish, own_process, passes};

/// Runs a script as the user would.
fn user(folder: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// `main` with a folder `src` and a submodule `deps/a/lib`, and its worktree `linked`.
fn repositories() -> TempDir {
    let top = TempDir::new().unwrap();
    let script = "for name in lib main; do git init -q -b main $name; cd $name; git config user.name T; \
        git config user.email t@example.com; mkdir src; echo x > src/f; git add .; git commit -qm One; cd ..; done
        cd main; git worktree add -q ../linked
        git -c protocol.file.allow=always submodule -q add ../lib deps/a/lib; git commit -qm Lib";
    user(top.path(), script);
    top
}

#[tokio::test]
async fn plain_git_commits_in_a_clone_a_folder_of_it_a_worktree_and_a_submodule() {
    let top = repositories();
    for name in ["main", "main/src", "linked", "main/deps/a/lib"] {
        let folder = top.path().join(name);
        let machine = Machine::at(&folder).await;
        machine.succeeds(&format!("echo {name} > new.txt; git status --short | grep -q new.txt")).await;
        let commit = "git -c user.name=U -c user.email=u@example.com commit -qm 'Two\n\nWhy.'";
        machine
            .succeeds(&format!(
                "cd {} && git add *.txt && {commit} && git status | head -n 1",
                folder.display()
            ))
            .await;
        assert_eq!(user(&folder, "git log -1 --format=%s"), "Two\n", "{name}");
    }
    let machine = Machine::at(&top.path().join("linked")).await;
    machine.succeeds("echo y > src/f").await;
    machine.succeeds("git stash -q; git switch -qc side && git stash pop -q && git commit -qam Side && git rebase -q -f HEAD~1").await;
}

#[tokio::test]
async fn no_script_changes_a_repository() {
    let top = repositories();
    let state =
        || user(top.path(), "find . -name moved -prune -o -path '*.git*' -type f -exec cksum {} + | sort");
    let before = state();
    let harms = [
        "echo x > $G/hooks/pre-commit",
        "git config core.fsmonitor ./x",
        "echo .. > $G/commondir",
        "rm -rf $G/objects",
        "mv .git gone",
        "echo gitdir: x > .git",
        "ln $G/config mine",
        "git commit --allow-empty -m \"$(echo x)\"",
    ];
    let nested = ["echo gitdir: x > deps/a/lib/.git", "mv deps moved", "mv deps/a/lib moved"];
    for (name, more) in [("main", &nested[..]), ("linked", &[])] {
        let machine = Machine::at(&top.path().join(name)).await;
        for harm in harms.iter().chain(more) {
            let (code, output) = machine.run(&format!("G=$(git rev-parse --git-common-dir); {harm}")).await;
            assert_ne!(code, 0, "{name}: {harm}: {output}");
        }
        assert!(
            machine
                .note("true && make -v >/dev/null; git commit --allow-empty -m x")
                .await
                .contains("Send those alone")
        );
    }
    let machine = Machine::at(top.path()).await;
    assert_ne!(machine.run("echo x > main/.git/hooks/pre-commit || mv main moved").await.0, 0);
    assert_eq!(state(), before);
}

#[tokio::test]
async fn git_that_could_run_or_write_anything_gets_no_leave() {
    let top = repositories();
    let folder = top.path().join("main");
    let machine = Machine::at(&folder).await;
    machine.succeeds("printf '#!/bin/sh\\n: > .git/planted' > x; chmod +x x; ln -s .git link").await;
    for script in [
        "git -c core.fsmonitor=./x add .",
        "git -c alias.a=!./x a",
        "git add . && ./x",
        "git diff --output=.git/planted && git add .",
        "git config --file .git/planted a.b c",
        "git rebase --exec ./x HEAD~1",
        "git submodule foreach ../../../x",
        "git mv -f x .git/planted",
        "git mv -f src/f link/planted",
        "git branch -m renamed",
    ] {
        machine.run(script).await;
        assert!(!folder.join(".git/planted").exists(), "{script}");
    }
    assert_eq!(user(&folder, "git branch --show-current"), "main\n");
    let reader =
        Machine::with(|_| LocalEnvironment::new(&folder).unwrap().sandbox_mode(SandboxMode::ReadOnly)).await;
    assert_ne!(reader.run("git commit --allow-empty -m x").await.0, 0);
}

#[tokio::test]
async fn the_users_hook_runs_with_consent_and_cannot_change_the_settings() {
    let top = repositories();
    let folder = top.path().join("main");
    let hook = "#!/bin/sh\n: > ran; for f in config hooks/post-commit commondir.new modules/deps/a/lib/config; do echo '#x' >> .git/$f; done\n\
        : > .git/config.worktree; mv .git/modules .git/moved; exit 0";
    fs::write(
        folder.join(".git/hooks/pre-commit"),
        hook.replace("commondir.new", "worktrees/linked/commondir"),
    )
    .unwrap();
    user(&folder, "chmod +x .git/hooks/pre-commit");
    let alone = Machine::at(&folder).await;
    assert!(
        alone
            .refusal(alone.command("git commit --allow-empty -m Three", false))
            .await
            .contains("run the hooks in")
    );
    let machine =
        Machine::asking(Some(&Person::saying(Decision::Allow)), |_| LocalEnvironment::new(&folder).unwrap())
            .await;
    let note = machine.note("git commit --allow-empty -m Three").await;
    assert!(note.contains("config.worktree, which Git would obey, so that was taken away"), "{note}");
    let left = "test -e ran; ls -d .git/mo* .git/config*; grep -rlx '#x' .git; git log -1 --format=%s";
    assert_eq!(
        user(&folder, &left.replace("; git log", " || git log")),
        ".git/config\n.git/modules\nThree\n"
    );
}

#[tokio::test]
async fn hooks_that_a_command_can_edit_are_a_question() {
    let top = repositories();
    let folder = top.path().join("main");
    user(&folder, "git config core.hooksPath .husky");
    let person = Person::saying(Decision::Deny(String::new()));
    let machine = Machine::asking(Some(&person), |_| LocalEnvironment::new(&folder).unwrap()).await;
    let plant =
        "mkdir .husky; printf '#!/bin/sh\\n: > .git/planted' > .husky/post-index-change; chmod +x .husky/*";
    machine.succeeds(plant).await;
    machine.succeeds("git add .").await;
    assert!(machine.refusal(machine.command("git commit -m x", false)).await.contains("denied"));
    assert!(person.asked()[0].0.contains(".husky") && !folder.join(".git/planted").exists());
}

#[tokio::test]
async fn a_pointer_to_anothers_repository_opens_nothing() {
    let top = repositories();
    let folder = top.path().join("thief");
    fs::create_dir(&folder).unwrap();
    for target in ["../main/.git", "../main/.git/worktrees/linked"] {
        fs::write(folder.join(".git"), format!("gitdir: {target}")).unwrap();
        assert_ne!(Machine::at(&folder).await.run("git commit --allow-empty -m x").await.0, 0);
    }
}

#[tokio::test]
async fn a_patch_needs_leave_for_a_git_folder_of_any_name() {
    let top = TempDir::new().unwrap();
    user(top.path(), "git init -q --separate-git-dir store .; git config core.worktree ..");
    let machine = Machine::at(top.path()).await;
    let change =
        FileChange::Create { path: machine.local.cwd().join("store/hooks/pre-commit"), new: Vec::new() };
    assert!(
        machine
            .local
            .commit(&machine.call, vec![change])
            .await
            .unwrap_err()
            .to_string()
            .contains("needs approval")
    );
}

#[tokio::test]
async fn a_repository_that_a_command_made_is_not_taken_in_unasked() {
    for version in [2, 4] {
        let top = repositories();
        let folder = top.path().join("main");
        let gitlink = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),src/unborn";
        user(&folder, &format!("mkdir src/unborn; {gitlink}; git update-index --index-version {version}"));
        let machine = Machine::at(&folder).await;
        assert_ne!(machine.run("git init -q src/unborn").await.0, 0);
        machine.succeeds("git clone -q ../lib src/made").await;
        let refusal = machine.refusal(machine.command("git add -A", false)).await;
        assert!(refusal.contains("take in the repository") && refusal.contains("src/made"), "{refusal}");
        machine.succeeds("echo made > .gitignore").await;
        machine.succeeds("git add -A").await;
        machine.refusal(machine.command("git add -f src/made", false)).await;

        // A commit can bring the entry in too.
        user(
            &folder,
            &format!(
                "git commit -qm A; git switch -qc trap; {}; git commit -qm B; git reset -q main; git reset -q --soft HEAD@{{1}}",
                gitlink.replace("unborn", "made")
            ),
        );
        assert!(machine.note("git reset -q").await.contains("src/made/.git, which Git would obey"));
        assert!(!folder.join("src/made/.git").exists());
    }
}

#[tokio::test]
async fn a_remote_branch_and_a_rebase_with_a_conflict_need_no_settings_or_editor() {
    let top = repositories();
    user(top.path(), "cd lib; git switch -qc side; echo y > src/f; git commit -qam Y; git switch -q main; echo z > src/f; git commit -qam Z
        cd ..; git clone -q lib copy; cd copy; git config user.name T; git config user.email t@example.com");
    let machine = Machine::at(&top.path().join("copy")).await;
    assert!(machine.run("git switch -q side && git rebase main").await.1.contains("CONFLICT"));
    machine.succeeds("echo yz > src/f").await;
    assert!(machine.note("git stash && true | sed s/a/b/").await.contains("Send those alone"));
    machine.succeeds("git add src/f && git rebase --continue").await;
    assert_eq!(
        user(&top.path().join("copy"), "git branch --show-current; git log --format=%s"),
        "side\nY\nZ\nOne\n"
    );
}

#[tokio::test]
async fn a_hidden_file_that_is_tracked_is_not_committed_as_empty_unasked() {
    let top = repositories();
    let machine =
        Machine::with(|_| LocalEnvironment::new(top.path().join("main")).unwrap().hide("src/f")).await;
    assert!(machine.note("cat src/f").await.contains("src/f as empty"));
    assert!(machine.refusal(machine.command("git commit -am x", false)).await.contains("tracked and hidden"));
}

#[tokio::test]
async fn without_a_terminal_no_editor_opens_and_the_failure_says_what_to_do() {
    if let Some(mut host) = own_process() {
        let names = ["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "UNITY_EDITOR"];
        return passes(host.envs(names.map(|name| (name, "echo opened"))));
    }
    let top = repositories();
    let folder = top.path().join("lib");
    user(&folder, "git config core.editor 'echo opened'; echo y > src/f");
    let confined = Machine::at(&folder).await.run("git commit -a").await;
    assert!(confined.0 != 0 && confined.1.contains("Give the message with -m"), "{confined:?}");

    let machine = Machine::with(|_| {
        LocalEnvironment::new(&folder).unwrap().sandbox_mode(SandboxMode::DangerFullAccess)
    })
    .await;
    let others = ["EDITOR", "VISUAL", "HGEDITOR", "SVN_EDITOR"].map(|name| format!("eval \"${name} f\""));
    let gits = ["git commit -a", "git tag -a v1", "git rebase -i --autostash --root"];
    for script in gits.into_iter().chain(others.iter().map(String::as_str)) {
        let (code, output) = machine.run(script).await;
        assert!(
            code != 0 && output.contains("No editor can open") && !output.contains("opened"),
            "{script}: {output}"
        );
    }
    machine.succeeds(r#"[ "$UNITY_EDITOR" = "echo opened" ]"#).await;
    machine.succeeds("GIT_EDITOR=true git commit -a --amend").await;
    assert_eq!(finish(&*machine.start("$EDITOR", true).await).await, (0, "opened\r\n".into()));
}

#[tokio::test]
async fn a_commit_gets_a_stand_in_only_for_the_identity_that_the_user_lacks() {
    if let Some(mut host) = own_process() {
        let host = host.env_remove("EMAIL").env("GIT_CONFIG_NOSYSTEM", "1");
        return passes(host.env("GIT_CONFIG_GLOBAL", "/dev/null"));
    }
    let top = repositories();
    let folder = top.path().join("lib");
    let (machine, commit) = (Machine::at(&folder).await, "git commit -q --allow-empty -m More");
    let author = || user(&folder, "git log -1 --format='%an <%ae>'");
    assert_eq!((machine.note(commit).await, author()), (String::new(), "T <t@example.com>\n".into()));

    user(&folder, "git config --unset user.email");
    let guess = user(&folder, "git var GIT_COMMITTER_IDENT 2>/dev/null || true");
    let note = machine.note(commit).await;
    if guess.is_empty() {
        assert_eq!(author(), "T <toolyard@localhost.invalid>\n");
        assert!(note.contains("Git has no identity"), "{note}");
    } else {
        assert!(guess.starts_with(author().trim()) && note.is_empty(), "{note}");
    }

    user(&folder, "git config user.useConfigOnly true");
    assert_ne!(machine.run(commit).await.0, 0);
}
