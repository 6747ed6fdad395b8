use std::sync::atomic::Ordering::SeqCst;

use toolyard_core::Planner;
use toolyard_extension_api::*;

use crate::support::*;

#[tokio::test]
async fn only_a_clear_yes_allows() {
    let (pay, runs) = pay();
    let mut peer = Peer::open(Planner::builder().tool(pay).build()).await;
    for answer in [
        json!({"action": "decline"}),
        json!({"action": "cancel"}),
        json!({"action": "yes"}),
        json!({"action": "accept", "content": "no"}),
        json!({"action": "accept", "content": {"approve": false}}),
        json!({}),
    ] {
        let question = peer.call("pay", json!({"cents": 5})).await;
        let refused = peer.answer(&question, answer).await;
        assert!(text(&refused).contains("not approved") && refused["result"]["isError"] == true, "{refused}");
    }
    assert_eq!(runs.load(SeqCst), 0);

    let question = peer.call("pay", json!({"cents": 5})).await;
    let shown =
        "Call pay with this input?\n    {\"cents\":5}\nIt needs approval because:\n    it costs money";
    assert_eq!(question["params"]["message"], shown);
    assert_eq!(text(&peer.answer(&question, yes()).await), "paid 5");

    let question = peer.call("pay", json!({"cents": 6})).await;
    assert_eq!(
        text(&peer.answer(&question, json!({"action": "accept", "content": {"always": true}})).await),
        "paid 6"
    );
    assert_eq!(text(&peer.call("pay", json!({"cents": 7})).await), "paid 7");
}

#[tokio::test]
async fn a_client_that_cannot_show_a_form_is_refused_and_told_why() {
    for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
        let (pay, runs) = pay();
        let mut peer = Peer::connect(Planner::builder().tool(pay).build());
        peer.request("initialize", hello(capabilities)).await;
        assert!(text(&peer.call("pay", json!({"cents": 5})).await).contains("`elicitation` capability"));
        assert_eq!(runs.load(SeqCst), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_that_gets_no_answer_is_taken_back() {
    let mut peer = Peer::open(Planner::builder().tool(pay().0).build()).await;
    let question = peer.call("pay", json!({"cents": 5})).await;
    let mut last = [peer.next().await, peer.next().await];
    last.sort_by_key(|message| message.get("result").is_some());
    assert_eq!(last[0]["params"]["requestId"], question["id"]);
    assert!(text(&last[1]).contains("no answer came within 600 seconds"));
}

#[tokio::test]
async fn a_tools_questions_and_forms_reach_the_user() {
    let survey = tool_fn("survey", "Ask.", |_: NoArguments, call| async move {
        let user = call.capability::<dyn UserInput>().unwrap();
        let size = Question::new("size", "Size", "Which size?", [QuestionOption::new("Big", "More of it")]);
        let answers = user.ask(&call, &[size]).await?;
        let form = Form::new("shop", "How much?", Json::parse(ECHO_SCHEMA)?);
        Ok(format!("{:?} {:?}", answers.get("size"), user.fill(&call, &form).await?))
    });
    let mut peer = Peer::open(Planner::builder().tool(survey).build()).await;
    let question = peer.call("survey", json!({})).await;
    assert_eq!(
        question["params"]["requestedSchema"]["properties"]["size"]["description"],
        "Which size?\n- Big: More of it"
    );
    let form = peer.answer(&question, json!({"action": "accept", "content": {"size": "Big"}})).await;
    assert_eq!(form["params"]["message"], "shop asks:\nHow much?");
    let content = r#"{"z":100000000000000000000000001,"a":1}"#;
    peer.write(format!(
        r#"{{"jsonrpc":"2.0","id":{},"result":{{"action":"accept","content":{content}}}}}"#,
        form["id"]
    ))
    .await;
    assert_eq!(text(&peer.next().await), format!(r#"["Big"] Some(Filled({content}))"#));
}
