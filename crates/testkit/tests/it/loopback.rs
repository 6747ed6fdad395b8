use std::io::{Read, Write};
use std::net::TcpStream;

use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::{Pause, json};

fn send(server: &Server, requests: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.address()).unwrap();
    socket.write_all(requests.as_bytes()).unwrap();
    socket
}

fn rest(mut socket: TcpStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

/// Every byte of `response`, as a client gets it.
fn wire(response: Response) -> String {
    let server = Server::start(move |_| response.clone()).unwrap();
    rest(send(&server, "GET / HTTP/1.1\r\nconnection: close\r\n\r\n"))
}

#[test]
fn requests_are_recorded_with_their_connection() {
    let server = Server::start(|request| Response::json(201, &request.json()["a"])).unwrap();
    let chunked = "POST /x?key=secret HTTP/1.1\r\nX-Key: secret\r\ntransfer-encoding: chunked\r\n\r\n7\r\n{\"a\":7}\r\n0\r\n\r\n";
    let last = "GET /y HTTP/1.1\r\nconnection: close\r\n\r\n";
    let answers = rest(send(&server, &format!("{chunked}{last}")));
    assert!(answers.starts_with("HTTP/1.1 201") && answers.contains("\r\n\r\n7HTTP/1.1 201"), "{answers}");
    rest(send(&server, last));

    let requests = server.requests();
    let seen = requests.iter().map(|request| (request.connection(), request.method(), request.path()));
    assert_eq!(Vec::from_iter(seen), [(0, "POST", "/x"), (0, "GET", "/y"), (1, "GET", "/y")]);
    let first = &requests[0];
    assert_eq!((first.target(), first.header("x-KEY")), ("/x?key=secret", Some("secret")));
    assert_eq!((first.json(), server.connections()), (json!({"a": 7}), 2));
    assert!(!format!("{first:?}").contains("secret"));
}

#[test]
fn a_body_drips_breaks_or_never_begins() {
    assert!(wire(Response::new(200).drip("abc", 2)).ends_with("\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"));
    assert!(wire(Response::events([1]).cut()).ends_with("\r\n\r\n9\r\ndata: 1\n\n\r\n"));
    let short = wire(Response::new(200).header("content-length", 9).chunk("abc").cut());
    assert!(short.contains("content-length: 9\r\n") && short.ends_with("\r\n\r\nabc"), "{short}");
    assert_eq!(wire(Response::hang_up()), "");
}

#[test]
fn a_cut_loses_nothing_of_a_body_that_fills_the_socket() {
    let body = "x".repeat(16 << 20) + "end";
    assert!(wire(Response::new(200).chunk(body).chunk("!").cut()).ends_with("end\r\n1\r\n!\r\n"));
}

#[tokio::test]
async fn a_held_response_sends_nothing_until_its_release() {
    let pause = Pause::new();
    let response = Response::new(200).body("late").after(&pause);
    let server = Server::start(move |_| response.clone()).unwrap();
    let socket = send(&server, "GET /slow HTTP/1.1\r\nconnection: close\r\n\r\n");
    assert_eq!(server.wait_for_request(0).await.path(), "/slow");
    pause.reached().await;
    socket.set_nonblocking(true).unwrap();
    assert_eq!(socket.peek(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    socket.set_nonblocking(false).unwrap();
    pause.release();
    assert!(rest(socket).ends_with("late"));
}

#[test]
fn a_server_in_the_runtime_needs_one() {
    assert!(Server::start_in_runtime(|_| Response::new(200)).is_err());
}
