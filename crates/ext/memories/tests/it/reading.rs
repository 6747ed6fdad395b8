use toolyard_memories::Memories;
use toolyard_testkit::json;

use crate::{ask, folder, probe, refused};

#[tokio::test]
async fn a_listing_comes_in_pages() {
    let notes = folder(&[("a.md", ""), ("b/c.md", ""), ("d.md", "")]);
    let probe = probe(Memories::new(notes.path()));
    let entries = json!([{"path": "a.md", "entry_type": "file"}, {"path": "b", "entry_type": "directory"}]);
    assert_eq!(
        ask(&probe, "memories.list", json!({"max_results": 2})).await,
        json!({"path": null, "entries": entries, "next_cursor": "d.md", "truncated": true})
    );
    let rest = ask(&probe, "memories.list", json!({"cursor": "d.md"})).await;
    assert_eq!((&rest["entries"][0]["path"], &rest["truncated"]), (&json!("d.md"), &json!(false)));
    refused(&probe, "memories.list", json!({"cursor": "7"}), "start again").await;
}

#[tokio::test]
async fn a_long_file_is_read_and_searched_whole_in_pages_that_are_not_cut() {
    let text: String = (0..3000).map(|line| format!("\"é\"\t\"line\" \"{line}\"\r\n")).collect();
    let notes = folder(&[("a.md", &format!("\u{feff}{text}")), ("b.md", "line")]);
    let probe = probe(Memories::new(notes.path()));
    let mut read = String::new();
    loop {
        let page =
            ask(&probe, "memories.read", json!({"path": "a.md", "line_offset": read.lines().count() + 1}))
                .await;
        read += page["content"].as_str().unwrap();
        if page["truncated"] == false {
            break;
        }
    }
    assert_eq!(read, text.replace("\r\n", "\n"));
    refused(&probe, "memories.read", json!({"path": "a.md", "line_offset": 3001}), "has 3000 lines").await;
    refused(&probe, "memories.read", json!({"path": "c.md"}), "path 'c.md' was not found").await;

    let (mut input, mut lines) = (json!({"queries": ["line"], "max_results": 9999}), Vec::new());
    loop {
        let page = ask(&probe, "memories.search", input.clone()).await;
        lines.extend(
            page["matches"].as_array().unwrap().iter().map(|found| found["match_line_number"].clone()),
        );
        input["cursor"] = page["next_cursor"].clone();
        if input["cursor"].is_null() {
            break;
        }
    }
    assert_eq!(lines, (1..=3000).chain([1]).collect::<Vec<u64>>());
}

#[tokio::test]
async fn each_mode_finds_its_lines() {
    let notes = folder(&[("a/b.md", "Tea\n\nlog-in\ntea, log in\n")]);
    let probe = probe(Memories::new(notes.path()));
    let within = |lines| json!({"type": "all_within_lines", "line_count": lines});
    for (mut input, expected) in [
        (json!({}), vec![1, 4]),
        (json!({"case_sensitive": true}), vec![4]),
        (json!({"normalized": true}), vec![1, 3, 4]),
        (json!({"match_mode": {"type": "all_on_same_line"}}), vec![4]),
        (json!({"match_mode": within(2), "normalized": true}), vec![4]),
        (json!({"match_mode": within(3), "normalized": true}), vec![1, 4]),
    ] {
        input["queries"] = json!(["tea", "log in"]);
        let found = ask(&probe, "memories.search", input.clone()).await;
        let lines =
            found["matches"].as_array().unwrap().iter().map(|found| found["match_line_number"].clone());
        assert_eq!(lines.collect::<Vec<_>>(), expected, "{input}");
    }
    assert_eq!(
        ask(&probe, "memories.search", json!({"queries": ["log-in", "x"], "context_lines": 1})).await["matches"],
        json!([{"path": "a/b.md", "match_line_number": 3, "content_start_line_number": 2,
                "content": "\nlog-in\ntea, log in", "matched_queries": ["log-in"]}])
    );
    for queries in [vec![], vec!["x".into(); 33], vec!["x".repeat(1001)]] {
        refused(&probe, "memories.search", json!({"queries": queries}), "queries").await;
    }
    refused(&probe, "memories.search", json!({"queries": ["-"], "normalized": true}), "letter or digit")
        .await;
}

#[tokio::test]
async fn a_search_overlooks_how_a_file_was_saved() {
    let utf16: Vec<_> = "\u{feff}a\r\nZoë's café".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = ["a\nZoë's Café\n", "\u{feff}a\r\nZOË’S\u{a0}CAFÉ", "a\rZoe\u{308}'s Cafe\u{301}\r"];
    for bytes in texts.map(str::as_bytes).into_iter().chain([&*utf16, b"a\r\nZo\xeb\x92s caf\xe9"]) {
        let notes = folder(&[]);
        std::fs::write(notes.path().join("a.md"), bytes).unwrap();
        let input = json!({"queries": ["zoë's café"]});
        let found = ask(&probe(Memories::new(notes.path())), "memories.search", input).await;
        assert_eq!(found["matches"][0]["match_line_number"], 2, "{}", bytes.escape_ascii());
    }
}
