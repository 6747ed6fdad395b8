use std::time::Duration;

use toolyard_providers::WireApi;
use toolyard_testkit::Pause;
use toolyard_testkit::loopback::Response;

use crate::wire::*;
use crate::*;

async fn read(
    api: WireApi,
    reply: Reply,
    limit: impl Fn(Provider) -> Provider,
) -> (Vec<ModelEvent>, Option<ModelError>) {
    ask(&client(limit(Server::start([reply]).await.provider().wire_api(api))), &hello()).await
}

#[tokio::test]
async fn arguments_are_kept_only_until_they_are_past_their_limit() {
    for api in [WireApi::Chat, WireApi::Messages] {
        let mut events = vec![open_call(api, 0), arguments(api, 0, r#"{"a":""#)];
        events.extend(vec![arguments(api, 0, "ééé"); 50]);
        events.extend([arguments(api, 0, r#""}"#), open_call(api, 1), arguments(api, 1, "{}"), end(api)]);
        let (events, _) = read(api, Reply::events(events), |p| p.max_argument_bytes(12)).await;
        let calls = [("c0", r#"{"a":"éééé"#), ("c1", "{}")];
        assert_eq!(items(&events), calls.map(|(id, json)| ResponseItem::function_call(id, "f", json)));
    }
}

#[tokio::test]
async fn a_response_fails_at_its_limit_whatever_it_is_made_of() {
    let piece = "x".repeat(100);
    for api in APIS {
        let after_a_call =
            |event| [open_call(api, 0)].into_iter().chain(vec![event; 110]).collect::<Vec<_>>();
        let endless = [text(api, &piece), thought(api, &piece), arguments(api, 0, &piece)].map(after_a_call);
        let calls = (0..65).map(|number| open_call(api, number)).collect();
        let limits = endless.into_iter().map(|events| (events, 10_000)).chain([(calls, 100_000)]);
        for (events, limit) in limits {
            let reply = Reply::events(events).unfinished();
            let error =
                read(api, reply, |p| p.max_response_bytes(limit).max_argument_bytes(9)).await.1.unwrap();
            assert!(!error.is_transient() && error.to_string().contains("max_response_bytes"), "{error}");
        }
        let document = Reply::chunks([format!("{{\"a\":\"{}", piece.repeat(101))]).unfinished();
        let error = read(api, document, |p| p.max_response_bytes(10_000)).await.1.unwrap();
        assert!(error.to_string().contains("limit of 10000 bytes that max_response_bytes"), "{error}");
    }
}

#[tokio::test]
async fn neither_framing_nor_an_item_that_repeats_its_deltas_counts() {
    for api in APIS {
        let mut events = vec![text(api, "0123456789"); 200];
        events.extend(
            (api == WireApi::Responses).then(|| done(ResponseItem::assistant("0123456789".repeat(200)))),
        );
        events.push(end(api));
        assert_eq!(read(api, Reply::events(events), |p| p.max_response_bytes(3000)).await.1, None, "{api:?}");
    }
}

#[test]
fn an_event_with_too_many_values_is_not_parsed() {
    let body = format!("data: {{\"choices\":[],\"a\":[{}0]}}\n\n", "0,".repeat(2_000_000));
    let error = toolyard_providers::assemble(WireApi::Chat, [body.as_bytes()]).1;
    assert_eq!(error, Some(ModelErrorKind::InvalidResponse));
}

/// Sends one piece for each `gap` of paused time, and then the end. Gives the error, if there is one.
async fn paced(
    api: WireApi,
    pieces: Vec<String>,
    gap: Duration,
    timeout: Option<Duration>,
) -> Option<String> {
    let pauses: Vec<_> = pieces.iter().map(|_| Pause::new()).collect();
    let paced = pieces.into_iter().zip(&pauses);
    let response =
        paced.fold(Response::event_stream(), |response, (piece, pause)| response.pause(pause).chunk(piece));
    let server = Server::start([Reply(response.chunk(sse([end(api)])))]).await;
    let provider = timeout.into_iter().fold(server.provider().wire_api(api), Provider::stream_idle_timeout);
    let stream = client(provider).stream(&hello()).await.unwrap();
    tokio::time::pause();
    let reading = tokio::spawn(stream.collect::<Vec<_>>());
    // Never idle, so the paused clock moves only when it is told to.
    let settle = async || {
        for _ in 0..500 {
            tokio::task::yield_now().await;
        }
    };
    for pause in pauses {
        settle().await;
        tokio::time::advance(gap).await;
        settle().await;
        pause.release();
    }
    tokio::time::resume();
    reading.await.unwrap().into_iter().find_map(Result::err).map(|error| error.to_string())
}

#[tokio::test]
async fn only_content_restarts_the_idle_time_out() {
    let (gap, timeout) = (Duration::from_secs(20), Some(Duration::from_secs(70)));
    for api in APIS {
        for sign in [": alive\n\n", "event: ping\ndata: {\"type\":\"ping\"}\n\n", &sse([text(api, "")])] {
            let error = paced(api, vec![sign.to_owned(); 6], gap, timeout).await.unwrap();
            assert!(
                error.contains("no content came for 70s") && error.contains("stream_idle_timeout_ms"),
                "{error}"
            );
        }
        let content = [": alive\n\n".to_owned(), sse([text(api, "x")])];
        assert_eq!(paced(api, content.iter().cycle().take(8).cloned().collect(), gap, timeout).await, None);
        let one_event = sse([text(api, "x")])
            .as_bytes()
            .chunks(8)
            .map(|bytes| String::from_utf8_lossy(bytes).into())
            .collect();
        assert_eq!(paced(api, one_event, gap, timeout).await, None);
    }
}

#[tokio::test]
async fn by_default_pings_carry_a_response_through_an_hour_of_thinking() {
    let pings = |count, minutes: u64| {
        paced(WireApi::Messages, vec![": alive\n\n".into(); count], Duration::from_secs(60 * minutes), None)
    };
    assert_eq!(pings(14, 4).await, None);
    assert!(pings(16, 4).await.unwrap().contains("3600s"));
    assert!(pings(1, 6).await.unwrap().contains("300s"));
}
