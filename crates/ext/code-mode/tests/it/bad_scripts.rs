//! Each bad script fails alone, and says which limit it met.

use std::time::Duration;

use toolyard_testkit::*;

use super::support::*;

/// Runs a script beside a sibling call and before a good script, and gives its error.
async fn failure(code_mode: CodeMode, script: &str) -> String {
    let model = ScriptedModel::new([
        exec(&format!("// @exec: {{\"yield_time_ms\": 60000}}\n{script}"))
            .and(Reply::call("ping", json!({}))),
        exec("text(await tools.ping())"),
        done(),
    ]);
    let request = turn(&model, agent_of(&model, code_mode)).await;
    assert_eq!(request.output("call_2"), "pong");
    assert_eq!(lines(&request.output("call_3"), "completed"), ["pong"]);
    let output = request.output("call_1");
    assert!(
        output.starts_with("Script failed\n") && request.failed("call_1"),
        "{script}: {}",
        preview(&output)
    );
    assert_has(&output, "Script error:\n");
    output.split_once("Script error:\n").unwrap().1.to_owned()
}

/// The script as it is, and trying again for ever after each error.
async fn meets_limit(code_mode: impl Fn() -> CodeMode, script: &str, words: &[&str]) {
    for script in [script.to_owned(), format!("for (;;) try {{ {script} }} catch {{}}")] {
        let error = failure(code_mode(), &script).await;
        words.iter().for_each(|word| assert_has(&error, word));
    }
}

#[tokio::test]
async fn errors_give_their_line_counting_the_pragma() {
    for (script, kind) in [("text(1);\nlet = = 2;", "SyntaxError"), ("text(1);\nnull.field;", "TypeError")] {
        let error = failure(CodeMode::new(), script).await;
        assert_has(&error, kind);
        assert!(error.contains(":3") || error.contains("line 3"), "{error}");
    }
}

#[tokio::test]
async fn anything_may_be_thrown() {
    assert_has(&failure(CodeMode::new(), "throw {code: 7}").await, r#"{"code":7}"#);
    assert_has(&failure(CodeMode::new(), "throw 'plain'").await, "plain");
    assert!(!failure(CodeMode::new(), "const a = {}; a.a = a; throw a").await.is_empty());
}

#[tokio::test]
async fn endless_loops_meet_the_cpu_limit() {
    for script in
        ["for (;;);", "for (;;) await null;", "for (;;) load('k');", "/(a+)+$/.test('a'.repeat(60) + 'b');"]
    {
        meets_limit(|| CodeMode::new().max_cpu_time(Duration::from_millis(200)), script, &["CPU", "200"])
            .await;
    }
}

#[tokio::test]
async fn endless_recursion_meets_the_stack_limit() {
    for script in [
        "const f = () => f() + 1; f()",
        "JSON.parse('['.repeat(1e6))",
        "const f = async () => await f(); await f()",
    ] {
        assert_has(&failure(CodeMode::new(), script).await, "stack limit");
    }
    // A caught overflow has freed its stack, so the script goes on.
    assert_has(&thrown(&Probe::new(agent()), "(function f() { f() })()").await, "stack");
}

#[tokio::test]
async fn endless_allocation_meets_the_memory_limit() {
    for script in [
        "const all = []; for (;;) all.push('x'.repeat(1e5) + all.length);",
        "for (;;) globalThis.list = {next: globalThis.list};",
        "new ArrayBuffer(1e9);",
    ] {
        meets_limit(|| CodeMode::new().max_memory_bytes(8 << 20), script, &["memory", "8"]).await;
    }
}

#[tokio::test]
async fn a_promise_that_never_settles_fails_at_once() {
    for script in
        ["await new Promise(() => {})", "await tools.ping(); try { await Promise.race([]) } catch {}"]
    {
        assert_has(&failure(CodeMode::new(), script).await, "never");
    }
}

#[tokio::test]
async fn a_flood_meets_the_output_limit() {
    for flood in
        ["text('x'.repeat(99))", "console.log(1)", "notify('x')", "image('data:image/png;base64,AAAA')"]
    {
        let script = format!("for (;;) {flood};");
        meets_limit(|| CodeMode::new().max_output_bytes(5000), &script, &["output", "5000"]).await;
    }
    assert_has(&failure(CodeMode::new(), "for (;;) text('x'.repeat(1e5))").await, "output");
    meets_limit(CodeMode::new, "for (;;) text('');", &["output limit of 100000 parts"]).await;
}

#[tokio::test]
async fn a_hundred_thousand_calls_meet_the_call_limit() {
    let script = "await Promise.all(Array.from({length: 100000}, () => tools.ping()));";
    meets_limit(|| CodeMode::new().max_nested_calls(50), script, &["calls", "50"]).await;
    assert_has(&failure(CodeMode::new(), script).await, "calls");

    let probe = Probe::new(agent_of(&ScriptedModel::default(), CodeMode::new().max_nested_calls(50)));
    assert_eq!(
        printed(&probe, "for (let i = 0; i < 50; i++) await tools.ping(); text('fits')").await,
        ["fits"]
    );
}

#[tokio::test]
async fn the_store_is_bounded() {
    let error =
        failure(CodeMode::new(), "const big = 'x'.repeat(1e6); for (let i = 0; ; i++) store(big + i, 1)")
            .await;
    assert_has(&error, "limit of 16777216 bytes");
    assert_has(
        &failure(CodeMode::new(), "for (let i = 0; ; i++) store('k' + i, 1)").await,
        "limit of 10000 keys",
    );

    let probe = Probe::new(agent());
    printed(&probe, "store('k', 1); store('x'.repeat(16777000), 1)").await;
    assert_has(&thrown(&probe, "store('k', 'y'.repeat(500))").await, "limit");
    assert_eq!(value(&probe, "load('k')").await, 1);
    printed(&probe, "store('x'.repeat(16777000), undefined); store('k', 'y'.repeat(500))").await;
}

#[tokio::test]
async fn endless_timers_meet_a_limit() {
    meets_limit(CodeMode::new, "for (;;) setTimeout(text, 1e6);", &["100000 pending timers"]).await;
    let code_mode = CodeMode::new().max_cpu_time(Duration::from_millis(100));
    assert_has(&failure(code_mode, "await new Promise(() => setInterval(() => {}, 1))").await, "CPU");
}

#[tokio::test]
async fn the_cpu_limit_ends_a_cell_that_is_stuck_in_a_builtin() {
    let code_mode = CodeMode::new().max_cpu_time(Duration::from_millis(100));
    let script = "Array.prototype.reverse.call({length: 3e7}); text('late')";
    assert_has(&failure(code_mode, script).await, "CPU time limit of 100 ms");
}

#[tokio::test]
async fn data_that_is_small_only_in_the_heap_meets_the_memory_limit() {
    for script in [
        "await tools.ping({plan: Array(250000).fill({a: 0})});",
        "store('k', Array(250000).fill([]));",
        "store('k', 'x'.repeat(2.2e6));",
        "let a = []; for (let i = 0; i < 60; i++) a = [a, a]; await tools.ping({a});",
        "await tools.ping({a: Array(100).fill('x'.repeat(1e5))});",
        "const a = 'x'.repeat(1e5); for (;;) tools.ping({a});",
    ] {
        meets_limit(|| CodeMode::new().max_memory_bytes(8 << 20), script, &["memory limit of 8388608"]).await;
    }
}

#[tokio::test]
async fn results_that_a_busy_script_leaves_waiting_meet_the_memory_limit() {
    let large = tool_fn("large", "Say a lot.", |_: NoArguments, _| async { Ok("x".repeat(100_000)) });
    let code_mode = CodeMode::new().max_memory_bytes(4 << 20);
    let probe = Probe::new(agent_of(&ScriptedModel::default(), code_mode).tool(large));
    let patient = "// @exec: {\"yield_time_ms\": 60000}\n";
    let busy = run(&probe, &format!("{patient}for (let i = 0; i < 60; i++) tools.large(); for (;;);")).await;
    assert_has(&busy, "results that wait for the script exceeded its memory limit of 4194304");
    let in_turn = "let n = 0; for (let i = 0; i < 60; i++) n += (await tools.large()).length; text(n)";
    assert_eq!(printed(&probe, &format!("{patient}{in_turn}")).await, ["6000000"]);
}

#[tokio::test]
async fn a_memory_limit_too_small_for_the_engine_is_named() {
    let probe = Probe::new(agent_of(&ScriptedModel::default(), CodeMode::new().max_memory_bytes(1)));
    assert_has(&run(&probe, "text(1)").await, "memory limit of 1 bytes");
}

#[tokio::test]
async fn an_input_with_no_json_form_rejects() {
    let probe = Probe::new(agent());
    for (input, named) in [
        ("(a => a.a = a)({})", "circular"),
        ("() => 1", "no JSON form"),
        ("JSON.parse('['.repeat(200) + ']'.repeat(200))", "128 levels"),
    ] {
        assert_has(&thrown(&probe, &format!("tools.ping({input})")).await, named);
    }
}

#[tokio::test]
async fn an_endless_string_meets_the_length_limit() {
    assert_has(
        &failure(CodeMode::new(), "let s = 'x'; for (;;) s += s").await,
        "limit of 2^30 - 1 characters",
    );
}

#[tokio::test]
async fn garbage_in_cycles_is_collected_before_the_memory_limit() {
    let probe = Probe::new(agent_of(&ScriptedModel::default(), CodeMode::new().max_memory_bytes(10_000_000)));
    let script = "const kept = new ArrayBuffer(8e6);
        for (let i = 0; i < 300; i++) { const cycle = {data: new ArrayBuffer(1e5)}; cycle.self = cycle }
        text(kept.byteLength)";
    assert_eq!(printed(&probe, script).await, ["8000000"]);
}
