//! Output that draws over itself.

use crate::*;

/// A script that prints `text` in chunks of `size` bytes.
fn printing(text: &str, size: usize) -> String {
    let hex = |chunk: &[u8]| chunk.iter().fold("hex".to_owned(), |all, byte| format!("{all} {byte:x}"));
    text.as_bytes().chunks(size).map(hex).collect::<Vec<_>>().join(";")
}

#[tokio::test]
async fn the_last_state_stays_wherever_the_chunks_end() {
    let (_, probe) = rig();
    for (printed, shown, dropped) in [
        ("a\n\r1%\r50%\r100%\nb", "a\n100%\nb", 2),
        ("a long one\rshort\r", "short", 1),
        ("a\r\nb\r\r\n\r\n", "a\r\nb\r\n\r\n", 0),
        ("working\r       \rdone\n", "done\n", 1),
        ("working\r\x1b[K", "", 1),
        ("é1\x1b[2K\x1b[1Gé2\x1b[2K\x1b[Gé3\x1b[K\n", "é3\n", 2),
        ("1\x1b[1000D2\r\x1b[0m\n", "2\x1b[0m\r\n", 1),
        ("wait ◐\x08◓\x08 \x08ok", "wait ok", 2),
        ("top\na 1\nb 1\n\x1b[2Aa 2\nb 2\nend", "top\na 2\nb 2\nend", 2),
        ("a 1\r\nb 1\r\n\x1b[2A\x1b[2K\ra 2\x1b[2Bend", "a 2\nb 1\nend", 1),
        ("a\nb\n\x1b[2F\x1b[Jc\n", "c\n", 2),
        ("\x1b[?2004l\r\x1b[31mred\x1b[0m \x1b(B\x1b[", "red\x1b[0m \x1b(B\x1b[", 0),
    ] {
        for size in 1..=printed.len() {
            let report = exec(&probe, &printing(printed, size)).await;
            assert_eq!(field(&report, "output"), shown, "{printed:?} in chunks of {size}");
            let count = field(&report, "note").as_str().map_or("0", |note| note.split(' ').nth(1).unwrap());
            assert_eq!(count, dropped.to_string(), "{printed:?}");
        }
    }
}

#[tokio::test]
async fn stale_frames_take_no_room_and_the_model_is_told() {
    let probe = Probe::new(agent_with(&Fake::new("box"), Shell::new().max_buffer_bytes(100)));
    let frames: String = (1..=5000).map(|n| format!("\rfetching {n}/5000")).collect();
    let report = probe.call("shell_command", json!({"command": format!("say first\n{frames}\nlast")})).await;
    assert_eq!(
        body(&report),
        "first\nfetching 5000/5000\nlast\n[Dropped 4999 earlier states of redrawn lines. If this is text with CR line \
         ends, pipe it through `tr '\\r' '\\n'` to see all of it.]"
    );
}

#[tokio::test(start_paused = true)]
async fn each_poll_gets_the_latest_state_and_half_a_line_end_waits() {
    let (_, probe) = rig();
    let first = exec(&probe, "say 1\r2\r;sleep 11000;say \n3\r4\x1b[;sleep 5000;say 2K5").await;
    let poll = async || probe.call("write_stdin", json!({"session_id": field(&first, "session_id")})).await;
    let outputs = [&first, &poll().await, &poll().await].map(|report| field(report, "output").clone());
    assert_eq!(outputs, ["2", "\r\n4", "5"]);
}

#[tokio::test]
async fn a_line_too_long_to_hold_is_kept_whole() {
    let (_, probe) = rig();
    let long = "é".repeat(50_000);
    let report = exec(&probe, &format!("say {long}\rb\rc\n\x1b[9A")).await;
    assert!(*field(&report, "output") == format!("{long}\rc\n"));
}

#[tokio::test]
async fn a_secret_that_a_redraw_puts_together_is_masked() {
    let probe = Probe::new(agent_with(&Fake::new("box"), Shell::new().max_buffer_bytes(20)));
    let report = exec(&probe, "say ghp_ABCDEFGH\x1b[KIJKLMNOPQRST;lines 9").await;
    assert!(body(&report).contains("[masked") && !body(&report).contains("ghp_"), "{}", report.text());
}
