//! What a script finds in its scope.

use toolyard_testkit::*;

use super::support::*;

#[tokio::test]
async fn text_and_console_add_parts_in_order() {
    let script = "text('é漢'); text({a: [1]}); text(undefined); text(null); text(2);
        console.log('a', 1, {b: true}); console.error('e'); console.warn('w'); 'dropped'";
    let expected = ["é漢", r#"{"a":[1]}"#, "undefined", "null", "2", r#"a 1 {"b":true}"#, "e", "w"];
    assert_eq!(printed(&Probe::new(agent()), script).await, expected);
}

#[tokio::test]
async fn half_a_character_does_not_lose_the_text() {
    assert_has(&printed(&Probe::new(agent()), "text('ab😀'.slice(0, 3))").await.concat(), "ab");
}

#[tokio::test]
async fn an_image_is_a_part_of_its_own_and_must_be_inline() {
    let (probe, url) = (
        Probe::new(agent()),
        "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7",
    );
    let script =
        format!("image('{url}', 'low'); text('between'); image({{image_url: '{url}', detail: 'high'}})");
    let parts = json!(probe.call("exec", json!(script)).await.entry.item)["output"].take();
    assert_eq!(parts[1], json!({"type": "input_image", "image_url": url, "detail": "low"}));
    assert_eq!(parts[2]["text"], "between");
    assert_eq!(parts[3], json!({"type": "input_image", "image_url": url, "detail": "high"}));
    assert_has(&printed(&probe, "image('data:image/png;base64,AAAA')").await.concat(), "it is not a PNG");
    assert_has(&thrown(&probe, "image('https://example.invalid/a.png')").await, "data:");
}

#[tokio::test]
async fn stored_values_outlive_a_failure_and_stay_in_their_thread() {
    let agent = agent().build().unwrap();
    let [probe, other] = [(); 2].map(|()| Probe::of_thread(agent.thread_options()));
    lines(&run(&probe, "globalThis.leak = 1; store('k', {a: [1]}); throw new Error('late')").await, "failed");
    assert_eq!(
        value(&probe, "[load('k'), typeof load('other'), typeof leak]").await,
        json!([{"a": [1]}, "undefined", "undefined"])
    );
    assert_eq!(value(&other, "typeof load('k')").await, "undefined");
}

#[tokio::test]
async fn exit_ends_a_script_well_even_inside_a_try() {
    let probe = Probe::new(agent());
    for script in [
        "text(1); exit(); text(2)",
        "text(1); try { exit() } catch { text(2) } text(3)",
        "text(1); await new Promise(() => setTimeout(exit, 1)); text(2)",
    ] {
        assert_eq!(printed(&probe, script).await, ["1"], "{script}");
    }
}

#[tokio::test]
async fn timers_fire_in_order_and_do_not_keep_a_script_alive() {
    let script = "setTimeout(() => text('never'), 3600000);
        clearTimeout(setTimeout(() => text('cleared'), 0));
        setTimeout(() => text('first'), 0);
        await new Promise(resolve => setTimeout(resolve, 5));
        text('last')";
    assert_eq!(printed(&Probe::new(agent()), script).await, ["first", "last"]);
}

#[tokio::test]
async fn a_script_gets_typed_results_and_errors() {
    let probe = Probe::new(agent());
    assert_eq!(value(&probe, "await tools.double({n: 21})").await, json!({"n": 42}));
    let listed = value(&probe, "ALL_TOOLS.find(tool => tool.name == 'double').description").await;
    assert_has(listed.as_str().unwrap(), "Double a number.");
    assert_has(&thrown(&probe, "tools.refuse()").await, "the shop is closed");
    assert_has(&thrown(&probe, "tools.double({n: 'two'})").await, "integer");
    assert_has(&thrown(&probe, "tools.double('two')").await, "object");
    let uncaught = lines(&run(&probe, "text('before');\nawait tools.refuse()").await, "failed");
    assert_eq!(uncaught[..2], ["before", "Script error:"]);
    assert_has(&uncaught.concat(), "the shop is closed");
    assert_has(&run(&probe, "await tools.doubel({n: 1})").await, "doubel");
}

#[tokio::test]
async fn there_is_no_way_out_but_the_tools() {
    let probe = Probe::new(agent());
    let names = "['fetch', 'require', 'process', 'std', 'os', 'XMLHttpRequest', 'WebAssembly', 'Atomics']";
    assert_eq!(value(&probe, &format!("{names}.filter(name => name in globalThis)")).await, json!([]));
    for script in ["import * as os from 'os'", "await import('std')", "undeclared = 1", "return 1"] {
        lines(&run(&probe, script).await, "failed");
    }
}

#[tokio::test]
async fn the_pragma_bounds_the_output_however_the_script_was_saved() {
    let probe = Probe::new(agent());
    for (mark, end) in [("", "\n"), ("", "\r\n"), ("\u{feff}", "\n")] {
        let script = format!(
            r#"{mark}// @exec: {{"max_output_tokens": 50}}{end}text('head' + 'x'.repeat(5000) + 'tail')"#
        );
        let output = printed(&probe, &script).await.concat();
        assert!(output.len() < 500, "{output}");
        ["head", "tail", "truncated"].into_iter().for_each(|part| assert_has(&output, part));
    }
}

#[tokio::test]
async fn a_bad_pragma_is_refused_and_nothing_runs() {
    let log = Log::default();
    let probe = Probe::new(agent().observer(log.clone()));
    for (pragma, named) in [
        (r#"{"speed": 1}"#, "speed"),
        (r#"{"yield_time_ms": -1}"#, "yield_time_ms"),
        (r#"{"max_output_tokens": "many"}"#, "max_output_tokens"),
        ("{", "JSON"),
        ("[]", "object"),
    ] {
        let output = run(&probe, &format!("// @exec: {pragma}\nawait tools.ping()")).await;
        assert!(output.starts_with("exec pragma "), "{output}");
        assert_has(&output, named);
    }
    assert!(log.lines().is_empty());
}

#[tokio::test]
async fn values_that_json_would_lose_are_printed() {
    let script = "text({e: new RangeError('far'), s: new Set([1]), m: new Map([['k', 2n]])});
        text(Promise.resolve(1)); text([Promise.resolve(1)]);
        text(await Promise.allSettled([tools.refuse()]))";
    let lines = printed(&Probe::new(agent()), script).await;
    assert_eq!(lines[0], r#"{"e":"RangeError: far","s":[1],"m":[["k",2]]}"#);
    lines[1..3].iter().for_each(|line| assert_has(line, "await it"));
    assert_has(&lines[3], "the shop is closed");
}

#[tokio::test]
async fn a_forgotten_await_is_reported() {
    let probe = Probe::new(agent());
    let script = "async function main() { text(await tools.ping()) } main()";
    assert_has(&printed(&probe, script).await.concat(), "without waiting for 1 of its calls");
    for script in [
        "async function main() { throw new Error('lost') } main()",
        "await new Promise(async resolve => { throw new Error('lost') })",
    ] {
        assert_has(&lines(&run(&probe, script).await, "failed").concat(), "Error: lost");
    }
    let caught_later = "const call = tools.refuse(); await tools.ping(); await call.catch(() => text('ok'))";
    assert_eq!(printed(&probe, caught_later).await, ["ok"]);
}

#[tokio::test]
async fn a_namespace_written_with_a_dot_gets_the_right_spelling() {
    let probe = Probe::new(agent().tool(ping("shop.open")));
    assert_has(&thrown(&probe, "tools.shop.open()").await, "`shop__open`");
}
