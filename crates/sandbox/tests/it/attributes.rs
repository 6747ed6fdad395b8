//! A commit keeps owners, extended attributes and access lists.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, listxattr, setxattr};
use toolyard_extension_api::{ApprovalPolicy, Environment, FileAttributes, FileChange};
use toolyard_sandbox::LocalEnvironment;

use crate::approvals::{Folders, in_call};
use crate::files::{create, old, rename, snapshot, text, update};
use crate::host;

const ACCESS_LIST: &str = "system.posix_acl_access";

/// Lets the owner and one more user write, and gives the file's group nothing.
fn access_list(user: u32) -> Vec<u8> {
    let entries: [(u16, u16, u32); 5] = [(1, 7, !0), (2, 6, user), (4, 0, !0), (16, 6, !0), (32, 0, !0)];
    let entry = |(tag, rights, id): (u16, u16, u32)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    2u32.to_le_bytes().into_iter().chain(entries.into_iter().flat_map(entry)).collect()
}

fn attributes(path: &Path) -> (u32, u32, u32, BTreeMap<String, Vec<u8>>) {
    let mut buffer = [0; 4096];
    let length = listxattr(path, &mut buffer[..]).unwrap();
    let names = String::from_utf8(buffer[..length].to_vec()).unwrap();
    let extended = names.split_terminator('\0').map(|name| {
        let length = getxattr(path, name, &mut buffer[..]).unwrap();
        (name.to_owned(), buffer[..length].to_vec())
    });
    let found = path.metadata().unwrap();
    (found.uid(), found.gid(), found.mode(), extended.collect())
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
async fn extended_attributes_and_access_lists_stay_and_none_is_added() {
    let folders = Folders::new();
    let at = |name: &str| folders.work.join(name);
    let set = |path: &Path, name, value: &[u8]| setxattr(path, name, value, XattrFlags::empty()).unwrap();
    let user = rustix::process::geteuid().as_raw();
    for name in ["listed", "listed-moves"] {
        set(&old(at(name)), "user.long", &[7; 2000]);
        set(&at(name), "user.empty", b"");
        set(&at(name), ACCESS_LIST, &access_list(user));
    }
    for name in ["plain", "plain-moves"] {
        set_mode(&old(at(name)), 0o660);
    }
    set(&folders.work, "system.posix_acl_default", &access_list(4321));
    let pairs =
        [("listed", "listed"), ("plain", "plain"), ("listed-moves", "a/one"), ("plain-moves", "a/two")];
    let before = pairs.map(|(from, _)| attributes(&at(from)));
    let inode = at("listed").metadata().unwrap().ino();
    let change = |(from, to)| if from == to { update(at(from)) } else { rename(at(from), at(to)) };
    let changes = pairs.map(change).into_iter().chain([create(at("new"))]).collect();
    in_call(None, async |call| {
        folders.environment(ApprovalPolicy::Never).commit(call, changes).await.unwrap()
    })
    .await;
    assert_eq!(pairs.map(|(_, to)| attributes(&at(to))), before);
    assert_eq!(pairs.map(|(_, to)| text(at(to))), ["new"; 4]);
    assert_ne!(at("listed").metadata().unwrap().ino(), inode, "readers must see the change at once");
    assert!(attributes(&at("new")).3.contains_key(ACCESS_LIST), "a new file inherits as usual");
}

/// Only root can make other users' files. For anyone else, it is a folder without write access that forces the case.
#[tokio::test]
async fn a_file_that_cannot_be_replaced_as_it_is_is_written_in_place_unasked() {
    const USER: u32 = 4321;
    const TEAM: u32 = 4400;
    const NAMES: [&str; 3] = ["colleague's", "other group's", "closed/file"];
    if let Some(work) = host::workspace() {
        host::leave_root(USER, TEAM);
        let environment = LocalEnvironment::new(&work).unwrap().approval_policy(ApprovalPolicy::Never);
        let updates = || NAMES.map(|name| update(work.join(name))).to_vec();
        return in_call(None, async |call| {
            let failing = [updates(), vec![create(work.join("x/y")), create(work.join("x"))]].concat();
            let message = environment.commit(call, failing).await.unwrap_err().to_string();
            assert!(message.ends_with("No file was changed."), "{message}");
            let foreign = work.join(NAMES[0]);
            if foreign.metadata().unwrap().uid() != rustix::process::geteuid().as_raw() {
                let moved = environment.commit(call, vec![rename(foreign, work.join("x/moved"))]).await;
                let message = moved.unwrap_err().to_string();
                assert!(message.contains("owner and group cannot be kept"), "{message}");
            }
            environment.commit(call, updates()).await.unwrap();
        })
        .await;
    }
    let folders = Folders::new();
    let at = |name: &str| folders.work.join(name);
    fs::create_dir(at("closed")).unwrap();
    for (name, (user, group)) in NAMES.into_iter().zip([(4322, TEAM), (USER, 4401), (USER, USER)]) {
        chown(old(at(name)), Some(user), Some(group)).ok();
        set_mode(&at(name), 0o664);
    }
    for (folder, mode) in [("..", 0o777), (".", 0o777), ("closed", 0o555)] {
        set_mode(&at(folder), mode);
    }
    let (names, before) = (snapshot(&folders), NAMES.map(|name| attributes(&at(name))));
    // The home is not this user's to write in.
    let mut host = host::again(&folders.work);
    assert!(host.env("HOME", "/usr").env_remove("XDG_STATE_HOME").status().unwrap().success());
    assert_eq!(NAMES.map(|name| attributes(&at(name))), before);
    assert_eq!(NAMES.map(|name| text(at(name))), ["new"; 3]);
    assert!(snapshot(&folders).keys().eq(names.keys()));
    set_mode(&at("closed"), 0o755);
}

#[tokio::test]
async fn a_restored_file_gets_what_may_be_set_and_no_other_group_gets_its_rights() {
    const TEAM: u32 = 4400;
    if let Some(work) = host::workspace() {
        host::leave_root(4321, TEAM);
        let environment = LocalEnvironment::new(&work).unwrap().approval_policy(ApprovalPolicy::Never);
        return in_call(None, async |call| {
            for (name, group) in [("team's", TEAM), ("strangers'", 4401)] {
                let (path, mut like) = (work.join(name), FileAttributes::new(0o664));
                like.owner = Some((4322, group));
                like.extended = [("unknown.kind".into(), vec![1]), ("user.tag".into(), vec![2])].into();
                let restore = FileChange::Restore { path: path.clone(), new: "old".into(), mode: 0o664 };
                environment.commit_restoring(call, vec![restore], [(path, like)].into()).await.unwrap();
            }
        })
        .await;
    }
    let folders = Folders::new();
    ["..", "."].into_iter().for_each(|folder| set_mode(&folders.work.join(folder), 0o777));
    let mut host = host::again(&folders.work);
    assert!(host.env("HOME", "/usr").env_remove("XDG_STATE_HOME").status().unwrap().success());
    let [team, strangers] = ["team's", "strangers'"].map(|name| attributes(&folders.work.join(name)));
    assert_eq!((strangers.2 & 0o777, &strangers.3["user.tag"]), (0o644, &vec![2]));
    // Only a child of root's can join the team.
    let is_member = rustix::process::geteuid().is_root();
    assert_eq!((team.1 == TEAM, team.2 & 0o777), (is_member, if is_member { 0o664 } else { 0o644 }));
}
