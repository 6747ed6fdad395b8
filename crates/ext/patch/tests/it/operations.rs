use toolyard_extension_api::{ApprovalPolicy, SandboxMode, json};
use toolyard_patch::Patch;
use toolyard_testkit::Probe;

use crate::{Project, send, wrap};

#[tokio::test]
async fn success_lists_the_files_by_kind_and_a_script_gets_an_empty_object() {
    let project = Project::new(&[("old", "x\n"), ("a", "1\n")]);
    let body = "*** Delete File: old\n*** Update File: a\n*** Move to: d/b\n-1\n+2\n*** Add File: e/new\n+n";
    let report = send(&project.probe(), &wrap(body)).await;
    let text = report.text();
    assert!(text.starts_with("Exit code: 0\nWall time: "), "{text}");
    assert!(
        text.ends_with(" seconds\nOutput:\nSuccess. Updated the following files:\nA e/new\nM d/b\nD old\n")
    );
    assert_eq!(report.value, Some(json!({})));
    assert_eq!(project.files(), [("d/b".into(), b"2\n".into()), ("e/new".into(), b"n\n".into())].into());
}

#[tokio::test]
async fn operations_on_one_file_build_on_each_other() {
    for (body, summary, files) in [
        ("*** Add File: c\n+1\n*** Update File: ./c\n-1\n+3", "A c\n", "a=1\nb=2\nc=3\n"),
        ("*** Update File: a\n-1\n+3\n*** Update File: x/../a\n-3\n+4", "M a\n", "a=4\nb=2\n"),
        ("*** Update File: a\n*** Move to: ./a\n-1\n+3", "M a\n", "a=3\nb=2\n"),
        ("*** Delete File: a\n*** Add File: a\n+3", "M a\n", "a=3\nb=2\n"),
        ("*** Delete File: b\n*** Update File: a\n*** Move to: b", "M b\n", "b=1\n"),
        ("*** Update File: a\n*** Move to: c\n*** Update File: c\n*** Move to: d", "M d\n", "b=2\nd=1\n"),
        ("*** Update File: a\n*** Move to: c\n*** Add File: a", "A a\nM c\n", "a=b=2\nc=1\n"),
        ("*** Add File: c\n+1\n*** Delete File: c", "", "a=1\nb=2\n"),
    ] {
        let project = Project::new(&[("a", "1\n"), ("b", "2\n")]);
        assert_eq!(project.apply(body).await, summary);
        let found: String =
            project.files().keys().map(|name| format!("{name}={}", project.read(name))).collect();
        assert_eq!(found, files);
    }
}

#[tokio::test]
async fn a_fault_in_a_later_operation_changes_nothing() {
    let project = Project::new(&[("a", "1\n"), ("b", "2\n"), ("c", "3\n")]);
    for (second, wanted) in [
        ("*** Update File: b\n-9", "Failed to find expected lines in /b"),
        ("*** Update File: a\n-1", "Failed to find expected lines in /a"),
        ("*** Add File: b\n+9", "/b already exists"),
        ("*** Update File: b\n*** Move to: c", "/c already exists"),
        ("*** Update File: z\n-9", "Failed to read file to update /z: No such file"),
        ("*** Delete File: z", "Failed to read /z: No such file"),
        ("*** Delete File: .", "it is a folder"),
        ("*** Add File: b/under\n+9", "Exit code: 1\nWall time: "),
    ] {
        let text = project.refusal(&wrap(&format!("*** Update File: a\n-1\n+x\n{second}"))).await;
        assert!(text.contains(wanted), "{text}");
    }
}

#[tokio::test]
async fn a_file_that_is_binary_cannot_be_edited_but_can_be_moved_and_deleted() {
    let project = Project::new(&[]);
    project.write("f", b"a\ncaf\xe9\0\n");
    assert!(
        project
            .refusal(&wrap("*** Update File: f\n-a"))
            .await
            .contains("/f: line 2 starts or ends with a NUL")
    );
    project.apply("*** Update File: f\n*** Move to: g").await;
    assert_eq!(project.files()["g"], b"a\ncaf\xe9\0\n");
    project.apply("*** Delete File: g").await;
    assert!(project.files().is_empty());
}

#[tokio::test]
async fn a_file_past_the_limit_can_only_be_deleted() {
    let project = Project::new(&[("f", "12345\n")]);
    let agent = Probe::agent().extension(project.environment());
    let probe = Probe::new(agent.extension(Patch::new().max_file_bytes(5)));
    let report = send(&probe, &wrap("*** Update File: f\n+a")).await;
    assert!(report.text().ends_with("it has 6 bytes, and the limit for a patched file is 5"));
    send(&probe, &wrap("*** Delete File: f")).await;
    assert!(project.files().is_empty());
}

#[tokio::test]
async fn the_environment_can_refuse() {
    let project = Project::new(&[]);
    let environment =
        project.environment().sandbox_mode(SandboxMode::ReadOnly).approval_policy(ApprovalPolicy::Never);
    let probe = Probe::new(Probe::agent().extension(environment).extension(Patch::new()));
    let report = send(&probe, &wrap("*** Add File: f\n+a")).await;
    assert!(report.text().starts_with("patch rejected: writing is blocked"), "{}", report.text());
    assert!(project.files().is_empty());
}

#[cfg(unix)]
#[tokio::test]
async fn an_edited_and_moved_file_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::new(&[("a", "1\n")]);
    std::fs::set_permissions(project.path().join("a"), PermissionsExt::from_mode(0o750)).unwrap();
    project.apply("*** Update File: a\n+2").await;
    project.apply("*** Update File: a\n*** Move to: b\n+3").await;
    assert_eq!(project.path().join("b").metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[cfg(unix)]
#[tokio::test]
async fn a_mode_follows_its_file_through_paths_that_are_freed_and_filled() {
    use std::os::unix::fs::PermissionsExt;

    let moving = |from: &str, to: &str| format!("*** Update File: {from}\n*** Move to: {to}\n");
    for (body, expected) in [
        (format!("*** Delete File: b\n{}", moving("a", "b")), &[("b", "1\n", 0o600)][..]),
        (moving("a", "c") + "*** Add File: a\n+3", &[("c", "1\n", 0o600)]),
        (moving("b", "c") + &moving("a", "b"), &[("b", "1\n", 0o600), ("c", "2\n", 0o750)]),
        (
            moving("a", "c") + &moving("b", "a") + &moving("c", "b"),
            &[("a", "2\n", 0o750), ("b", "1\n", 0o600)],
        ),
        ("*** Delete File: b\n*** Add File: b\n+3".into(), &[("b", "3\n", 0o750)]),
    ] {
        let project = Project::new(&[("a", "1\n"), ("b", "2\n")]);
        for (name, mode) in [("a", 0o600), ("b", 0o750)] {
            std::fs::set_permissions(project.path().join(name), PermissionsExt::from_mode(mode)).unwrap();
        }
        project.apply(body.trim_end()).await;
        for &(name, text, mode) in expected {
            let found = project.path().join(name).metadata().unwrap().permissions().mode() & 0o777;
            assert_eq!((project.read(name).as_str(), found), (text, mode), "{name} after {body}");
        }
        assert!(project.files().keys().all(|name| name.len() == 1), "{:?}", project.files());
    }
}

#[tokio::test]
async fn replacing_a_link_does_not_overwrite_its_target() {
    let project = Project::new(&[("target", "kept\n")]);
    std::os::unix::fs::symlink("target", project.path().join("link")).unwrap();
    assert_eq!(project.apply("*** Delete File: link\n*** Add File: link\n+new").await, "M link\n");
    assert_eq!(project.read("link"), "new\n");
    assert_eq!(project.read("target"), "kept\n");
}
