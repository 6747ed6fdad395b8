use std::sync::{Arc, Mutex};

use toolyard_extension_api::{CallOutcome, OutputStore, ToolError, ToolInvocation, async_trait};

use crate::fake::pass;
use crate::*;

#[tokio::test(start_paused = true)]
async fn the_formats_are_exact() {
    let (_, probe) = rig();
    let report = exec(&probe, "sleep 250;say hello;exit 3").await;
    let id = field(&report, "chunk_id").as_str().unwrap().to_owned();
    assert!(id.len() == 6 && id.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let rest =
        "Wall time: 0.2500 seconds\nProcess exited with code 3\nOriginal token count: 2\nOutput:\nhello";
    assert_eq!(report.text(), format!("Chunk ID: {id}\n{rest}"));
    let value = json!({"chunk_id": id, "wall_time_seconds": 0.25, "exit_code": 3, "original_token_count": 2,
        "output": "hello"});
    assert_eq!((report.value, report.outcome), (Some(value), CallOutcome::Completed));
    let report = probe.call("shell_command", json!({"command": "sleep 300;say hello;exit 3"})).await;
    assert_eq!(report.text(), "Exit code: 3\nWall time: 0.3 seconds\nOutput:\nhello");
}

#[tokio::test(start_paused = true)]
async fn a_long_output_is_cut_once_and_a_script_gets_all_of_it() {
    let (_, probe) = rig();
    let report = probe.call("exec_command", json!({"cmd": "lines 100", "max_output_tokens": 4})).await;
    assert_eq!(
        body(&report),
        "Warning: truncated output (original token count: 200)\nTotal output lines: 100\n\n\
         0000000\n…196 tokens truncated…0000099\n"
    );
    let raised = probe.call("exec_command", json!({"cmd": "lines 6000", "max_output_tokens": 1e9})).await;
    let plain = probe.call("shell_command", json!({"command": "lines 6000"})).await;
    assert!(plain.text().contains("seconds\nTotal output lines: 6000\nOutput:\n0000000\n"));
    for report in [raised, plain] {
        assert!(report.text().contains("…2000 tokens truncated…") && report.text().ends_with("0005999\n"));
        assert_eq!(field(&report, "output").as_str().unwrap().len(), 48_000);
    }
    let stopped =
        cancelled(&probe, "exec_command", json!({"cmd": "lines 6000;hang"}), pass(100)).await.text();
    assert!(stopped.contains("original token count: 12000") && stopped.ends_with("0005999\n"));
    assert_eq!(stopped.matches("truncated…").count(), 1);
}

#[tokio::test]
async fn output_past_the_buffer_is_counted_and_breaks_no_character() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..60 {
        let (capacity, count) = (random.usize(..60), random.usize(30..90));
        let text: String = (0..count).map(|_| ['a', '\n', 'é', '€', '🦀'][random.usize(..5)]).collect();
        let hex = |chunk: &[u8]| chunk.iter().fold("hex".to_owned(), |all, byte| format!("{all} {byte:x}"));
        let steps: Vec<_> = text.as_bytes().chunks(random.usize(1..80)).map(hex).collect();
        let probe = Probe::new(agent_with(&Fake::new("box"), Shell::new().max_buffer_bytes(capacity)));
        let report = exec(&probe, &steps.join(";")).await;
        assert_eq!(field(&report, "original_token_count"), text.len().div_ceil(4));
        let shown = field(&report, "output").as_str().unwrap();
        let Some((head, rest)) = shown.split_once('…') else {
            assert!(shown == text && text.len() <= capacity + 9);
            continue;
        };
        let (gone, tail) = rest.split_once(" tokens truncated…").unwrap();
        assert!(text.starts_with(head) && text.ends_with(tail) && head.len() + tail.len() <= capacity);
        assert_eq!(gone, (text.len() - head.len() - tail.len()).div_ceil(4).to_string());
        assert!(report.text().contains(&format!("Total output lines: {}\n", text.lines().count())));
    }
}

#[tokio::test(start_paused = true)]
async fn bytes_that_are_not_text_are_replaced_and_a_split_character_waits() {
    let (_, probe) = rig();
    let first = exec(&probe, "hex 61 ff 0 e2 82;sleep 11000;hex ac f0 9f").await;
    assert_eq!(body(&first), "a\u{fffd}\0");
    let rest = probe.call("write_stdin", json!({"session_id": field(&first, "session_id")})).await;
    assert_eq!(body(&rest), "€\u{fffd}");
    let binary = json!({"cmd": format!("hex{}", " ff".repeat(44)), "max_output_tokens": 3});
    assert!(body(&probe.call("exec_command", binary).await).ends_with("\n��…10 tokens truncated…��"));
}

#[tokio::test]
async fn what_the_sandbox_stopped_follows_the_output() {
    let (_, probe) = rig();
    let denied = exec(&probe, "say x: Permission denied\n;exit 77").await;
    assert_eq!(body(&denied), "x: Permission denied\n[It ran confined.]");
    assert_eq!(field(&denied, "note"), "It ran confined.");
    assert_eq!(body(&exec(&probe, "say 1 test failed;exit 1").await), "1 test failed");
}

#[derive(Default)]
struct Store(Mutex<Vec<usize>>);

#[async_trait]
impl OutputStore for Store {
    async fn keep(&self, _: &ToolInvocation, text: String) -> Result<String, ToolError> {
        self.0.lock().unwrap().push(text.len());
        Ok("It is in out.txt.".into())
    }
}

#[tokio::test]
async fn the_host_can_keep_the_whole_of_a_cut_output() {
    let store = Arc::<Store>::default();
    let probe = Probe::new(agent(&Fake::new("box")).capability::<dyn OutputStore>(store.clone()));
    exec(&probe, "lines 10").await;
    let report = probe.call("exec_command", json!({"cmd": "lines 100", "max_output_tokens": 4})).await;
    assert!(report.text().ends_with("0000099\n[It is in out.txt.]"));
    assert_eq!(*store.0.lock().unwrap(), [800]);
}

#[tokio::test(start_paused = true)]
async fn a_secret_of_the_environment_survives_neither_a_cut_nor_a_poll() {
    let fake = Fake::new("box");
    let probe = Probe::new(agent_with(&fake, Shell::new().max_buffer_bytes(40)));
    let cut = exec(&probe, "say ghp_ABCDEFGH;say IJKLMNOPQRST;lines 100;say ghp_ABCDEFGHIJKLMNOPQRST").await;
    let shown = field(&cut, "output").as_str().unwrap();
    assert!(
        shown.starts_with("[masked secret]00000…") && shown.ends_with("0099\n[masked secret]"),
        "{shown}"
    );

    let first = exec(&probe, "say a ghp_ABCDEFGH;sleep 12000;say IJKLMNOPQRST b ghp_A").await;
    let rest = json!({"session_id": field(&first, "session_id"), "yield_time_ms": 20_000});
    assert_eq!(
        [body(&first), body(&probe.call("write_stdin", rest).await)],
        ["a ", "[masked secret] b ghp_A"]
    );
}

#[tokio::test]
async fn a_command_cannot_write_the_mask_back() {
    let (_, probe) = rig();
    assert!(exec(&probe, "say KEY=[masked secret]").await.text().contains("nothing was run"));
}
