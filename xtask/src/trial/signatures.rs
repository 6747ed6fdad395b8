//! Each usual mistake in a handler must give one error, which says what to do and which the guide lists.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::build;
use crate::{cargo, write};

const PRELUDE: &str = "#![allow(dead_code)]
use serde::Deserialize;
use toolyard::{JsonSchema, ToolError, ToolInvocation, schemars, tool_fn};
#[derive(Deserialize, JsonSchema)] struct Args { id: u64 }
#[derive(JsonSchema)] struct OnlySchema { id: u64 }
#[derive(Deserialize)] struct OnlyDeserialize { id: u64 }
struct Order;
async fn io_result(args: Args, _: ToolInvocation) -> std::io::Result<u64> { Ok(args.id) }
async fn borrows(args: Args, _: &ToolInvocation) -> Result<u64, ToolError> { Ok(args.id) }
";

struct Mistake {
    handler: &'static str,
    /// In the error's first line, and in the guide.
    headline: &'static str,
    hint: &'static str,
}

const MISTAKES: [Mistake; 10] = [
    Mistake {
        handler: "|args: Args, _call| Ok(args.id)",
        headline: "a tool's handler must be async",
        hint: "call| async move {",
    },
    Mistake {
        handler: "|args: Args| async move { Ok(args.id) }",
        headline: "is expected to take 2 arguments",
        hint: "takes 1 argument",
    },
    Mistake {
        handler: "|args: OnlySchema, _call| async move { Ok(args.id) }",
        headline: "cannot be a tool's arguments",
        hint: "add `#[derive(Deserialize, JsonSchema)]`",
    },
    Mistake {
        handler: "|args: OnlyDeserialize, _call| async move { Ok(args.id) }",
        headline: "cannot be a tool's arguments",
        hint: "add `#[derive(Deserialize, JsonSchema)]`",
    },
    Mistake {
        handler: "|args: Args, _call| async move { args.id }",
        headline: "to be a future that resolves to `Result<_, ToolError>`",
        hint: "found `u64`",
    },
    Mistake {
        handler: "|_: Args, _call| async move { Ok(Order) }",
        headline: "a tool cannot return",
        hint: "add `#[derive(Serialize, JsonSchema)]`",
    },
    Mistake {
        handler: "|args: Args, _call| async move { let id = std::rc::Rc::new(args.id); async {}.await; Ok(*id) }",
        headline: "future cannot be sent between threads safely",
        hint: "await occurs here, with `id` maybe used later",
    },
    Mistake {
        handler: "io_result",
        headline: "to be a future that resolves to `Result<_, ToolError>`",
        hint: "std::io::Error",
    },
    Mistake {
        handler: "borrows",
        headline: "type mismatch in function arguments",
        hint: "does not borrow its argument",
    },
    Mistake {
        handler: "{ let region = String::new(); move |_: Args, _call| async move { Ok(region.len()) } }",
        headline: "a captured variable in an `Fn` closure",
        hint: "consider cloning the value",
    },
];

pub(super) fn check(page: &str, package: &Path) -> Result<()> {
    // Examples have the dependencies that the tests have just built, and one build checks them all.
    let example = |name: &str, handler: &str| {
        let main = format!("fn main() {{\nlet _ = tool_fn(\"find\", \"Find.\",\n{handler});\n}}\n");
        write(&package.join(format!("examples/{name}.rs")), &format!("{PRELUDE}{main}"))
    };
    for (index, mistake) in MISTAKES.iter().enumerate() {
        example(&format!("wrong_{index}"), mistake.handler)?;
    }
    example("right", "|args: Args, _call| async move { Ok(args.id) }")?;
    let output =
        build(cargo(package).args(["build", "--examples", "--keep-going", "--message-format=json"]))?;
    let records: Vec<Value> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?;
    ensure!(
        records.iter().any(|record| record["target"]["name"] == "right" && record["executable"].is_string()),
        "a correct handler should compile:\n{}{}",
        errors(&records, "right").concat(),
        String::from_utf8_lossy(&output.stderr)
    );

    let mut faults = Vec::new();
    for (index, Mistake { handler, headline, hint }) in MISTAKES.into_iter().enumerate() {
        let errors = errors(&records, &format!("wrong_{index}"));
        let leads = |error: &str| error.lines().next().is_some_and(|line| line.contains(headline));
        if !matches!(errors[..], [error] if leads(error) && error.contains(hint)) {
            faults.push(format!(
                "`{handler}` should give one error, with {headline:?} and {hint:?}. The compiler said:\n{}",
                errors.concat()
            ));
        }
        if !page.contains(headline) {
            faults.push(format!("the guide does not explain {headline:?}"));
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    println!("trial: {} wrong handlers each give one error that names the fault", MISTAKES.len());
    Ok(())
}

/// The compiler's errors for one example, as its author would read them.
fn errors<'a>(records: &'a [Value], example: &str) -> Vec<&'a str> {
    records
        .iter()
        .filter(|record| record["target"]["name"] == example && record["message"]["level"] == "error")
        .filter_map(|record| record["message"]["rendered"].as_str())
        .collect()
}
