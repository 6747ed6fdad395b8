use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use rustix::fs::{XattrFlags, getxattr, setxattr};
use toolyard_agent::{Agent, Thread};
use toolyard_extension_api::{AgentSpawner, CancellationToken, ChildOptions, NoArguments, json, tool_fn};
use toolyard_patch::{Undo, UndoError, Undone};
use toolyard_testkit::{Reply, ScriptedModel};

use crate::*;

struct Desk {
    project: Project,
    store: TempDir,
    thread: Thread,
    model: ScriptedModel,
}

fn patch(body: &str) -> Reply {
    Reply::custom_call("apply_patch", wrap(body))
}

impl Desk {
    fn new(project: Project, replies: impl IntoIterator<Item = Reply>) -> Self {
        let (store, model) = (TempDir::new().unwrap(), ScriptedModel::new(replies));
        let delegate = tool_fn("delegate", "Run a child.", |_: NoArguments, call| async move {
            let child = call
                .capability::<dyn AgentSpawner>()
                .unwrap()
                .spawn(call.step(), ChildOptions::new("worker"))
                .await?;
            child.run("Work".into(), CancellationToken::new()).await
        });
        let agent =
            project.equip(Agent::builder(model.clone())).extension(Undo::new(store.path())).tool(delegate);
        Self { thread: agent.build().unwrap().thread(), project, store, model }
    }

    async fn after_turn(project: Project, patches: &[&str]) -> Self {
        let desk = Self::new(project, patches.iter().map(|body| patch(body)).chain([Reply::text("Done.")]));
        desk.thread.run("Go").await.unwrap();
        assert!(desk.model.last_request().outputs().iter().all(|output| output.contains("Success")));
        desk
    }

    /// It shares only the folder with the one that kept the edits, as after a restart.
    async fn undo(&self) -> Result<Undone, UndoError> {
        Undo::new(self.store.path()).last_turn(self.thread.context()).await
    }
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn modes_moves_deletions_folders_and_any_bytes_come_back() {
    let project = Project::new(&[("run", "a\n"), ("text", "a\r\nb"), ("other", "o\n")]);
    project.write("bytes", b"\0\xff");
    symlink("text", project.path().join("link")).unwrap();
    let modes = [("run", 0o755), ("bytes", 0o600), ("other", 0o640)];
    for (name, mode) in modes {
        fs::set_permissions(project.path().join(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    let before = project.files();
    let desk = Desk::after_turn(project, &[
        "*** Update File: run\n*** Move to: new/deep/run\n@@\n-a\n+b\n*** Delete File: bytes\n*** Add File: used/a\n+a",
        "*** Update File: text\n@@\n-a\n+c",
        "*** Update File: link\n@@\n-c\n+d",
        "*** Delete File: other\n*** Update File: new/deep/run\n*** Move to: other\n*** Add File: new/deep/b\n+b",
    ]).await;
    desk.project.write("used/mine", "");
    assert_eq!(mode(desk.store.path().join(desk.thread.id())), 0o700);

    assert_eq!(
        desk.undo().await.unwrap().to_string(),
        "Undid the last turn that edited files.\nRestored: bytes, other, run, text\nRemoved: new/deep/b, used/a\n\
         Changes made by commands are not covered."
    );
    fs::remove_file(desk.project.path().join("used/mine")).unwrap();
    assert_eq!(desk.project.files(), before);
    assert_eq!(modes.map(|(name, _)| (name, mode(desk.project.path().join(name)))), modes);
    assert!(!desk.project.path().join("new").exists());
    assert!(matches!(desk.undo().await, Err(UndoError::Nothing)));
}

fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut buffer = [0; 256];
    getxattr(path, name, &mut buffer[..]).ok().map(|length| buffer[..length].to_vec())
}

#[tokio::test]
async fn owners_extended_attributes_and_access_lists_come_back() {
    const ACCESS_LIST: &str = "system.posix_acl_access";
    // The owner and the user 4321 may write, and nobody else may read.
    let list = b"\x02\0\0\0\x01\0\x06\0\xff\xff\xff\xff\x02\0\x06\0\xe1\x10\0\0\x04\0\0\0\xff\xff\xff\xff\
                 \x10\0\x06\0\xff\xff\xff\xff\x20\0\0\0\xff\xff\xff\xff";
    let names = ["deleted", "edited-first", "moved", "replaced"];
    let project = Project::new(&names.map(|name| (name, "same\n")));
    let paths = names.map(|name| project.path().join(name));
    for (user, path) in (5000..).zip(&paths) {
        // Only root can give a file away.
        chown(path, Some(user), Some(user + 100)).ok();
        setxattr(path, "user.tag", &user.to_le_bytes(), XattrFlags::empty()).unwrap();
    }
    setxattr(&paths[0], ACCESS_LIST, list, XattrFlags::empty()).unwrap();
    setxattr(project.path(), "system.posix_acl_default", list, XattrFlags::empty()).unwrap();
    let all = |path: &Path| {
        let found = path.metadata().unwrap();
        (found.uid(), found.gid(), found.mode(), ["user.tag", ACCESS_LIST].map(|name| attribute(path, name)))
    };
    let before = paths.each_ref().map(|path| all(path));
    let patches = [
        "*** Update File: edited-first\n@@\n+more\n*** Delete File: deleted\n*** Delete File: replaced",
        "*** Delete File: edited-first\n*** Update File: moved\n*** Move to: replaced",
    ];
    let desk = Desk::after_turn(project, &patches).await;
    let undone = desk.undo().await.unwrap();
    assert_eq!((undone.restored.join(" "), undone.altered.len()), (names.join(" "), 0));
    assert_eq!(paths.each_ref().map(|path| all(path)), before);
}

#[tokio::test]
async fn what_the_sandbox_forbids_to_set_is_left_out_and_the_file_is_named() {
    let project = Project::new(&[("run", "a\n")]);
    let path = project.path().join("run");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o4755)).unwrap();
    let desk = Desk::after_turn(project, &["*** Delete File: run"]).await;
    let text = desk.undo().await.unwrap().to_string();
    assert!(text.contains("Restored: run\nWith another owner, mode or attributes"), "{text}");
    assert_eq!(path.metadata().unwrap().mode() & 0o7777, 0o755);
}

#[tokio::test]
async fn a_later_change_is_named_and_nothing_changes() {
    let project = Project::new(&[("a", "a\n"), ("b", "b\n")]);
    let desk =
        Desk::after_turn(project, &["*** Update File: a\n@@\n+1\n*** Delete File: b\n*** Add File: c\n+c"])
            .await;
    desk.project.write("a", "mine");
    desk.project.write("b", "mine");
    let now = desk.project.files();
    assert!(matches!(desk.undo().await, Err(UndoError::Changed(names)) if names == ["a", "b"]));
    assert_eq!(desk.project.files(), now);

    // One is as the turn left it, and the other as it was.
    desk.project.write("a", "a\n1\n");
    desk.project.write("b", "b\n");
    let undone = desk.undo().await.unwrap();
    assert_eq!((undone.restored, undone.removed), (vec!["a".to_owned()], vec!["c".to_owned()]));
}

#[tokio::test]
async fn a_change_between_two_edits_or_a_new_link_stops_it() {
    let project = Project::new(&[("a", "a\n")]);
    let file = project.path().join("a");
    let meddle = Reply::from_fn(move |_| {
        fs::write(&file, "mine\n").unwrap();
        patch("*** Update File: a\n@@\n+2")
    });
    let desk = Desk::new(project, [patch("*** Update File: a\n@@\n+1"), meddle, Reply::text("Done.")]);
    desk.thread.run("Go").await.unwrap();
    assert!(matches!(desk.undo().await, Err(UndoError::Changed(_))));

    let project = Project::new(&[]);
    let [folder, elsewhere] = ["folder", "elsewhere"].map(|name| project.path().join(name));
    fs::create_dir(&folder).and(fs::create_dir(&elsewhere)).unwrap();
    project.write("folder/a", "a");
    let desk = Desk::after_turn(project, &["*** Delete File: folder/a"]).await;
    fs::remove_dir(&folder).and_then(|()| symlink(&elsewhere, &folder)).unwrap();
    assert!(matches!(desk.undo().await, Err(UndoError::Changed(_))));
    assert!(!elsewhere.join("a").exists());
}

#[tokio::test]
async fn it_goes_back_turn_by_turn_with_childrens_edits_and_tells_the_model() {
    let done = || Reply::text("Done.");
    let first = [patch("*** Add File: first\n+1"), done()];
    let second = [
        patch("*** Add File: own\n+2"),
        Reply::call("delegate", json!({})),
        patch("*** Add File: childs\n+3"),
    ];
    let desk = Desk::new(Project::new(&[]), first.into_iter().chain(second).chain([done(), done(), done()]));
    desk.thread.run("One").await.unwrap();
    desk.thread.run("Two").await.unwrap();
    let undone = desk.undo().await.unwrap();
    assert_eq!((undone.removed.join(" "), undone.earlier_turns), ("childs own".into(), 1));
    desk.thread.run("Three").await.unwrap();
    assert!(json!(desk.model.last_request().items()).to_string().contains("Removed: childs, own"));
    assert_eq!(desk.undo().await.unwrap().removed, ["first"]);
}

#[tokio::test]
async fn only_the_last_turns_are_kept_until_the_thread_is_forgotten() {
    let turn = |number| [patch(&format!("*** Add File: {number}\n+x")), Reply::text("Done.")];
    let desk = Desk::new(Project::new(&[]), (0..22).flat_map(turn));
    for _ in 0..22 {
        desk.thread.run("Go").await.unwrap();
    }
    assert_eq!(desk.undo().await.unwrap().earlier_turns, 19);
    Undo::new(desk.store.path()).forget(desk.thread.id()).await.unwrap();
    assert_eq!(desk.store.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn version_1_is_read_and_a_newer_one_is_refused() {
    let desk = Desk::new(Project::new(&[]), []);
    let (project, turn) =
        (desk.project.path().canonicalize().unwrap(), desk.store.path().join(desk.thread.id()).join("1"));
    fs::create_dir_all(&turn).and(fs::create_dir(project.join("new"))).unwrap();
    desk.project.write("new/made", "");
    fs::write(turn.join("e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"), "").unwrap();

    fs::write(turn.join("index.json"), r#"{"version":2}"#).unwrap();
    assert!(
        desk.undo().await.unwrap_err().to_string().contains("version 2, and this program reads version 1")
    );
    let index = include_str!("../fixtures/undo-1.json").replace("PROJECT", project.to_str().unwrap());
    fs::write(turn.join("index.json"), index).unwrap();
    assert_eq!(desk.undo().await.unwrap().unkept, ["link"]);
    assert_eq!((mode(project.join("kept")), project.join("new").exists()), (0o700, false));
    assert_eq!(attribute(&project.join("kept"), "user.a"), Some(vec![255]));
}

#[tokio::test]
async fn an_undo_in_part_spares_later_changes_and_opens_the_way_to_earlier_turns() {
    let second = patch("*** Update File: a\n@@\n+1\n*** Add File: b\n+b");
    let replies = [patch("*** Add File: first\n+1"), Reply::text("Done."), second, Reply::text("Done.")];
    let desk = Desk::new(Project::new(&[("a", "a\n")]), replies);
    for prompt in ["One", "Two"] {
        desk.thread.run(prompt).await.unwrap();
    }
    desk.project.write("a", "mine");
    let undone = Undo::new(desk.store.path()).last_turn_partly(desk.thread.context()).await.unwrap();
    assert!(undone.to_string().contains("Removed: b\nLeft as it is: a\n"), "{undone}");
    assert_eq!(desk.undo().await.unwrap().removed, ["first"]);
    assert_eq!(fs::read_to_string(desk.project.path().join("a")).unwrap(), "mine");
}
