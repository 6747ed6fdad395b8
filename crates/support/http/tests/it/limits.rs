use futures::future::join_all;
use toolyard_http::BodyError;
use toolyard_testkit::Pause;

use crate::*;

#[tokio::test]
async fn a_body_is_read_up_to_its_limit_and_never_in_part() {
    let server = Server::start(|request| match request.path() {
        "/full" => Response::new(200).chunk("12").chunk("34"),
        "/endless" => Response::new(200).chunk("1234").chunk("5").hang(),
        "/stated" => Response::new(200).header("content-length", 5).chunk("1").hang(),
        _ => Response::new(200).chunk("12").cut(),
    })
    .unwrap();
    let origin = url(&server.url());
    let client = Client::builder(&origin).build().unwrap();
    let read = async |path| {
        read_body(&mut client.send(client.get(origin.join(path).unwrap())).await.unwrap(), 4).await
    };
    assert_eq!(read("full").await.unwrap(), b"1234");
    assert!(matches!(read("endless").await, Err(BodyError::TooLarge)));
    assert!(matches!(read("stated").await, Err(BodyError::TooLarge)));
    assert!(matches!(read("cut").await, Err(BodyError::Broken(_))));
}

#[tokio::test]
async fn a_burst_leaves_only_so_many_connections_open() {
    const BURST: usize = 80;
    let pauses = [Pause::new(), Pause::new()];
    let held = pauses.clone();
    let server =
        Server::start(move |request| Response::new(204).after(&held[usize::from(request.path() == "/1")]))
            .unwrap();
    let origin = url(&server.url());
    let client = Client::builder(&origin).build().unwrap();
    for (round, pause) in pauses.iter().enumerate() {
        let url = origin.join(&round.to_string()).unwrap();
        let requests = (0..BURST).map(|_| async { client.send(client.get(url.clone())).await.unwrap() });
        tokio::join!(join_all(requests), async {
            server.wait_for_request((round + 1) * BURST - 1).await;
            pause.release();
        });
    }
    let reused = server.requests()[BURST..].iter().filter(|request| request.connection() < BURST).count();
    assert!((1..=64).contains(&reused), "{reused}");
}
