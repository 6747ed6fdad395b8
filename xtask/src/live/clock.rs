//! The closed loop through `toolyard run`, with the clock as the only tool.

use std::fs;
use std::path::Path;
use std::process::{Output, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use toml::toml;

use super::target::{MAX_STEPS, Target};
use super::transcript::{self, last_success, text, tool_name};
use super::verdict::FellShort;

/// It names the clock, because a tiny model that is only asked for the time makes one up.
const QUESTION: &str = "Use the clock tool to get the current time.";
const CLOCK: &str = "clock.curr_time";

pub(super) fn check(target: &Target<'_>) -> Result<String> {
    let home = tempfile::tempdir().context("cannot make a temporary home")?;
    configure(home.path(), target)?;

    let output = toolyard(home.path(), &["run", "--json", QUESTION])?;
    let events = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let events: Vec<Value> =
        events.collect::<Result<_, _>>().context("`toolyard run --json` printed no JSON")?;
    println!("user: {QUESTION}");
    events.iter().for_each(transcript::print);
    let at_limit = events.iter().any(|event| text(&event["error"]).contains("`max_steps`"));
    ensure!(!at_limit, FellShort("it did not stop calling tools".into()));
    ensure!(output.status.success(), "`toolyard run` ended with {}", output.status);

    let time = time_told(&events)?;
    Ok(format!("the model called the clock, and its answer has the time that it was told, {time}"))
}

fn configure(home: &Path, target: &Target<'_>) -> Result<()> {
    let Target { base_url, model, api } = *target;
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
        max_steps = MAX_STEPS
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

/// The hour and minute of the clock's last result, if the message after it repeats them.
fn time_told(events: &[Value]) -> Result<&str> {
    let reading =
        last_success(events, CLOCK).ok_or(FellShort("it made no successful call of the clock".into()))?;
    let result = text(&events[reading]["output"]);
    let time = result.find(':').and_then(|colon| result.get(colon.checked_sub(2)?..colon + 3));
    let time = time.context("the clock's result holds no time")?;
    let hour: u8 = time[..2].parse().context("the clock's result holds no hour")?;
    let on_a_dial = format!(" {}{}", (hour + 11) % 12 + 1, &time[2..]);

    let answer = events[reading..].iter().rfind(|event| event["type"] == "message");
    let answer = answer.map_or("", |answer| text(&answer["text"]));
    ensure!(
        answer.contains(time) || answer.contains(&on_a_dial),
        FellShort(format!("its answer lacks the clock's time, {time}"))
    );
    Ok(time)
}
