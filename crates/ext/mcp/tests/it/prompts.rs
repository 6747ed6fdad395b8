use serde_json::json;
use toolyard_testkit::ContentItem;

use crate::support::*;

on_every_wire!(prompts_are_listed_over_pages_and_filled_in);

async fn prompts_are_listed_over_pages_and_filled_in(wire: Wire) {
    let review = json!({"name": "review", "description": "Reviews.", "arguments": [{"name": "file", "required": true}]});
    let (script, server) = wire
        .serve("s", json!({"prompts": [review, {"title": "nameless"}, {"name": "plain"}], "page_size": 1}));
    let (_script, bare) = wire.serve("bare", json!({}));
    let mcp = builder([server, bare]).build().unwrap();
    let listed = mcp.prompts("s").await.unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|prompt| &prompt.name)), ["review", "plain"]);
    assert!(listed[0].arguments[0].required);
    assert_eq!(mcp.prompts("bare").await, Ok(Vec::new()));

    let messages = mcp.prompt("s", "review", [("file", "007")]).await.unwrap();
    assert_eq!(
        (messages[0].from_assistant, &messages[0].content),
        (false, &ContentItem::text(r#"review {"file":"007"}"#))
    );
    assert_says(
        &mcp.prompt("s", "none", [("a", "b")]).await.unwrap_err().to_string(),
        &["`none`", "`s`", "Unknown prompt"],
    );
    script.set("repeat_cursor", true.into());
    assert_eq!(mcp.prompts("s").await.unwrap(), listed[..1], "a repeated cursor repeats no prompt");
}
