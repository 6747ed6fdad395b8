use std::time::Duration;

use toolyard_temporal::{Followed, TemporalError, TurnRequest};
use toolyard_testkit::{Answers, Decision, ModelErrorKind, Reply, ThreadStatus};

use crate::support::{QUEUE, Running, Shop, echo, refund, slow, waiting};

#[tokio::test(flavor = "multi_thread")]
async fn each_answer_counts_once_and_only_for_a_question_that_was_shown() {
    let shop =
        Shop::open(&[], [refund("a").and(refund("b")), refund("c"), echo(), Reply::text("Bye.")]).await;
    let worker = Running::of(shop.worker());
    let turn = shop.start("Refund.").await;
    let shown: Vec<_> = waiting(&turn).await.into_iter().map(|call| call.question.input).collect();
    assert_eq!(shown, [r#"{"note":"a"}"#, r#"{"note":"b"}"#]);
    let second = shop.temporal.start(QUEUE, TurnRequest::new("t", "Again.")).await;
    assert_eq!(second.unwrap_err(), TemporalError::Busy("t".into()));

    for early_or_odd in
        [r#"{"call_id": "call_3", "allow": true}"#, r#"{"call_id": "call_1", "allow": "no"}"#, "7"]
    {
        shop.server
            .command(&["workflow", "signal", "-w", "toolyard-t", "--name", "answer", "-i", early_or_odd])
            .unwrap();
    }
    shop.server.command(&["workflow", "signal", "-w", "toolyard-t", "--name", "answer"]).unwrap();
    assert!(turn.answer("call_1", Answers::new()).await.unwrap_err().to_string().contains("another kind"));
    turn.answer("call_1", Decision::Allow).await.unwrap();
    assert!(matches!(turn.answer("call_1", Decision::Allow).await, Err(TemporalError::Refused(_))));
    shop.temporal.turn("t").answer("call_2", Decision::Deny("too much".into())).await.unwrap();
    assert_eq!(waiting(&turn).await[0].question.call_id, "call_3");
    assert_eq!(shop.ran(), ["a"]);
    turn.answer("call_3", Decision::Allow).await.unwrap();
    let text = turn.result().await.unwrap().text;
    assert!(
        text.starts_with("refunded|") && text.contains("too much") && text.ends_with("|refunded"),
        "{text}"
    );
    assert_eq!(turn.steer("Late.").await, Err(TemporalError::NoTurn("t".into())));

    assert_eq!(shop.start("Thanks.").await.result().await.unwrap().text, "Bye.");
    assert_eq!((shop.model.last_request().outputs().len(), turn.result().await.unwrap().text), (3, text));
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_question_past_its_deadline_is_denied() {
    let shop = Shop::open(&[], [refund("a"), echo()]).await;
    let worker = Running::of(shop.worker());
    let request = TurnRequest::new("t", "Refund.").with_question_timeout(Duration::from_secs(1));
    let text = shop.temporal.start(QUEUE, request).await.unwrap().result().await.unwrap().text;
    assert!(text.contains("nobody answered in time") && shop.ran().is_empty(), "{text}");
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn steered_input_reaches_a_turn_that_runs_or_waits_once_and_a_follower_hears_all() {
    let shop = Shop::open(&[], [slow(), refund("a"), Reply::text("Done.")]).await;
    let worker = Running::of(shop.worker());
    let (turn, mut heard) = (shop.start("Work.").await, Vec::new());
    let following = turn.follow(&shop.threads, |news| {
        heard.push(match news {
            Followed::Item(item) => serde_json::json!(item)["type"].as_str().unwrap().to_owned(),
            _ => "waiting".into(),
        });
    });
    let steering = async {
        shop.pause.reached().await;
        turn.steer("First.").await.unwrap();
        while !String::from_utf8(shop.threads.store().read_after("t", 0).await.unwrap())
            .unwrap()
            .contains("First.")
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        shop.pause.release();
        let call = waiting(&turn).await.remove(0);
        turn.steer("Second.").await.unwrap();
        turn.answer(call.question.call_id, Decision::Allow).await.unwrap();
    };
    let (result, ()) = tokio::join!(following, steering);
    assert!(result.unwrap().late_input.is_empty());
    assert_eq!(shop.model.request(1).user_text(), "First.");
    let last = shop.model.last_request().outline().join("\n");
    assert_eq!((last.matches("First.").count(), last.matches("Second.").count()), (1, 1), "{last}");
    heard.retain(|kind| kind != "waiting");
    let step = ["function_call", "function_call_output", "message"];
    assert_eq!(heard, [&["message"][..], &step, &step, &["message"]].concat());
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_stops_a_call_and_gives_up_a_question_and_the_thread_goes_on() {
    let shop = Shop::open(&[], [slow(), refund("a"), echo()]).await;
    let worker = Running::of(shop.worker());
    let turn = shop.start("Work.").await;
    shop.pause.reached().await;
    turn.cancel().await.unwrap();
    assert_eq!(turn.result().await, Err(TemporalError::Cancelled));

    let turn = shop.start("Refund.").await;
    waiting(&turn).await;
    turn.cancel().await.unwrap();
    assert_eq!(turn.result().await, Err(TemporalError::Cancelled));
    assert_eq!(shop.threads.summary("t").await.unwrap().status, ThreadStatus::Cancelled);
    assert_eq!(
        (shop.threads.questions("t").await.unwrap(), turn.questions().await.unwrap()),
        (vec![], vec![])
    );

    shop.start("And?").await.result().await.unwrap();
    let last = shop.model.last_request().outline().join("\n");
    assert_eq!((last.matches("<turn_aborted>").count(), shop.ran()), (2, vec!["slow".to_owned()]), "{last}");
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_busy_provider_is_waited_for_and_a_lasting_fault_or_bad_input_fails_at_once() {
    let refusals = [
        Reply::refuse(ModelErrorKind::RateLimit, "busy"),
        Reply::refuse(ModelErrorKind::Authentication, "wrong key"),
    ];
    let shop = Shop::open(&[], [slow()].into_iter().chain(refusals)).await;
    shop.pause.release();
    let worker = Running::of(shop.worker());
    let failure = shop.start("Work.").await.result().await.unwrap_err();
    assert!(matches!(&failure, TemporalError::Failed(text) if text.contains("wrong key")), "{failure:?}");
    assert_eq!(shop.ran(), ["slow"]);

    for (input, cause) in [
        (&["-i", r#"{"thread_id": "t"}"#][..], "missing field `prompt`"),
        (&["-i", r#"{"thread_id": "../t", "prompt": "Hi."}"#], "is no thread id"),
        (&[], "the input must be"),
    ] {
        let execute =
            ["workflow", "execute", "-t", QUEUE, "--type", "ToolyardTurn", "--execution-timeout", "30s"];
        let printed = shop.server.command(&[&execute, input].concat()).unwrap_err().to_string();
        assert!(printed.contains(cause), "{printed}");
    }
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_start_that_is_sent_again_under_its_id_gives_the_same_answer() {
    let shop = Shop::open(&[], [slow(), echo()]).await;
    shop.pause.release();
    let worker = Running::of(shop.worker());
    for _ in 0..2 {
        let turn = shop.temporal.start(QUEUE, TurnRequest::new("t", "Work.").with_id("request-7")).await;
        assert_eq!(turn.unwrap().result().await.unwrap().text, "finished");
    }
    assert_eq!(shop.ran(), ["slow"]);
    worker.stop().await;
}
