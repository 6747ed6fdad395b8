use toolyard_testkit::json;
use toolyard_testkit::loopback::Response;

use crate::site::{Site, has, open, page, probe, redirect};

async fn read(content_type: &str, body: impl AsRef<[u8]>) -> String {
    let site = Site::of(content_type, body);
    open(&probe(site.web()), &site.url("/")).await.replace(&site.url(""), "")
}

#[tokio::test]
async fn html_is_markdown_with_numbered_lines_and_links() {
    let html = "<title>Tea &amp;\n cake</title><style>p{}</style><script>if (a<b) '<p>no'</script><H1>Menu</H1>\
        <p>See <a href=a>the <b>teas</b></a>, <a href='#top'>top</a> and <a href=b><img alt=Cake></a>.\
        <svg><title>icon</title></svg><ul><li>One<li><a href=a#x>Two</a></ul>\
        <table><tr><th>Tea<th>Price<tr><th>Green<td>3</table><pre><code>a &lt; b\n  c</code></pre>";
    let expected = "Title: Tea & cake\nURL: /\nLines: 15\nL1: # Menu\nL2:\n\
        L3: See [the teas](1), top and [(image: Cake)](2).\nL4:\nL5: - One\nL6: - [Two](1)\nL7:\n\
        L8: | Tea | Price |\nL9: | --- | --- |\nL10: | Green | 3 |\nL11:\nL12: ```\nL13: a < b\nL14:   c\nL15: ```\n\
        [End of page.]";
    assert_eq!(read("text/html", html).await, expected);
}

#[tokio::test]
async fn the_character_set_comes_from_the_mark_then_the_header_then_the_meta_tag() {
    let utf16: Vec<u8> = "\u{feff}<p>café".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&str, &[u8]); 8] = [
        ("text/html", "café".as_bytes()),
        ("text/html; charset=latin1", &utf16),
        ("text/plain; charset=latin1", "\u{feff}café\r\n".as_bytes()),
        ("TEXT/HTML; Charset=\"ISO-8859-1\"", b"<meta charset=utf-8>caf\xe9"),
        ("text/html", b"<!-- <meta charset=koi8-r> --><META CHARSET='windows-1252'>caf\xe9"),
        ("text/html", b"<meta http-equiv=Content-Type content='text/html; charset=macintosh'>caf\x8e"),
        ("text/html; charset=nonsense", "<meta charset=utf-16>café".as_bytes()),
        ("", "<!doctype html><p>café".as_bytes()),
    ];
    for (content_type, body) in cases {
        has(&read(content_type, body).await, "Lines: 1\nL1: café\n");
    }
}

#[tokio::test]
async fn text_and_json_pass_and_other_types_are_named() {
    has(&read("text/plain", "<b>a_b</b>").await, "L1: <b>a_b</b>\n");
    has(&read("application/problem+json", r#"{"a": [1]}"#).await, r#"L1: {"a": [1]}"#);
    has(&read("application/pdf", "%PDF").await, "it is application/pdf, and only HTML, text and JSON");
    has(&read("", b"\x89PNG\0").await, "binary data");
    has(&read("text/html", "<script>draw()</script>").await, "no text");
}

#[tokio::test]
async fn hostile_html_keeps_its_text() {
    let units =
        ["<div>", "<b><i>", "<ul><li>", "<blockquote>", "<table><tr><td>", "<a href=x><p><b>", "<b><p></b>"];
    for unit in
        units.into_iter().chain(["<pre><code>", "<li><dd><h1><caption>", "</p></table>", "<td><em><tr>"])
    {
        let site = Site::of("text/html", unit.repeat(5_000) + "bottom");
        let call = json!({"find": [{"ref_id": site.url("/"), "pattern": "bottom"}]});
        has(&probe(site.web()).call("web.run", call).await.text(), "bottom");
    }
    has(&read("text/html", "<div>".repeat(50_000) + "bottom").await, "bottom");
    let wide = format!("<table><tr>{}{}", "<th>a".repeat(5_000), "<tr><td>b".repeat(5_000));
    has(&read("text/html", wide).await, "Lines: 51");
}

#[tokio::test]
async fn paging_gives_all_of_a_long_line_from_one_download() {
    let body = "é0123456789".repeat(2_000);
    let site = Site::of("text/plain", &body);
    let (probe, mut seen, mut next) = (probe(site.web()), String::new(), Some(1));
    while let Some(lineno) = next {
        let call = json!({"open": [{"ref_id": site.url("/"), "lineno": lineno}], "response_length": "short"});
        let text = probe.call("web.run", call).await.text().to_string();
        assert!(text.len() <= 4_000);
        seen.extend(text.lines().skip(2).filter_map(|line| Some(line.split_once(": ")?.1)));
        next =
            text.split_once("lineno ").map(|(_, rest)| rest.trim_end_matches(".]").parse::<usize>().unwrap());
    }
    assert_eq!((seen, site.connections()), (body, 1));
    let past =
        probe.call("web.run", json!({"open": [{"ref_id": site.url("/"), "lineno": usize::MAX}]})).await;
    has(&past.text(), "there is no line");
}

#[tokio::test]
async fn find_and_click_use_the_page_where_the_redirects_ended() {
    let site = Site::new(|path| match path {
        "/" => redirect("/docs/index"),
        "/docs/index" => page("text/html", "<p>First<p>Set max_size  to <a href=next>this</a>"),
        "/docs/next" => page("text/html", "<base href=/other/><a href=last>Second</a>"),
        "/other/last" => page("text/plain", "Third"),
        _ => Response::new(404),
    });
    let (probe, url) = (probe(site.web()), site.url("/"));
    let call = json!({
        "open": [{"ref_id": site.url("/gone")}, {"ref_id": "turn0"}],
        "click": [{"ref_id": url, "id": 1}, {"ref_id": site.url("/docs/next"), "id": 1}, {"ref_id": url, "id": 0}],
        "find": [{"ref_id": url, "pattern": "MAX_SIZE to"}, {"ref_id": url, "pattern": ".*"}, {"ref_id": url, "pattern": " "}],
    });
    let text = probe.call("web.run", call).await.text().to_string();
    for part in [
        "404 Not Found",
        "a whole URL",
        "[Second](1)",
        "L1: Third",
        "no link 0",
        "3\nL3: Set max",
        "[No match.]",
        "not blank",
    ] {
        has(&text, part);
    }
    assert_eq!(site.connections(), 5);
}

#[tokio::test]
async fn a_page_that_is_converted_in_pieces_keeps_its_text_and_numbers() {
    let items: String = (5..=25_000).map(|number| format!("<li>item {number}")).collect();
    let site = Site::of("text/html", format!("<blockquote><ol start=5>{items}</ol></blockquote>"));
    let probe = probe(site.web());
    for number in [19_999, 20_003, 20_004, 20_005, 25_000] {
        let call = json!({"find": [{"ref_id": site.url("/"), "pattern": format!("item {number}")}]});
        has(&probe.call("web.run", call).await.text(), &format!("> {number}. item {number}"));
    }
}
