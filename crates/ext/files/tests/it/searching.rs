use std::os::unix::fs::symlink;

use crate::*;

#[tokio::test]
async fn it_finds_lines_and_lists_files_but_for_ignored_ones() {
    let project = Project::new(&[
        (".gitignore", "*.log\nbuild/\n"),
        (".github/ci.yml", "needle\n"),
        (".git/config", "needle\n"),
        ("src/a.rs", "hay\r\nneedle\r\n"),
        ("src/deep/b.ts", "a needle"),
        ("build/c.rs", "needle\n"),
        ("d.log", "needle\n"),
        ("binary", "\0\nneedle\n"),
    ]);
    project.write("wide", b"\xff\xfeo\0k\0\r\0\n\0");
    let probe = project.probe();
    for (input, expected) in [
        (
            json!({"pattern": "needle$"}),
            ".github/ci.yml:1:needle\nsrc/a.rs:2:needle\nsrc/deep/b.ts:1:a needle\n",
        ),
        (json!({"pattern": "(?i)NEEDLE", "glob": "*.rs"}), "src/a.rs:2:needle\n"),
        (json!({"pattern": "^ok$"}), "wide:1:ok\n"),
        (json!({"pattern": "needle", "path": "d.log"}), "d.log:1:needle\n"),
        (json!({"pattern": "needle", "path": "build"}), "build/c.rs:1:needle\n"),
        (json!({"glob": "*.{rs,ts,log}"}), "src/a.rs\nsrc/deep/b.ts\n"),
        (json!({"glob": "./src/*.rs", "pattern": ""}), "src/a.rs\n"),
        (json!({"glob": "src/**/*.ts", "path": "src"}), "src/deep/b.ts\n"),
        (json!({"glob": "!deep", "path": "src"}), "src/a.rs\n"),
        (json!({"glob": "*.py"}), "No file matches. Ignored files are left out.\n"),
    ] {
        assert_eq!(ok(&probe, "search_files", input.clone()).await, expected, "{input}");
    }
    refused(&probe, "search_files", json!({"pattern": "sum("}), &["unclosed group", "backslash"]).await;
    refused(&probe, "search_files", json!({"pattern": "a\nb"}), &["one line"]).await;
    refused(&probe, "search_files", json!({"glob": "[a"}), &["glob is not valid"]).await;
    refused(&probe, "search_files", at("gone"), &["does not exist"]).await;
}

#[tokio::test]
async fn it_sees_what_a_read_sees() {
    let project = Project::new(&[("vault/key", "needle\n"), ("open", "needle\n")]);
    for (target, link) in
        [("vault/key", "to-key"), ("vault", "to-vault"), ("open", "to-open"), (".", "circle")]
    {
        symlink(target, project.path(link)).unwrap();
    }
    let probe = project.probe();
    assert_eq!(
        ok(&probe, "search_files", json!({"pattern": "needle"})).await,
        "open:1:needle\nto-open:1:needle\n"
    );
    assert_eq!(ok(&probe, "search_files", json!({})).await, "open\nto-open\n");
    for path in ["vault", "to-vault", "to-key"] {
        refused(&probe, "search_files", json!({"pattern": "needle", "path": path}), &["the sandbox hides"])
            .await;
    }

    // Where the sandbox has a `/tmp` of its own, the file is only there.
    let scratch = Project::new(&[]).path("note");
    let (folder, scratch) = (scratch.parent().unwrap(), scratch.to_str().unwrap());
    if probe.call("write_file", write(scratch, "needle\n")).await.outcome == CallOutcome::Completed {
        let found = ok(&probe, "search_files", json!({"pattern": "needle", "path": folder})).await;
        assert_eq!(found, format!("{scratch}:1:needle\n"));
    }
    assert!(!folder.exists());
}

#[tokio::test]
async fn much_is_cut_to_the_same_first_hits_and_long_lines_to_their_match() {
    let project = Project::new(&[(
        "long",
        &format!("{}pin{}{KEY}{}", "é".repeat(9000), "y".repeat(190), "z".repeat(9000)),
    )]);
    (0..300).for_each(|number| project.write(&format!("{}/{number:03}", number / 50), "hit\nhit\n"));
    let probe = project.probe();
    let first =
        (0..100).flat_map(|number| [1, 2].map(|line| format!("{}/{number:03}:{line}:hit\n", number / 50)));
    let text = ok(&probe, "search_files", json!({"pattern": "hit"})).await;
    let note = text.strip_prefix(&first.collect::<String>()).unwrap();
    assert!(note.starts_with("[The first 200 of 600 lines, in 300 files. Narrow"), "{note}");

    let text = ok(&probe, "search_files", json!({"pattern": "pin"})).await;
    assert_eq!(text, format!("long:1:…{}pin{}[masked…\n", "é".repeat(50), "y".repeat(190)));
}

#[tokio::test]
async fn a_nul_that_is_not_near_the_start_hides_no_match() {
    let hay = |lines| "hay\n".repeat(lines);
    let project = Project::new(&[
        ("early", &format!("pin\n{}\0\npin\n", hay(3_000))),
        ("late", &format!("pin\n{}\0\0\npin\n", hay(90_000))),
    ]);
    assert_eq!(
        ok(&project.probe(), "search_files", json!({"pattern": "pin"})).await,
        "early:1:pin\nearly:3003:pin\nlate:1:pin\nlate:90003:pin\n"
    );
}

#[tokio::test]
async fn a_glob_that_names_a_folder_finds_what_is_under_it() {
    let names =
        ["bin/src", "chart.js/notes", "lib/src/c.js", "src/a.rs", "src/deep/b.rs", "src/x.log", "srcs/d"];
    let project = Project::new(&names.map(|name| (name, "")));
    project.write(".ignore", "*.log\n");
    let probe = project.probe();
    for (glob, expected) in [
        ("src", "bin/src\nlib/src/c.js\nsrc/a.rs\nsrc/deep/b.rs\n"),
        ("./src", "src/a.rs\nsrc/deep/b.rs\n"),
        ("src/deep", "src/deep/b.rs\n"),
        ("{deep,srcs}", "src/deep/b.rs\nsrcs/d\n"),
        ("src/*", "src/a.rs\n"),
        ("*.js", "lib/src/c.js\n"),
        ("!src", ".ignore\nchart.js/notes\nsrcs/d\n"),
    ] {
        assert_eq!(ok(&probe, "search_files", json!({"glob": glob})).await, expected, "{glob}");
    }
}
