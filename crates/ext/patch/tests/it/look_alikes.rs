//! Padding, and characters that cannot be seen or look like others.

use crate::{Project, check, refusal, send, wrap};

#[tokio::test]
async fn a_line_matches_what_it_looks_like() {
    for odd in [
        "\u{200b}",
        "\u{200d}",
        "\u{ad}",
        "\u{2060}",
        "\u{feff}",
        "\u{202e}",
        "\u{fe0f}",
        "\u{e0041}",
        "\x1b",
    ] {
        let (line, around) = (format!("a{odd} = 1"), format!("{odd}z{odd}"));
        check(&[
            (&format!("{line}\n{around}\n"), "-a = 1\n+b\n z", &format!("b\n{around}\n")),
            ("a = 1\nz\n", &format!("@@ {line}\n-{around}\n+b"), "a = 1\nb\n"),
        ])
        .await;
    }
    check(&[
        ("a\u{a0}b\u{202f}c\n", "-a b c", ""),
        ("cafe\u{301}\n", "-café", ""),
        ("好，吧\n", "-好,吧", ""),
        ("a\u{200b}b\nab\n", "-ab", "a\u{200b}b\n"),
        ("a\u{200b}b\nc\n", "-a\u{200b}b\n+a\u{200c}b", "a\u{200c}b\nc\n"),
    ])
    .await;
}

#[tokio::test]
async fn what_cannot_be_matched_is_named_by_its_code() {
    assert_eq!(
        refusal("a\u{200b}b\na\u{200c}b\n", "-ab").await,
        "apply_patch verification failed: A hunk fits two places in /f that look alike but are not the same. Add \
         context that only one of them has.\n1: a<U+200B>b\n2: a<U+200C>b\nThe first has U+200B where the second has \
         U+200C."
    );
    for (file, hunks, wanted) in [
        ("let pаss = 1\n", "-let pass = 1", "Line 1 has 'а' (U+0430) where the hunk has 'a' (U+0061)."),
        ("x\nlet a\tb\n", " x\n-let a b", "Line 2 has U+0009 where the hunk has U+0020."),
        ("one\u{200b}two\n", "-one two", "\n1: one<U+200B>two"),
        ("onetwo\n", "-one\u{a0}two", "\none<U+00A0>two\n"),
        ("a\n", "\u{2795}a", "or '@@'. It has '➕' (U+2795)"),
        ("a\n", "-a\n*** Dеlete File: f", "is not a file header"),
        ("a\n", "-a\n*** Dеlete File: f", "It has 'е' (U+0435)"),
    ] {
        let text = refusal(file, hunks).await;
        assert!(text.contains(wanted), "{text}");
    }
    let project = Project::new(&[("a\u{202f}b", "1\n")]);
    assert!(project.refusal("*** Bеgin Patch\n").await.ends_with("and it has 'е' (U+0435)"));
    for operation in ["*** Update File: a b\n-1", "*** Delete File: a b"] {
        let text = project.refusal(&wrap(operation)).await;
        assert!(text.contains("No such file") && text.contains("`/a<U+202F>b`"), "{text}");
    }
}

const PATCH: &str = "*** Begin Patch\n*** Delete File: gone\n*** Add File: new\n+n\n*** Update File: f\n\
                     *** Move to: moved\n@@ a\n b\n-c\n+C\n@@\n-d\n*** End of File\n*** Update File: g\n-1\n+2\n\
                     *** Update File: h\n-1\n+2\n*** End Patch\n";

#[tokio::test]
async fn markers_and_marks_may_be_padded_or_spelt_with_look_alikes() {
    let each =
        |change: &dyn Fn(&str) -> String| PATCH.lines().map(|line| change(line) + "\n").collect::<String>();
    let mut patches = vec![
        PATCH.replace(' ', "\u{a0}"),
        PATCH.replace("*** ", "***"),
        PATCH.replace("File:", "\u{200b} File："),
        PATCH.replace("\n-", "\n\u{2212}"),
        each(&|line| format!("\u{200b}{line}")),
        each(&|line| format!("    {line}")),
        format!("<<EOF\n{}\n \nEOF", PATCH.replace("*** End Patch", " *** End Patch")),
    ];
    for pad in [" ", "   ", "\t", "\u{a0}", "\u{3000}\u{feff}"] {
        patches.push(each(&|line| {
            if line.starts_with(['*', '@']) { format!("{pad}{line}{pad}") } else { line.into() }
        }));
    }
    for patch in patches {
        let project = Project::new(&[("gone", ""), ("f", "a\nb\nc\nd\n"), ("g", "1\n"), ("h", "1\n")]);
        let text = send(&project.probe(), &patch).await.text();
        let files: String =
            project.files().keys().map(|name| format!("{name}={}", project.read(name))).collect();
        assert_eq!(files, "g=2\nh=2\nmoved=a\nb\nC\nnew=n\n", "{patch}\n{text}");
    }
    let project = Project::new(&[("f", "a\n")]);
    send(&project.probe(), "*** Begin Patch\n*** Update File: f\n*** Move to: g\n *** End Patch").await;
    assert_eq!(project.read("g"), "a\n");
}

#[tokio::test]
async fn a_padded_marker_is_context_in_a_file_that_has_such_lines() {
    let project = Project::new(&[("guide", "a\n*** Delete File: kept\n@@\nb\n"), ("kept", "1\n")]);
    project.apply("*** Update File: guide\n-a\n+A\n *** Delete File: kept").await;
    project.apply("*** Update File: guide\n @@\n-b\n+B").await;
    assert_eq!([project.read("guide"), project.read("kept")], ["A\n*** Delete File: kept\n@@\nB\n", "1\n"]);
    let text = project.refusal(&wrap("*** Update File: guide\n-B\n *** Update File: kept\n-1")).await;
    assert!(text.contains("A line that starts with a space is context"), "{text}");
}
