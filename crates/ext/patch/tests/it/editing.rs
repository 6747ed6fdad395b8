use crate::{Project, check, send, wrap};

#[tokio::test]
async fn untouched_bytes_stay() {
    check(&[
        ("\u{feff}a\r\nb\r\n", "-a\n+x\n+y", "\u{feff}x\r\ny\r\nb\r\n"),
        ("\u{feff}a\n", "-\u{feff}a\n+\u{feff}x", "\u{feff}x\n"),
        ("a\r\nb\nc\r\nd\n", " a\n-b\n-c\n+B\n+C\n d", "a\r\nB\nC\r\nd\n"),
        ("a\r\nb", " b\n+c", "a\r\nb\r\nc"),
        ("a\nb", "-b", "a"),
        ("a\n\n\n\n", "-a\n+b", "b\n\n\n\n"),
        ("a\rb\nc\n", "-c\n+d", "a\rb\nd\n"),
        ("", "+a", "a\n"),
        ("one\rtwo\rthree\r", "-two\n+2\n+II", "one\r2\rII\rthree\r"),
        ("a\rb\r\nc\nd", "-a\n-b\n-c\n+A\n+B\n+C\n d\n+e", "A\rB\r\nC\nd\ne"),
        ("a\rb\nc\n", "-a\rb\n+x", "x\nc\n"),
        ("a\rb\nc\n", "-a\rb\n+a\rB\n+x", "a\rB\nx\nc\n"),
        ("a\rb\n\nc\n", " a\n-b", "a\r\n\nc\n"),
        ("a\rb\n", " a\n-b\n+", "a\r\r\n"),
        ("a\rb\n\n", "-a\n-b\n+x", "x\r\n\n"),
    ])
    .await;
}

#[tokio::test]
async fn the_strictest_match_wins_and_context_is_never_rewritten() {
    check(&[
        (" a\na \na\n", "-a\n+x", " a\na \nx\n"),
        (" a\na \n", "-a\n+x", " a\nx\n"),
        ("a–b\n\ta-b\n", "-a-b\n+x", "a–b\n\tx\n"),
        ("\t“a” — b’s  \n\tc\n", " \"a\" - b's\n-c\n+x", "\t“a” — b’s  \n\tx\n"),
        ("a\na\na\nb\n", " a\n a\n-b\n+x", "a\na\na\nx\n"),
        ("a\n\nb\n", " a\n\n-b\n+x\n", "a\n\nx\n"),
    ])
    .await;
}

#[tokio::test]
async fn anchors_and_the_end_marker_choose_the_place() {
    check(&[
        ("a\nb\n", "@@ a\n+x", "a\nx\nb\n"),
        ("a\nb\n", "@@\n+x", "a\nb\nx\n"),
        ("f\n1\nB\n1\nf\n1\n", "@@ B\n@@ f\n-1\n+2", "f\n1\nB\n1\nf\n2\n"),
        ("f\n1\n", "@@ f\n f\n-1\n+2", "f\n2\n"),
        ("f\n1\nB\nf\n1\n", "@@ f\n f\n-1\n+2", "f\n2\nB\nf\n1\n"),
        ("a\na\n", "-a\n+x", "x\na\n"),
        ("a\na\n", "-a\n+x\n*** End of File", "a\nx\n"),
        ("*** End Patch\na\n", " *** End Patch\n-a", "*** End Patch\n"),
    ])
    .await;
}

#[tokio::test]
async fn a_failed_match_shows_the_nearest_lines() {
    let project = Project::new(&[("f", "1\n2\n3\n4\nfn total() {\n    sum(prices)\n}\n8\n9\n10\n")]);
    assert_eq!(
        project.refusal(&wrap("*** Update File: f\n fn total() {\n-    max(prices)")).await,
        "apply_patch verification failed: Failed to find expected lines in /f:\nfn total() {\n    max(prices)\n\n\
         The nearest lines of the file are:\n3: 3\n4: 4\n5: fn total() {\n6:     sum(prices)\n7: }\n8: 8"
    );
    for (hunks, wanted) in [
        ("@@ fn total\n+x", "Failed to find context 'fn total' in /f"),
        ("@@ fn total\n+x", "\n5: fn total() {"),
        ("@@ -1,1 +1,1 @@\n-1", "no line numbers"),
        ("-9\n@@\n-2", "began after line 9"),
        ("-9\n*** End of File", "must be the last lines"),
    ] {
        let text = project.refusal(&wrap(&format!("*** Update File: f\n{hunks}"))).await;
        assert!(text.contains(wanted), "{text}");
    }
}

// A quadratic search would need billions of steps for each of these.
#[tokio::test]
async fn big_and_repetitive_files_are_matched() {
    let project = Project::new(&[("f", &("a\n".repeat(100_000) + "b\n"))]);
    project.apply(&format!("*** Update File: f\n{}-b", " a\n".repeat(50_000))).await;
    assert!(project.read("f") == "a\n".repeat(100_000));

    project.write("f", (0..50_000).map(|n| format!("  {n}\n")).collect::<String>());
    let hunks: String = (0..50_000).map(|n| format!("@@\n-{n}\n+x\n")).collect();
    project.apply(&format!("*** Update File: f\n{hunks}")).await;
    assert!(project.read("f") == "  x\n".repeat(50_000));
}

#[tokio::test]
async fn a_patch_that_rereads_a_file_without_end_is_refused() {
    let project = Project::new(&[("f", &("a".repeat(100_000) + "\n"))]);
    let text = project.refusal(&wrap(&"*** Update File: f\n+b\n".repeat(10_000))).await;
    assert!(text.contains("limit on work"), "{text}");
}

#[tokio::test]
async fn a_patch_may_have_crlf_a_bom_or_a_heredoc() {
    let patch = wrap("*** Update File: f\n@@\n-a\n+b\n*** Add File: g\n+c");
    for patch in [
        patch.replace('\n', "\r\n"),
        format!("\u{feff}\n{}", patch.trim_end()),
        format!("<<'EOF'\n{patch}EOF\n"),
        format!("apply_patch <<\"END\"\n{patch}END").replace('\n', "\r\n"),
    ] {
        let project = Project::new(&[("f", "a\n")]);
        send(&project.probe(), &patch).await;
        assert_eq!([project.read("f"), project.read("g")], ["b\n", "c\n"]);
    }
}

#[tokio::test]
async fn bad_syntax_is_named() {
    let project = Project::new(&[("f", "a\n")]);
    for (patch, wanted) in [
        (String::new(), "invalid patch: The first line of the patch must be '*** Begin Patch'"),
        (
            "*** Begin Patch\n*** Delete File: f\n".into(),
            "The last line of the patch must be '*** End Patch'",
        ),
        (wrap("*** Delete File: f") + "more", "The last line"),
        (wrap(""), "patch rejected: empty patch"),
        (wrap("*** Rename File: f"), "invalid hunk at line 2, '*** Rename File: f' is not a file header"),
        (wrap("*** Add File: g\n+a\nb"), "line 4, 'b' must start with '+'"),
        (wrap("*** Add File: g\n+a\n\n+b"), "line 4, write an empty line"),
        (wrap("*** Update File: f\né"), "line 3, 'é' must start with ' '"),
        (wrap("*** Update File: f"), "line 2, the update of 'f' has an empty hunk"),
        (wrap("*** Delete File: "), "needs a name"),
    ] {
        let text = project.refusal(&patch).await;
        assert!(text.contains(wanted), "{text}");
    }
}

#[tokio::test]
async fn a_better_match_beyond_a_looser_one_under_the_anchor_is_ambiguous() {
    let before = "def a():\n    if q:\n        return 1\ndef b():\n    return 1\n";
    let project = Project::new(&[("f", before)]);
    let refusal =
        project.refusal(&wrap("*** Update File: f\n@@ def a():\n-    return 1\n+    return 2")).await;
    assert!(refusal.contains("line 3 is nearer") && refusal.contains("line 5 fits better"), "{refusal}");
    assert_eq!(project.read("f"), before);
}

#[tokio::test]
async fn a_patch_has_a_limit_on_its_lines() {
    for hunk in ["+b\n".repeat(1_000_000), format!("-{}a", "\r".repeat(1_000_000))] {
        assert!(crate::refusal("a\n", &hunk).await.contains("more lines than the limit of 1000000"));
    }
}
