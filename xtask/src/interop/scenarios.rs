//! What a user of the command does in each client scenario of the conformance suite.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use toml::{Table, toml};
use url::{Position, Url};

use super::toolyard::Toolyard;

/// More than the suite allows, so that it is the product that has to stop asking.
const MOST_LOGINS: usize = 6;

#[derive(clap::Args)]
pub(crate) struct Client {
    binary: PathBuf,
    scenario: String,
    url: String,
}

pub(crate) fn client(Client { binary, scenario, url }: Client) -> Result<()> {
    let context: Value =
        std::env::var("MCP_CONFORMANCE_CONTEXT").map_or(Ok(Value::Null), |text| text.parse())?;
    let mut server = toml! {
        url = (url.clone())
        default_tools_approval_mode = "approve"
    };
    if let Some(scenario) = scenario.strip_prefix("auth/") {
        let folder = tempfile::tempdir()?;
        server.insert("oauth".into(), oauth(scenario, &context, &url, folder.path())?.into());
        let mut toolyard = Toolyard::with_server(&binary, server)?;
        toolyard
            .variables
            .extend(context["client_secret"].as_str().map(|secret| ("PEER_SECRET", secret.into())));
        return match (call_with_logins(&toolyard), refusal(scenario)) {
            (Ok(()), Some(_)) => bail!("it should have been refused"),
            (Err(error), Some(cause)) if error.to_string().contains(cause) => Ok(()),
            (result, _) => result,
        };
    }
    let toolyard = Toolyard::with_server(&binary, server)?;
    let call =
        |tool: &str, arguments, part| toolyard.call(&format!("mcp__peer.{tool}"), arguments, 0, &[part]);
    match scenario.as_str() {
        "initialize" | "request-metadata" => {
            ensure!(toolyard.planned()? == 0, "this scenario's server has no tools")
        }
        "json-schema-ref-no-deref" => ensure!(toolyard.planned()? == 1, "the tool should be planned"),
        "tools_call" => call("add_numbers", json!({"a": 19, "b": 23}), "42")?,
        "sse-retry" => call("test_reconnection", json!({}), "completed")?,
        "elicitation-sep1034-client-defaults" => {
            _ = toolyard.call_at_terminal("mcp__peer.test_client_elicitation_defaults", &["1"])?
        }
        "sep-2322-client-request-state" => {
            for tool in ["echo_state", "no_state", "unrelated", "no_result_type"] {
                let shown = toolyard.call_at_terminal(&format!("mcp__peer.test_mrtr_{tool}"), &["1", "1"])?;
                ensure!(shown.contains("-ok"), "{tool} did not finish: {shown}");
            }
        }
        "http-standard-headers" => {
            call("test_headers", json!({}), "completed")?;
            toolyard.call("list_mcp_resources", json!({}), 0, &["file%20name"])?;
            toolyard.call(
                "read_mcp_resource",
                json!({"server": "peer", "uri": "file:///path/to/file%20name.txt"}),
                0,
                &[],
            )?;
            let prompts = toolyard.json(&["mcp", "prompts", "peer", "--json"])?;
            toolyard.text(
                &["mcp", "prompt", "peer", prompts[0]["name"].as_str().context("it lists no prompt")?],
                0,
            )?;
        }
        "http-custom-headers" => {
            for wanted in context["toolCalls"].as_array().context("the scenario names no calls")? {
                call(wanted["name"].as_str().unwrap_or_default(), wanted["arguments"].clone(), "")?;
            }
        }
        "http-invalid-tool-headers" => {
            ensure!(toolyard.planned()? == 1, "only the valid tool should be planned");
            call("valid_tool", json!({"region": "eu"}), "")?;
        }
        _ => bail!("there is no client for the scenario {scenario}"),
    }
    Ok(())
}

/// What the user must be told in a scenario that is to fail.
fn refusal(scenario: &str) -> Option<&'static str> {
    Some(match scenario {
        "scope-retry-limit" => "is not granted",
        "resource-mismatch" => "resource mismatch",
        "iss-supported-missing" => "missing required issuer",
        "iss-wrong-issuer" | "iss-unexpected" | "iss-normalized" | "metadata-issuer-mismatch" => {
            "issuer mismatch"
        }
        _ => return None,
    })
}

/// The table `oauth`, from what the scenario hands to its client.
fn oauth(scenario: &str, context: &Value, url: &str, folder: &Path) -> Result<Table> {
    let mut table = Table::new();
    let mut set = |key: &str, text: &str| _ = table.insert(key.into(), text.into());
    for (given, key) in [
        ("client_id", "client_id"),
        ("issuer", "issuer"),
        ("idp_token_endpoint", "provider_token_endpoint"),
        ("idp_client_id", "provider_client_id"),
    ] {
        context[given].as_str().inspect(|text| set(key, text));
    }
    for (given, key) in
        [("private_key_pem", "client_key_file"), ("idp_id_token", "token_file"), ("valid_jwt", "token_file")]
    {
        if let Some(text) = context[given].as_str() {
            fs::write(folder.join(given), text)?;
            set(key, &folder.join(given).to_string_lossy());
        }
    }
    context["client_secret"].as_str().inspect(|_| set("client_secret_env_var", "PEER_SECRET"));
    match scenario {
        "basic-cimd" => set("client_metadata_url", "https://conformance-test.local/client-metadata.json"),
        "client-credentials-jwt" | "client-credentials-basic" => set("grant", "client_credentials"),
        "enterprise-managed-authorization" => set("grant", "identity_provider"),
        "wif-jwt-bearer" => {
            // An operator would know the issuer, which this scenario does not hand over.
            let page = get(&Url::parse(url)?.join("/.well-known/oauth-protected-resource/mcp")?)?;
            let about: Value = page.split_once("\r\n\r\n").unwrap_or_default().1.parse()?;
            set("issuer", about["authorization_servers"][0].as_str().context("it names no issuer")?);
            set("grant", "workload_identity");
        }
        _ => {}
    }
    Ok(table)
}

/// Calls the server's tool, and logs in whenever the command says to.
fn call_with_logins(toolyard: &Toolyard<'_>) -> Result<()> {
    for _ in 0..MOST_LOGINS {
        match toolyard.call("mcp__peer.test_tool", json!({}), 0, &["test"]) {
            Err(error) if error.to_string().contains("run `toolyard mcp login peer`") => log_in(toolyard)?,
            result => return result,
        }
    }
    bail!("it still asks for a login after {MOST_LOGINS}")
}

/// Plays the browser. The suite's authorization servers agree at once.
fn log_in(toolyard: &Toolyard<'_>) -> Result<()> {
    let mut login = toolyard.command(toolyard.binary);
    login.args(["mcp", "login", "peer", "--no-browser"]);
    let mut login = login.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut page = String::new();
    BufReader::new(login.stdout.take().context("it has no output")?).read_line(&mut page)?;
    if let Ok(page) = Url::parse(page.trim()) {
        let browsing = get(&page).and_then(|answer| {
            let location = answer.lines().find_map(|line| line.strip_prefix("Location: "));
            get(&Url::parse(location.with_context(|| format!("the page leads nowhere: {answer}"))?)?)
        });
        browsing.inspect_err(|_| _ = login.kill())?;
    }
    let ended = login.wait_with_output()?;
    ensure!(ended.status.success(), "the login failed: {}", String::from_utf8_lossy(&ended.stderr));
    Ok(())
}

/// The head and body of a page on this machine.
fn get(url: &Url) -> Result<String> {
    ensure!(matches!(url.host_str(), Some("localhost" | "127.0.0.1")), "{url} is not on this machine");
    let mut stream = TcpStream::connect(("127.0.0.1", url.port().context("it has no port")?))?;
    let (target, host) = (&url[Position::BeforePath..], &url[Position::BeforeHost..Position::AfterPort]);
    stream.write_all(format!("GET {target} HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes())?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    Ok(answer)
}
