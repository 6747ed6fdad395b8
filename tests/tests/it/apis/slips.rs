//! Replies that look like an answer and are none.

use toolyard::{Agent, EventKind, FileStore};
use toolyard_testkit::{Reply, ScriptedServer};

use super::{Api, Ledger, done, on_every_api, pay};

on_every_api!(
    a_broken_attempt_leaves_nothing_even_after_a_resume,
    an_empty_reply_is_asked_for_again,
    the_third_empty_reply_in_a_row_ends_the_turn,
    a_promised_call_is_asked_for,
    a_call_written_as_text_is_asked_for_and_not_run,
    a_quoted_or_unknown_call_is_an_answer,
);

const MARKUP: [&str; 3] = [
    r#"<tool_call>{"name":"pay","arguments":{"to":"Eve"}}</tool_call>"#,
    "<function=pay><parameter=to>Eve</parameter></function>",
    r#"Paying. <invoke name="pay"><parameter name="to">Eve</parameter></invoke>"#,
];

struct Played {
    server: ScriptedServer,
    answer: String,
    warnings: Vec<String>,
    paid: Vec<String>,
}

async fn play(api: Api, replies: impl IntoIterator<Item = Reply>) -> Played {
    let (server, ledger, mut warnings) = (api.serve(replies), Ledger::default(), Vec::new());
    let mut turn = api.agent(&server).tool(ledger.tool("pay")).build().unwrap().thread().start("Pay.");
    while let Some(event) = turn.next_event().await {
        if let EventKind::Diagnostic(diagnostic) = event.kind {
            warnings.push(diagnostic.message);
        }
    }
    Played { answer: turn.finish().await.unwrap().text, server, warnings, paid: ledger.paid() }
}

async fn a_broken_attempt_leaves_nothing_even_after_a_resume(api: Api) {
    let broken = Reply::reasoning("Hm.").and(Reply::text("First try.")).and(Reply::cut());
    let (server, folder) =
        (api.serve([broken, Reply::text("Second try."), done()]), tempfile::tempdir().unwrap());
    let agent =
        || -> Agent { api.agent(&server).thread_store(FileStore::new(folder.path())).build().unwrap() };
    let thread = agent().thread_options().id("t").start();
    assert_eq!(thread.run("Hi.").await.unwrap().text, "Second try.");
    assert_eq!(server.request(1).outline(), ["user: Hi."]);
    thread.close().await.unwrap();

    agent().resume("t").await.unwrap().run("More.").await.unwrap();
    assert_eq!(server.request(2).outline(), ["user: Hi.", "assistant: Second try.", "user: More."]);
}

async fn an_empty_reply_is_asked_for_again(api: Api) {
    for empty in [Reply::default(), Reply::text(" \n"), Reply::reasoning("Hm.")] {
        let played = play(api, [pay("Ann"), empty.clone(), empty, done()]).await;
        assert_eq!((&*played.answer, played.paid.len()), ("All done.", 1));
        assert!(played.server.request(2).body().to_string().contains("Your reply was empty."));
    }
}

async fn the_third_empty_reply_in_a_row_ends_the_turn(api: Api) {
    let played = play(api, [pay("Ann"), Reply::default().repeated()]).await;
    assert_eq!((&*played.answer, played.server.requests().len()), ("", 4));
    let last = played.warnings.last().unwrap();
    assert!(last.contains("reply is empty") && last.contains("the turn ends here"), "{last}");
}

async fn a_promised_call_is_asked_for(api: Api) {
    let promise = || Reply::text("I will pay.").announcing_calls();
    let played = play(api, [promise().repeated()]).await;
    // The Responses API gives no reason for a normal stop.
    let can_announce = matches!(api, Api::Chat | Api::Messages);
    assert_eq!(played.server.requests().len(), if can_announce { 3 } else { 1 });
    if can_announce {
        let played = play(api, [promise(), pay("Ann"), done()]).await;
        assert!(played.server.request(1).body().to_string().contains("No tool call arrived"));
        assert_eq!(
            (&*played.answer, played.paid, played.warnings.len()),
            ("All done.", vec!["Ann".into()], 1)
        );
    }
}

async fn a_call_written_as_text_is_asked_for_and_not_run(api: Api) {
    for markup in MARKUP {
        let played = play(api, [Reply::text(markup), pay("Ann"), done()]).await;
        assert!(played.server.request(1).body().to_string().contains("as text, and it did not run"));
        assert_eq!(played.paid, ["Ann"]);
        assert!(played.warnings[0].contains("may lack a tool parser"), "{:?}", played.warnings);
    }
}

async fn a_quoted_or_unknown_call_is_an_answer(api: Api) {
    for text in [format!("Write this:\n```\n{}\n```", MARKUP[0]), MARKUP[0].replace("pay", "other")] {
        let played = play(api, [Reply::text(&text)]).await;
        assert_eq!((played.answer, played.warnings), (text, vec![]));
    }
}
