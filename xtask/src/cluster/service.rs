//! The example service, as `curl` sees it.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use toolyard_testkit::services::{Postgres, Running, output_of};

pub(super) fn run(program: &Path) -> Result<()> {
    let (database, bank) = (Postgres::start()?, tempfile::tempdir()?);
    let instance = || {
        let mut command = Command::new(program);
        command.env_clear().envs([
            ("ADDRESS", "127.0.0.1:0"),
            ("SERVICE_TOKEN", "right"),
            ("DATABASE_URL", &database.url()),
        ]);
        let mut running = Running(command.env("BANK", bank.path()).stdout(Stdio::piped()).spawn()?);
        let said = BufReader::new(running.0.stdout.take().context("no pipe")?)
            .lines()
            .next()
            .context("it has ended")??;
        anyhow::Ok((running, said.replace("listening on ", "http://") + "/threads/ann"))
    };
    let expect = |url: String, token: &str, body: Option<&str>, parts: &[&str]| {
        let mut curl = Command::new("curl");
        curl.args([
            "-sS",
            "--noproxy",
            "*",
            "-w",
            "status %{http_code}",
            "-H",
            &format!("authorization: Bearer {token}"),
            &url,
        ]);
        let printed = output_of(
            curl.args(body.into_iter().flat_map(|body| ["-H", "content-type: application/json", "-d", body])),
        )?;
        ensure!(parts.iter().all(|part| printed.contains(part)), "{url} lacks one of {parts:?}: {printed}");
        Ok(())
    };
    let (first, thread) = instance()?;
    expect(
        thread + "/turns",
        "right",
        Some(r#"{"prompt": "Refund."}"#),
        &["data: {", r#""type":"waiting""#],
    )?;
    drop(first);
    let ((_second, thread), allow) = (instance()?, Some(r#"{"call_id": "call_1", "allow": true}"#));
    expect(thread.clone() + "/questions", "right", None, &["call_1", "9000"])?;
    expect(thread.clone() + "/answers", "wrong", allow, &["status 401"])?;
    ensure!(bank.path().read_dir()?.count() == 0, "it paid before the approval");
    expect(thread.clone() + "/answers", "right", allow, &["Paid 9000 cents", "status 200"])?;
    expect(thread.clone() + "/answers", "right", allow, &["status 409"])?;
    expect(thread + "/retries", "right", Some("{}"), &["completed"])?;
    ensure!(bank.path().read_dir()?.count() == 1, "it did not pay once");
    Ok(())
}
