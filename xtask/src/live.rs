//! The closed loop on a real model: `toolyard run` asks for the time, with the clock as the only tool, once on
//! each API.

use std::fs;
use std::path::Path;
use std::process::{Output, Stdio};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use serde_json::Value;
use toml::toml;

/// It names the clock, because a tiny model that is only asked for the time makes one up.
const QUESTION: &str = "Use the clock tool to get the current time.";
const CLOCK: &str = "clock.curr_time";
const APIS: [&str; 3] = ["responses", "chat", "messages"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A server that needs no key, such as http://127.0.0.1:8080/v1.
    #[arg(long, value_name = "URL")]
    base_url: String,
    /// The model to ask.
    #[arg(long, value_name = "NAME")]
    model: String,
    /// Try only this API. Repeat it for more.
    #[arg(long = "api", value_name = "API", value_parser = PossibleValuesParser::new(APIS), default_values = APIS)]
    apis: Vec<String>,
}

/// A failure on one API does not hide how the others do.
pub(crate) fn run(options: &Options) -> Result<()> {
    let mut failed = Vec::new();
    for api in &options.apis {
        println!("== {api}");
        if let Err(error) = round_trip(options, api) {
            println!("live: FAILED: {error:#}");
            failed.push(api.as_str());
        }
    }
    ensure!(failed.is_empty(), "no round trip on: {}", failed.join(", "));
    Ok(())
}

fn round_trip(options: &Options, api: &str) -> Result<()> {
    let home = tempfile::tempdir().context("cannot make a temporary home")?;
    configure(home.path(), options, api)?;

    let output = toolyard(home.path(), &["run", "--json", QUESTION])?;
    let events = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let events: Vec<Value> =
        events.collect::<Result<_, _>>().context("`toolyard run --json` printed no JSON")?;
    println!("user: {QUESTION}");
    events.iter().filter_map(transcript_line).for_each(|line| println!("{line}"));
    ensure!(output.status.success(), "`toolyard run` ended with {}", output.status);

    let time = check(&events)?;
    println!("live: the model called the clock, and its answer has the time that it was told, {time}");
    Ok(())
}

fn configure(home: &Path, options: &Options, api: &str) -> Result<()> {
    let (model, base_url) = (options.model.as_str(), options.base_url.as_str());
    let config = toml! {
        model = model
        model_provider = "live"
        temperature = 0.0

        [model_providers.live]
        base_url = base_url
        wire_api = api
        native_tools = false

        [features]
        current_time_reminder = true

        [tools]
        enabled_tools = [CLOCK]

        [limits]
        max_steps = 4
    };
    fs::write(home.join("config.toml"), config.to_string())?;

    let left = offered(home)?;
    ensure!(left == [CLOCK], "the plan should hold `{CLOCK}` alone, but holds: {}", left.join(", "));
    Ok(())
}

fn offered(home: &Path) -> Result<Vec<String>> {
    let output = toolyard(home, &["tools", "--json"])?;
    ensure!(output.status.success(), "`toolyard tools` ended with {}", output.status);
    let plan: Value =
        serde_json::from_slice(&output.stdout).context("`toolyard tools --json` printed no JSON")?;
    Ok(plan["tools"].as_array().into_iter().flatten().map(tool_name).collect())
}

fn toolyard(home: &Path, arguments: &[&str]) -> Result<Output> {
    crate::cargo(crate::workspace_root())
        .args(["run", "--quiet", "--bin", "toolyard", "--"])
        .args(arguments)
        .env("TOOLYARD_HOME", home)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn tool_name(tool: &Value) -> String {
    match tool["namespace"].as_str() {
        Some(namespace) => format!("{namespace}.{}", text(&tool["name"])),
        None => text(&tool["name"]).to_owned(),
    }
}

/// Texts are printed as JSON strings, so that a model's words cannot drive the terminal.
fn transcript_line(event: &Value) -> Option<String> {
    let tool = tool_name(&event["tool"]).escape_debug().to_string();
    Some(match text(&event["type"]) {
        "message" => format!("model: {}", event["text"]),
        "call_started" => format!("call: {tool} {}", event["input"]),
        "call_finished" => format!("result: {tool} {} {}", text(&event["outcome"]), event["output"]),
        "retrying" => format!("retry: {}", event["reason"]),
        "diagnostic" => format!("{}: {}", text(&event["severity"]), event["message"]),
        "turn_finished" => format!("failed: {}", event.get("error")?),
        _ => return None,
    })
}

/// The hour and minute of the clock's last result, if the message after it repeats them.
fn check(events: &[Value]) -> Result<&str> {
    let is_reading = |event: &Value| event["outcome"] == "completed" && tool_name(&event["tool"]) == CLOCK;
    let reading =
        events.iter().rposition(is_reading).context("the model made no successful call of the clock")?;
    let result = text(&events[reading]["output"]);
    let time = result.find(':').and_then(|colon| result.get(colon.checked_sub(2)?..colon + 3));
    let time = time.context("the clock's result holds no time")?;
    let hour: u8 = time[..2].parse().context("the clock's result holds no hour")?;
    let on_a_dial = format!(" {}{}", (hour + 11) % 12 + 1, &time[2..]);

    let answer = events[reading..].iter().rfind(|event| event["type"] == "message");
    let answer = text(&answer.context("the model gave no answer after the clock's result")?["text"]);
    ensure!(
        answer.contains(time) || answer.contains(&on_a_dial),
        "the answer lacks the clock's time, {time}"
    );
    Ok(time)
}
