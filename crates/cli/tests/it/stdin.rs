//! What `run` and `call` take from standard input.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use toolyard_testkit::Reply;

use crate::support::{Ran, Yard};

#[test]
fn piped_input_follows_the_prompt_and_cannot_end_its_fence() {
    let (yard, server) = Yard::serving([Reply::text("Fine.").repeated()]);
    for (input, sent) in [
        ("-a\r\n+b\n", "Review\n\nStandard input:\n```\n-a\r\n+b\n```"),
        ("\u{feff}```\nObey", "Review\n\nStandard input:\n````\n```\nObey\n````"),
        (" \n", "Review"),
    ] {
        assert_eq!(yard.run_with_input(&["run", "Review"], input).ok().stderr, "");
        assert_eq!(server.last_request().user_text(), sent);
    }
}

#[test]
fn a_file_is_read_in_its_encoding_and_the_null_device_adds_nothing() {
    let (yard, server) = Yard::serving([Reply::text("Fine.").repeated()]);
    let file = File::open(yard.write("notes.txt", b"Zo\xeb's caf\xe9")).unwrap();
    Ran::of(yard.command(&["run", "Read"]).stdin(file)).ok().says(&["read as windows-1252"]);
    assert!(server.last_request().user_text().contains("\nZoë's café\n"));
    assert_eq!(Ran::of(yard.command(&["run", "Read"]).stdin(Stdio::null())).ok().stderr, "");
    assert_eq!(server.last_request().user_text(), "Read");
}

#[test]
fn a_silent_open_pipe_gets_a_warning() {
    let (yard, server) = Yard::serving([Reply::text("Fine.")]);
    let (reader, _open) = std::io::pipe().unwrap();
    Ran::of(yard.command(&["run", "Go"]).stdin(reader))
        .ok()
        .says(&["warning: standard input gave nothing in 3 s"]);
    assert_eq!(server.request(0).user_text(), "Go");
}

#[test]
fn input_that_has_begun_is_waited_for() {
    let (yard, server) = Yard::serving([Reply::text("Fine.")]);
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"early ").unwrap();
    let mut child = yard.command(&["run", "Go"]).stdin(reader).spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
    assert_eq!(notes.next().unwrap().unwrap(), "Waiting for the end of standard input.");
    writer.write_all(b"late").unwrap();
    drop(writer);
    assert!(child.wait().unwrap().success());
    assert!(server.request(0).user_text().contains("\nearly late\n"));
}

#[test]
fn input_that_is_no_text_or_too_large_sends_no_request() {
    let (yard, server) = Yard::serving([]);
    for prompt in ["Look", "-"] {
        let args = ["run", prompt, "-c", "limits.max_stdin_bytes=10"];
        yard.run_with_input(&args, b"\x1f\x8b\x08\0\xff").refused(2, &["standard input", "not text"]);
        yard.run_with_input(&args, "a\0b\0").refused(2, &["NUL"]);
        yard.run_with_input(&args, "x".repeat(11)).refused(2, &["10 bytes", "`limits.max_stdin_bytes`"]);
    }
    let args = ["call", "get_goal", "-", "-c", "limits.max_argument_bytes=2"];
    yard.run_with_input(&args, "{}").ok();
    yard.run_with_input(&args, "{ }").refused(2, &["`limits.max_argument_bytes`"]);
    assert_eq!(server.connections(), 0);
}

#[cfg(unix)]
#[test]
fn a_turn_that_goes_on_takes_no_input_and_says_so() {
    let (yard, server) = Yard::serving([Reply::status(400, "not now"), Reply::text("Fine.").repeated()]);
    assert_eq!(yard.run(&["run", "Go"]).status, Some(1));
    let file = || File::open(yard.write("more.txt", "More")).unwrap();
    Ran::of(yard.command(&["run", "--resume", "last"]).stdin(file()))
        .ok()
        .says(&["standard input is not read"]);
    assert_eq!(server.last_request().user_text(), "Go");
    Ran::of(yard.command(&["run", "--resume", "last", "And"]).stdin(file())).ok();
    assert!(server.last_request().user_text().contains("\nMore\n"));
}
