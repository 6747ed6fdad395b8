//! A question that is open when its client leaves.

use serde_json::json;
use toolyard_testkit::Reply;

use super::approvals::{COMMAND, status, touch};
use super::client::Client;
use crate::support::Yard;

#[test]
fn an_approval_is_asked_again_on_resume_however_the_client_left() {
    let ways: [fn(Client); 2] = [|client| assert_eq!(client.close().status, Some(0)), drop];
    // A close that races with the question must not pass for its answer.
    for leave in ways.into_iter().chain([ways[0]; 8]) {
        let (yard, model) = Yard::serving([touch("one"), Reply::text("Done.")]);
        let mut client = Client::start(&yard, &[]);
        let thread = client.thread(json!({}));
        let turn = client.turn(&thread, "Go");
        let first = client.until(COMMAND)["params"].take();
        leave(client);

        let mut client = Client::start(&yard, &[]);
        let resumed = client.call("thread/resume", json!({"threadId": thread}))["thread"].take();
        assert_eq!([&resumed["status"]["type"], &resumed["turns"][0]["status"]], ["active", "inProgress"]);
        let again = client.until(COMMAND);
        assert_eq!(
            [&again["params"]["itemId"], &again["params"]["turnId"]],
            [&first["itemId"], &json!(turn)]
        );
        assert!(!yard.work().join("one").exists());
        client.answer(&again, json!({"decision": "accept"}));
        assert_eq!(status(&mut client), "completed");
        assert!(yard.work().join("one").exists());
        assert_eq!(model.requests().len(), 2);
    }
}

#[test]
fn so_is_a_question_of_the_models() {
    let options = json!([{"label": "Red", "description": "Warm."}]);
    let questions = json!([{"id": "wall", "header": "Colour", "question": "Which?", "options": options}]);
    let ask = Reply::call("request_user_input", json!({"questions": questions})).id("q");
    let (yard, model) = Yard::serving([ask, Reply::text("Done.")]);
    yard.configure("collaboration_mode = 'plan'\n");
    let mut client = Client::start(&yard, &[]);
    let thread = client.thread(json!({}));
    client.turn(&thread, "Go");
    client.until("item/tool/requestUserInput");
    client.close();

    let mut client = Client::start(&yard, &[]);
    client.call("thread/resume", json!({"threadId": thread, "excludeTurns": true}));
    let (again, answers) =
        (client.until("item/tool/requestUserInput"), json!({"answers": {"wall": {"answers": ["Red"]}}}));
    client.answer(&again, answers.clone());
    assert_eq!(status(&mut client), "completed");
    assert_eq!(model.last_request().output_json("q"), answers);
}

#[test]
fn a_turn_with_no_question_is_interrupted_and_stays_so() {
    let (yard, model) = Yard::serving([Reply::text("Wait").and(Reply::hang())]);
    let mut client = Client::start(&yard, &[]);
    let thread = client.thread(json!({}));
    client.turn(&thread, "Go");
    client.until("item/agentMessage/delta");
    client.close();

    let mut client = Client::start(&yard, &[]);
    let resumed = client.call("thread/resume", json!({"threadId": thread}))["thread"].take();
    assert_eq!([&resumed["status"]["type"], &resumed["turns"][0]["status"]], ["idle", "interrupted"]);
    client.close();
    assert_eq!(model.requests().len(), 1);
}
