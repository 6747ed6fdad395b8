use crate::*;

#[tokio::test]
async fn pages_fit_the_output_and_together_give_every_line() {
    let lines: Vec<_> = (1..=3000).map(|number| format!("line {number} {}", "x".repeat(40))).collect();
    let project = Project::new(&[("f", &lines.join("\r\n"))]);
    let (probe, mut seen) = (project.probe(), Vec::new());
    while seen.len() < lines.len() {
        let page = ok(&probe, "read_file", json!({"path": "f", "offset": seen.len() + 1})).await;
        for (number, line) in page.lines().filter_map(|line| line.split_once('\t')) {
            seen.push(line.to_owned());
            assert_eq!(number, seen.len().to_string());
        }
        assert_eq!(page.contains(&format!("`offset` {}.", seen.len() + 1)), seen.len() < lines.len());
    }
    assert_eq!(seen, lines);
    refused(&probe, "read_file", json!({"path": "f", "offset": u64::MAX}), &["only 3000 lines"]).await;
}

#[tokio::test]
async fn text_is_decoded_and_a_cut_line_shows_no_start_of_a_secret() {
    let project = Project::new(&[("bom", "\u{feff}a\rb"), ("empty", ""), ("a\u{202f}b", "near")]);
    project.write("wide", b"\xff\xfe\xe9\0\r\0\n\0");
    project.write("latin", b"le caf\xe9 est d\xe9j\xe0 pr\xeat\n");
    project.write("long", format!("{}{KEY}{}", "x".repeat(1990), "y".repeat(100)));
    let probe = project.probe();
    for (path, end) in [
        ("bom", "1\ta\n2\tb\n"),
        ("empty", "[The file is empty.]"),
        ("wide", "1\té\n"),
        ("latin", "1\tle café est déjà prêt\n"),
        ("long", "x[masked se[… line cut, 105 more bytes]\n"),
        ("a b", "U+202F.\n1\tnear\n"),
    ] {
        let text = ok(&probe, "read_file", at(path)).await;
        assert!(text.ends_with(end), "{text}");
    }
}

#[tokio::test]
async fn what_is_no_text_file_gets_advice() {
    let project = Project::new(&[("src/a.rs", ""), ("bin", "a\0b"), ("pic", "GIF89a"), ("vault/key", "k")]);
    fs::File::create(project.path("huge")).unwrap().set_len(1 << 30).unwrap();
    let probe = project.probe();
    assert_eq!(
        ok(&probe, "read_file", at("src")).await,
        "src is a folder. Read one of its files:\nsrc/a.rs\n"
    );
    for (path, advice) in [
        ("bin", "binary file of 3 bytes"),
        ("pic", "`view_image`"),
        ("huge", "`search_files`"),
        ("gone", "does not exist"),
        ("vault/key", "the sandbox hides"),
        ("a\0", "not a path"),
    ] {
        refused(&probe, "read_file", at(path), &[advice]).await;
    }
}
