//! A conversation, through a pseudo-terminal.

use std::fs;

use serde_json::json;
use toolyard_testkit::mcp::{ScriptedMcp, tool};
use toolyard_testkit::{Pause, Reply};

use crate::pty::{QUESTION, Session, escalated};
use crate::support::{Ran, Yard};

const YOU: &str = "you> ";
const PLAIN: &str = r#"TERM=xterm NO_COLOR=1 exec "$0""#;

fn patch(body: &str) -> Reply {
    let command = format!("apply_patch <<'END'\n*** Begin Patch\n{body}*** End Patch\nEND");
    Reply::call("exec_command", json!({"cmd": command}))
}

/// Waits for the prompt, types a line, and gives what was shown since the last one.
fn enter(session: &mut Session, line: &str) -> String {
    let shown = session.answer(YOU, &format!("{line}\r"));
    // The editor draws the prompt again as keys arrive, until it leaves its modes.
    session.until("\x1b[?2004l");
    shown
}

fn leave(mut session: Session) -> String {
    let shown = session.answer(YOU, "\x04");
    assert_eq!(session.status(), Some(0));
    shown
}

#[track_caller]
fn assert_shows(shown: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| shown.contains(part)), "{parts:?} are not all in:\n{shown}");
}

#[test]
fn turns_share_a_thread_and_each_ends_with_its_tokens_and_cost() {
    let first = Reply::reasoning("They greet me.").and(Reply::text("Hello.")).usage(1000, 20);
    let (yard, server) = Yard::serving([first, Reply::text("Again.").usage(1100, 30)]);
    yard.configure("model_info.prices = { input = 1.0, output = 10.0 }\n");
    let mut session = Session::start(&yard, PLAIN);
    assert_shows(&enter(&mut session, "Hi"), &["with tiny at local", "/help"]);
    assert_shows(
        &enter(&mut session, "More"),
        &["They greet me.", "Hello.\n", "1000 tokens in, 20 out, $0.0012"],
    );
    assert_shows(&leave(session), &["Again.\n", "1100 tokens in, 30 out"]);
    assert_eq!(server.request(1).user_text(), "More");
    assert!(server.request(1).body_text().contains("Hello."));
    assert_eq!(yard.logs().len(), 1);
}

#[test]
fn an_approval_is_asked_in_place_and_the_editor_gets_the_keys_back() {
    let replies =
        [escalated("touch one"), Reply::text("Made."), escalated("touch two"), Reply::text("Not made.")];
    let (yard, _server) = Yard::serving(replies);
    let mut session = Session::start(&yard, PLAIN);
    enter(&mut session, "One");
    assert_shows(&session.answer(QUESTION, "y\n"), &["  | touch one\n"]);
    assert_shows(&enter(&mut session, "Two"), &["Made."]);
    session.answer(QUESTION, "n\n");
    assert_shows(&leave(session), &["Not made."]);
    assert_eq!(["one", "two"].map(|file| yard.work().join(file).exists()), [true, false]);
}

#[test]
fn ctrl_c_interrupts_a_turn_and_keeps_the_thread_and_its_servers() {
    let shop = ScriptedMcp::stdio(json!({"tools": [tool("stock", json!({"text": "Seven."}))]}));
    let stock = || Reply::call("mcp__shop.stock", json!({}));
    let slow = Reply::reasoning("Slowly now.\n").and(Reply::hang());
    let replies = [stock(), slow, escalated("touch one"), stock().id("again"), Reply::text("Still here.")];
    let (yard, server) = Yard::serving(replies);
    let (command, args) = (json!(shop.command()), json!(shop.args()));
    yard.configure(&format!(
        "mcp_servers.shop = {{ command = {command}, args = {args}, required = true }}\n"
    ));
    let mut session = Session::start(&yard, PLAIN);
    enter(&mut session, "First");
    session.answer("Slowly now.", "\x03");
    assert_shows(&enter(&mut session, "Second"), &["Interrupted. The thread is kept."]);
    session.answer(QUESTION, "\x03");
    // The question that was given up must not take this line.
    assert_shows(&enter(&mut session, "Third"), &["Interrupted."]);
    assert_shows(&leave(session), &["Still here."]);
    let last = server.request(4);
    assert_shows(last.body_text(), &["First", "Second", "Third"]);
    assert!(last.output("again").contains("Seven.") && !yard.work().join("one").exists());
    assert_eq!(shop.pids().len(), 1);
}

#[test]
fn undo_takes_back_a_turn_after_a_restart_and_a_resume() {
    let change = patch("*** Update File: notes\n@@\n-old\n+new\n*** Add File: made\n+text\n");
    let (yard, server) = Yard::serving([change, Reply::text("Changed."), Reply::text("I see.")]);
    let notes = yard.write("notes", "old\n");
    let mut session = Session::start(&yard, r#"TERM=xterm exec "$0""#);
    enter(&mut session, "Change it");
    assert_shows(&leave(session), &["\x1b[31m-old", "\x1b[32m+new"]);
    assert_eq!(fs::read_to_string(&notes).unwrap(), "new\n");

    let mut session = Session::start(&yard, PLAIN);
    enter(&mut session, "/resume");
    assert_shows(&enter(&mut session, "/resume 1"), &["Change it"]);
    assert_shows(&enter(&mut session, "/undo"), &["Changed."]);
    assert_shows(&enter(&mut session, "Look"), &["notes", "made", "ommands"]);
    leave(session);
    assert_eq!(fs::read_to_string(&notes).unwrap(), "old\n");
    assert!(!yard.work().join("made").exists());
    assert_shows(server.request(2).body_text(), &["Change it", "Changed.", "Look"]);
}

#[test]
fn undo_leaves_what_the_user_has_changed_since() {
    let (yard, _server) =
        Yard::serving([patch("*** Update File: notes\n@@\n-old\n+new\n"), Reply::text("Changed.")]);
    let notes = yard.write("notes", "old\n");
    let mut session = Session::start(&yard, PLAIN);
    enter(&mut session, "Change it");
    session.until("tokens in");
    yard.write("notes", "mine\n");
    enter(&mut session, "/undo");
    assert_shows(&enter(&mut session, "/undo partly"), &["notes", "`/undo partly`"]);
    assert_shows(&leave(session), &["Left as it is: notes"]);
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine\n");
}

#[test]
fn a_paste_is_one_prompt_and_the_history_outlives_the_program_without_the_key() {
    let key = "sk-0123456789abcdefghij";
    let (yard, server) = Yard::serving([Reply::text("Read.").repeated()]);
    let line = format!("MY_API_KEY={key} {PLAIN} -c model_providers.local.env_key=MY_API_KEY");
    let mut session = Session::start(&yard, &line);
    enter(&mut session, &format!("My key is {key}"));
    enter(&mut session, "\x1b[200~/new\r\n\tsecond\rthird\x1b[201~");
    leave(session);
    let mut session = Session::start(&yard, PLAIN);
    enter(&mut session, "\x1b[A");
    leave(session);
    assert_eq!([1, 2].map(|index| server.request(index).user_text()), ["/new\n\tsecond\nthird"; 2]);
    let history = fs::read_to_string(yard.home().join("history")).unwrap();
    assert!(history.contains("My key is") && !history.contains(key), "{history}");
}

#[test]
fn neither_a_model_nor_a_tool_nor_no_color_lets_a_control_sequence_through() {
    let attack = "\x1b]0;title\x07\x1b[2J\u{9b}31m";
    let print = Reply::call("exec_command", json!({"cmd": "cat attack"}));
    let add = patch(&format!("*** Add File: made\n+{attack}\n"));
    let (yard, _server) =
        Yard::serving([Reply::reasoning(attack).and(print), add, Reply::text(attack).deltas(1)]);
    yard.write("attack", attack);
    let mut session = Session::start(&yard, PLAIN);
    enter(&mut session, "Go");
    let turn = session.until("tokens in");
    assert!(turn.chars().all(|c| !c.is_control() || "\n\t".contains(c)), "{turn:?}");
    assert!(turn.matches(r"\u{1b}]0;title").count() >= 4, "{turn}");
    leave(session);

    let mut session = Session::start(&yard, &format!("{PLAIN} chat --resume last"));
    let recalled = session.until("title");
    assert!(recalled.ends_with(r"\u{1b}]0;title"), "{recalled:?}");
    leave(session);
}

#[test]
fn commands_change_the_mode_the_model_and_the_thread() {
    let write = Reply::call("exec_command", json!({"cmd": "touch made"})).id("write");
    let (yard, server) = Yard::serving([write, Reply::text("A plan."), Reply::text("Fine.").repeated()]);
    let mut session = Session::start(&yard, PLAIN);
    enter(&mut session, "/help");
    assert_shows(&enter(&mut session, "/tools"), &["/undo", "/compact", "/resume"]);
    assert_shows(&enter(&mut session, "/nonsense"), &["exec_command"]);
    assert_shows(&enter(&mut session, "/plan"), &["there is no command /nonsense"]);
    for line in ["/new\r", "Plan it\r", "/plan\r"] {
        session.answer("plan> ", line);
        session.until("\x1b[?2004l");
    }
    for line in ["/model large", "/tmp is full", "/compact", "/new", "Fresh"] {
        enter(&mut session, line);
    }
    leave(session);
    assert!(!yard.work().join("made").exists(), "{}", server.request(1).output("write"));
    let requests = server.requests();
    let models: Vec<_> = requests.iter().map(|request| request.body()["model"].as_str().unwrap()).collect();
    assert_eq!(models, ["tiny", "tiny", "large", "large", "large"]);
    assert_eq!(requests[2].user_text(), "/tmp is full");
    assert!(!requests[4].body_text().contains("Plan it"));
}

#[test]
fn a_resumed_thread_has_the_model_that_was_chosen_in_it_unless_one_is_named() {
    let (yard, server) = Yard::serving([Reply::text("Fine.").repeated()]);
    let talk = |arguments: &str, lines: &[&str]| {
        let mut session = Session::start(&yard, &format!("{PLAIN} {arguments}"));
        let shown: String = lines.iter().map(|line| enter(&mut session, line)).collect();
        shown + &leave(session)
    };
    talk("", &["/model unused"]);
    assert_eq!(yard.logs().len(), 0);
    talk("", &["/model medium", "One"]);
    assert_shows(&talk("", &["/resume last", "Two", "/model large"]), &["The model is medium at local."]);
    talk("chat --resume last", &["Three", "/new", "/model small", "/resume last", "Four"]);
    talk("chat --resume last --model named", &["Five"]);
    let requests = server.requests();
    let models: Vec<_> = requests.iter().map(|request| request.body()["model"].as_str().unwrap()).collect();
    assert_eq!(models, ["medium", "medium", "large", "large", "named"]);
}

#[test]
fn an_answer_that_comes_in_pieces_is_waited_for() {
    let (yard, _server) = Yard::serving([escalated("touch one"), Reply::text("Made.")]);
    let mut session = Session::start(&yard, PLAIN);
    enter(&mut session, "One");
    // Ctrl-D hands over a line that has not ended.
    session.answer(QUESTION, "y\x04");
    session.answer("y", "\n");
    leave(session);
    assert!(yard.work().join("one").exists());
}

#[test]
fn a_paste_during_a_turn_waits_unsent_and_a_backslash_adds_a_line() {
    let pause = Pause::new();
    let slow = Reply::reasoning("Slowly now.\n").and(Reply::pause(&pause)).and(Reply::text("Done."));
    let (yard, server) = Yard::serving([slow, Reply::text("Read.")]);
    let mut session = Session::start(&yard, PLAIN);
    enter(&mut session, "Go");
    session.answer("Slowly now.", "first\r/new\rthird");
    session.until("third");
    pause.release();
    enter(&mut session, " \\\rfourth");
    leave(session);
    assert_eq!(server.request(1).user_text(), "first\n/new\nthird \nfourth");
}

#[test]
fn a_silent_model_is_said_to_be_waited_for() {
    let (yard, _server) = Yard::serving([Reply::hang()]);
    let mut session = Session::start(&yard, PLAIN);
    enter(&mut session, "Go");
    session.answer("Waiting for the model.", "\x03");
    assert_shows(&leave(session), &["Interrupted."]);
}

#[test]
fn a_failed_turn_can_be_tried_again_and_two_ctrl_c_leave() {
    let (yard, server) = Yard::serving([Reply::status(503, "Overloaded"), Reply::text("Back.")]);
    let mut session = Session::start(&yard, PLAIN);
    enter(&mut session, "Go");
    assert_shows(&enter(&mut session, "/retry"), &["Overloaded"]);
    assert_shows(&session.answer(YOU, "\x03"), &["Back."]);
    session.until("again");
    session.answer(YOU, "\x03");
    session.until("toolyard chat --resume ");
    assert_eq!(session.status(), Some(0));
    assert_eq!(server.request(1).body()["input"], server.request(0).body()["input"]);
}

#[test]
fn with_no_model_it_says_how_to_start_from_the_keys_that_are_there() {
    let yard = Yard::new();
    assert_eq!(
        yard.run(&[]).says(&["ANTHROPIC_API_KEY", "--provider ollama", "toolyard demo"]).status,
        Some(2)
    );
    let ran = Ran::of(yard.command(&[]).env("GEMINI_API_KEY", "a-key-of-some-length"));
    let ran = ran.says(&["toolyard --provider gemini --model ", "config.toml"]);
    assert!(!ran.stderr.contains("a-key-of") && !ran.stderr.contains("anthropic"), "{}", ran.stderr);
    assert!(ran.stderr.lines().count() <= 6, "{}", ran.stderr);
}

#[test]
fn completions_know_the_commands() {
    let yard = Yard::new();
    let script = yard.write("completions", yard.run(&["completions", "bash"]).ok().stdout);
    let line = r#"source "$0"; COMP_WORDS=(toolyard doc); COMP_CWORD=1; _toolyard toolyard doc toolyard; echo "${COMPREPLY[@]}""#;
    let completed = std::process::Command::new("bash").args(["-c", line]).arg(script).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&completed.stdout), "doctor\n");
    yard.run(&["completions", "dos"]).says(&["zsh", "fish"]);
}
