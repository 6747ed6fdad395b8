//! SIGKILL in the middle of a turn, then `--resume` on another API.

mod turn;

use std::fs::{File, OpenOptions};
use std::process::Command;

use toolyard::ModelEvent;
use toolyard_testkit::{Pause, Reply, Request};

use self::turn::{Api, Case, call, first_step, held_call, model, result_of};

/// A named pipe that stays empty. A held command waits on it, and ends when this is dropped.
fn gate(case: &Case) -> File {
    let path = case.yard.work().join("gate");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    OpenOptions::new().read(true).write(true).open(path).unwrap()
}

/// Chat Completions has them in one message, and only Responses has the situation in one of its own.
fn assert_has_only_the_prompts(request: &Request) {
    let lines = request.outline().into_iter().filter(|line| !line.starts_with("developer: <situation>"));
    let said = lines.collect::<Vec<_>>().join("|");
    assert_eq!(said.replace("\n\n", "|user: "), "user: Prompt 1|user: Prompt 2");
}

#[tokio::test]
async fn before_the_response() {
    for api in Api::ALL {
        let mut case = Case::new();
        let run = case.start(api, [Reply::hang()]);
        run.server.wait_for_request(0).await;
        case.kill(run);
        assert_has_only_the_prompts(&case.finish(api.next()));
    }
}

#[test]
fn in_the_middle_of_a_message() {
    for api in Api::ALL {
        let mut case = Case::new();
        let mut run =
            case.start(api, [Reply::event(ModelEvent::TextDelta("Half".into())).and(Reply::hang())]);
        assert!(run.read_until(|event| event["type"] == "text_delta"));
        case.kill(run);
        assert_has_only_the_prompts(&case.finish(api.next()));
    }
}

#[tokio::test]
async fn after_a_call_is_sent_and_before_the_response_ends() {
    for api in Api::ALL {
        let (mut case, pause) = (Case::new(), Pause::new());
        let mut run = case.start(api, [first_step([call("a")]).and(Reply::pause(&pause))]);
        pause.reached().await;
        // Chat Completions does not mark the end of a call, and Messages may still refuse it.
        assert!(api != Api::Responses || run.read_until(|event| event["type"] == "call_started"));
        case.kill(run);
        case.finish(api.next());
    }
}

#[test]
fn while_a_command_runs() {
    for api in Api::ALL {
        let mut case = Case::new();
        let _gate = gate(&case);
        let run = case.start(api, [first_step([held_call("a")])]);
        case.wait_until(|case| case.runs_of("a") == 1);
        case.kill(run);
        let output = case.finish(api.next()).output("a");
        assert!(turn::is_interrupted(&output), "{output}");
    }
}

#[test]
fn between_the_ends_of_parallel_calls() {
    for (api, held, quick) in Api::ALL.into_iter().flat_map(|api| [(api, "a", "b"), (api, "b", "a")]) {
        let mut case = Case::new();
        let _gate = gate(&case);
        let calls = ["a", "b"].map(|id| if id == held { held_call(id) } else { call(id) });
        let run = case.start(api, [first_step(calls)]);
        case.wait_until(|case| case.runs_of(held) == 1 && case.log().contains(&result_of(quick)));
        case.kill(run);
        let request = case.finish(api.next().next());
        assert!(turn::is_interrupted(&request.output(held)), "{:?}", request.outputs());
        assert!(request.output(quick).contains(&result_of(quick)), "{:?}", request.outputs());
    }
}

#[tokio::test]
async fn after_the_outputs() {
    for api in Api::ALL {
        let mut case = Case::new();
        // The wait before the retry keeps it between two requests.
        let busy = Reply::status(503, "busy").retry_after(std::time::Duration::from_secs(30));
        let run = case.start(api, [model(), busy]);
        run.server.wait_for_request(1).await;
        case.kill(run);
        let request = case.finish(api.next().next());
        assert!(["a", "b"].iter().all(|id| request.output(id).contains(&result_of(id))));
    }
}

#[test]
fn during_the_next_request() {
    for api in Api::ALL {
        let mut case = Case::new();
        let half = Reply::event(ModelEvent::TextDelta("Half".into())).and(Reply::hang());
        let mut run = case.start(api, [model(), model(), half]);
        assert!(run.read_until(|event| event["text"] == "Half"));
        case.kill(run);
        let request = case.finish(api.next());
        assert!(["a", "b", "c"].iter().all(|id| request.output(id).contains(&result_of(id))));
    }
}

/// The seed fixes after which event, and how long after it, each kill comes. The resumed run is killed too.
#[test]
fn at_arbitrary_moments() {
    let mut random = fastrand::Rng::with_seed(6);
    let rounds = std::env::var("TOOLYARD_KILL_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    for mut api in Api::ALL.into_iter().cycle().take(rounds) {
        let mut case = Case::new();
        for most_events in [14, 8] {
            let mut run = case.start(api, [model().repeated()]);
            for _ in 0..random.usize(0..most_events) {
                run.read_until(|_| true);
            }
            std::thread::sleep(std::time::Duration::from_micros(random.u64(0..3000)));
            case.kill(run);
            api = api.next();
        }
        case.finish(api);
    }
}
