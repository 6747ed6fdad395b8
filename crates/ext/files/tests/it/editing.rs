use crate::*;

async fn opened(content: impl AsRef<[u8]>) -> (Project, Probe) {
    let project = Project::new(&[]);
    project.write("f", content);
    let probe = project.probe();
    ok(&probe, "read_file", at("f")).await;
    (project, probe)
}

#[tokio::test]
async fn an_edit_keeps_line_ends_marks_and_encodings() {
    let cases: [(&[u8], &str, &str, &[u8]); 8] = [
        (b"a\r\nb\r\nc", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc"),
        (b"a\r\nb\nc\r", "b", "x", b"a\r\nx\nc\r"),
        (b"\xef\xbb\xbfa\n", "a", "é", b"\xef\xbb\xbf\xc3\xa9\n"),
        (b"\xff\xfea\0\r\0\n\0", "a", "é", b"\xff\xfe\xe9\0\r\0\n\0"),
        (b"caf\xe9 = 1\n", "= 1", "= 2", b"caf\xe9 = 2\n"),
        (
            b"le caf\xe9 est d\xe9j\xe0 pr\xeat\na\n",
            "prêt\na",
            "prêt\nb",
            b"le caf\xe9 est d\xe9j\xe0 pr\xeat\nb\n",
        ),
        (b"a\nb", "b\n", "c\n", b"a\nc"),
        (b"a\nb\n", "a\n", "", b"b\n"),
    ];
    for (before, old, new, after) in cases {
        let (project, probe) = opened(before).await;
        assert_eq!(ok(&probe, "edit_file", edit("f", old, new)).await, "Edited f.");
        assert_eq!(fs::read(project.path("f")).unwrap(), after, "{old:?}");
    }
    let (_project, probe) = opened(b"caf\xe9 = 1\n").await;
    refused(&probe, "edit_file", edit("f", "1", "é"), &["not UTF-8"]).await;
    refused(&probe, "write_file", write("f", "é"), &["not UTF-8"]).await;
    // Shift-JIS, too short to be known as such.
    let (_project, probe) = opened(b"\x95\\ = 1\n").await;
    refused(&probe, "edit_file", edit("f", "\\", "/"), &["not UTF-8"]).await;
}

#[tokio::test]
async fn replacing_all_agrees_with_replacing_in_a_string() {
    let (mut random, project) = (fastrand::Rng::with_seed(7), Project::new(&[]));
    let probe = project.probe();
    let mut text =
        |len| -> String { (0..random.usize(len)).map(|_| ['a', 'é', '\n'][random.usize(..3)]).collect() };
    for round in 0..150 {
        let (before, old, new) = (text(0..14) + "\n", text(1..4), text(0..4));
        if old == new || !before.contains(&old) {
            continue;
        }
        let ends = |text: &str| text.replace('\n', ["\n", "\r\n"][round % 2]);
        project.write("f", ends(&before));
        ok(&probe, "read_file", at("f")).await;
        ok(
            &probe,
            "edit_file",
            json!({"path": "f", "old_string": old, "new_string": new, "replace_all": true}),
        )
        .await;
        let mut after = before.replace(&old, &new);
        after.extend((!after.is_empty() && !after.ends_with('\n')).then_some('\n'));
        assert_eq!(project.read("f"), ends(&after), "{before:?} {old:?} {new:?}");
    }
}

#[tokio::test]
async fn a_miss_says_where_to_look_and_changes_nothing() {
    let before = format!("let total = 1;\nx\nlet total = 1;\naaa\nKEY={KEY}\nfn sum(items) {{\n");
    let (project, probe) = opened(&before).await;
    for (old, new, parts) in [
        ("total", "sum", &["2 places", "\n1: let total", "\n3: let total", "`replace_all`"][..]),
        ("aa", "b", &["2 places", "\n4: aaa"]),
        ("fn sum(item) {", "", &["is not in f", "\n6: fn sum(items) {"]),
        ("2\tx", "y", &["Leave out the number"]),
        ("", "y", &["is empty"]),
        ("x", "x", &["the same"]),
        ("KEY=[masked secret]", "", &["only stands for a secret"]),
        ("x", "[masked secret]", &["only stands for a secret"]),
    ] {
        refused(&probe, "edit_file", edit("f", old, new), parts).await;
    }
    refused(&probe, "write_file", write("g", "KEY=[masked secret]\n"), &["only stands for a secret"]).await;
    assert_eq!(project.read("f"), before);
    ok(&probe, "edit_file", edit("f", "KEY=", "TOKEN=")).await;
    assert_eq!(project.read("f"), before.replace("KEY=", "TOKEN="));
}

#[tokio::test]
async fn a_write_makes_folders_keeps_a_files_form_and_joins_the_diff() {
    let (project, probe) = opened("\u{feff}a\r\n").await;
    assert_eq!(ok(&probe, "write_file", write("f", "b\nc\n")).await, "Replaced f.");
    assert_eq!(ok(&probe, "write_file", write("new/g", "no end")).await, "Created new/g.");
    assert_eq!([project.read("f"), project.read("new/g")], ["\u{feff}b\r\nc\r\n", "no end"]);
    assert!(json!(probe.events()).to_string().contains(r"+++ b/new/g\n@@ -0,0 +1 @@\n+no end"));
}

#[tokio::test]
async fn no_edit_reaches_into_a_secret() {
    let text = format!("K={KEY}\nname=abc\n");
    let (project, probe) = opened(&text).await;
    let all = json!({"path": "f", "old_string": "abc", "new_string": "x", "replace_all": true});
    refused(&probe, "edit_file", all, &["masked secret"]).await;
    refused(&probe, "edit_file", edit("f", "K=sk", "K=zz"), &["is not in"]).await;
    assert_eq!(project.read("f"), text);
    ok(&probe, "edit_file", edit("f", "=abc", "=x")).await;
}

#[tokio::test]
async fn a_path_means_what_it_would_to_the_system() {
    let project = Project::new(&[("real/sub/x", ""), ("real/n", "real\n"), ("n", "top\n")]);
    std::os::unix::fs::symlink("real/sub", project.path("link")).unwrap();
    let probe = project.probe();
    assert_eq!(ok(&probe, "read_file", at("link/../n")).await, "1\treal\n");
    refused(&probe, "write_file", write("~/note", ""), &["absolute path"]).await;
    assert!(!project.path("~").exists());
}
