//! The `toolyard` command on two machines that share a database, and as a worker that Temporal's own command drives.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard_testkit::services::{Postgres, Running, TemporalServer, output_of};
use toolyard_testkit::{Reply, ScriptedServer};

const CONFIG: &str = r#"
model = "scripted"
model_provider = "scripted"
sandbox_mode = "danger-full-access"
features.goals = true
tools.exec_command.require_approval = true
thread_store.url_env = "THREADS"
"#;

struct Site<'a> {
    program: &'a Path,
    root: TempDir,
    database: Postgres,
    model: ScriptedServer,
}

pub(super) fn run(program: &Path) -> Result<()> {
    let site = Site {
        program,
        root: tempfile::tempdir()?,
        database: Postgres::start()?,
        model: ScriptedServer::responses([])?,
    };
    fs::create_dir(site.root.path().join("work"))?;
    let thread = site.a_turn_moves_between_machines()?;
    site.serve_resumes(&thread)?;
    site.files_are_imported()?;
    site.a_worker_takes_an_approval()?;
    site.failures_keep_the_url(&thread)
}

fn exec(script: &str) -> Reply {
    Reply::call("exec_command", json!({"cmd": script}))
}

fn echo() -> Reply {
    Reply::from_fn(|request| Reply::text(request.outputs().pop().unwrap_or_default()))
}

impl Site<'_> {
    /// The command with the home of this machine.
    fn on(&self, machine: &str, arguments: &[&str]) -> Result<Command> {
        let (home, url) = (self.root.path().join(machine), self.model.base_url());
        let provider = format!("model_providers.scripted = {{ base_url = {url:?}, native_tools = true }}\n");
        crate::write(&home.join("config.toml"), &(CONFIG.to_owned() + &provider))?;
        let mut command = Command::new(self.program);
        command
            .args(arguments)
            .current_dir(self.root.path().join("work"))
            .env_clear()
            .env("PATH", "/usr/bin:/bin");
        command.envs([("HOME", &home), ("TOOLYARD_HOME", &home)]).env("THREADS", self.database.url());
        Ok(command)
    }

    fn a_turn_moves_between_machines(&self) -> Result<String> {
        self.model.extend([
            Reply::call("create_goal", json!({"objective": "Count sheep"})),
            exec("echo \"[$THREADS]\" | tee -a ran"),
        ]);
        let suspended = self.on("a", &["run", "--suspend", "Go."])?.stdin(Stdio::null()).output()?;
        ensure!(suspended.status.code() == Some(3), "{suspended:?}");
        let listed: Value =
            serde_json::from_str(&output_of(&mut self.on("b", &["threads", "list", "--json"])?)?)?;
        ensure!(listed[0]["status"] == "waiting", "{listed}");

        self.model.extend([Reply::call("get_goal", json!({})), echo()]);
        let answer = output_of(&mut self.on("b", &["run", "--resume", "last", "--approve", "call_2"])?)?;
        ensure!(answer.contains("Count sheep"), "the goal did not go with its thread: {answer}");
        let ran = fs::read_to_string(self.root.path().join("work/ran"))?;
        ensure!(ran == "[]\n", "the command ran twice, or saw the URL: {ran}");
        ensure!(
            ["a", "b"].iter().all(|home| !self.root.path().join(home).join("threads").exists()),
            "a log is in a file"
        );
        Ok(listed[0]["id"].as_str().context("no id")?.to_owned())
    }

    fn serve_resumes(&self, thread: &str) -> Result<()> {
        let mut server =
            Running(self.on("c", &["serve"])?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let (mut input, output) = server.0.stdin.take().zip(server.0.stdout.take()).context("no pipes")?;
        let mut lines = BufReader::new(output).lines().map_while(Result::ok);
        let client = json!({"clientInfo": {"name": "cluster", "version": "1"}});
        for (id, (method, params)) in
            [("initialize", client), ("thread/resume", json!({"threadId": thread}))].into_iter().enumerate()
        {
            writeln!(input, "{}", json!({"id": id, "method": method, "params": params}))?;
            let reply =
                lines.find_map(|line| serde_json::from_str::<Value>(&line).ok().filter(|it| it["id"] == id));
            ensure!(reply.as_ref().is_some_and(|reply| reply["result"].is_object()), "{method}: {reply:?}");
        }
        let refusal = output_of(&mut self.on("a", &["threads", "delete", thread])?)
            .err()
            .context("a thread in use was deleted")?;
        ensure!(refusal.to_string().contains("in use"), "{refusal}");
        // The server is killed, so the thread is free only once its lease has run out.
        drop(server);
        self.model.extend([Reply::text("Back.")]);
        ensure!(output_of(&mut self.on("a", &["run", "--resume", thread, "There?"])?)? == "Back.\n");
        Ok(())
    }

    fn files_are_imported(&self) -> Result<()> {
        let old = concat!(
            "{\"format\":\"toolyard-thread\",\"version\":1}\n",
            "{\"type\":\"entry\",\"item\":{\"type\":\"message\",\"role\":\"user\",\"content\":[{\"type\":\"input_text\",\"text\":\"Old words.\"}]}}\n",
            "{\"type\":\"it",
        );
        crate::write(&self.root.path().join("old/threads/torn.jsonl"), old)?;
        for _ in 0..2 {
            output_of(&mut self.on("old", &["threads", "import"])?)?;
        }
        self.model.extend([Reply::from_fn(|request| Reply::text(request.outline().concat()))]);
        let answer = output_of(&mut self.on("b", &["run", "--resume", "torn", "And?"])?)?;
        ensure!(answer.matches("Old words.").count() == 1, "{answer}");
        Ok(())
    }

    fn a_worker_takes_an_approval(&self) -> Result<()> {
        let temporal = TemporalServer::start(&[])?;
        let worker = || {
            let mut command = self.on("w", &["worker", "--task-queue", "q"])?;
            anyhow::Ok(Running(
                command.env("TEMPORAL_ADDRESS", temporal.address()).stdin(Stdio::null()).spawn()?,
            ))
        };
        let first = worker()?;
        self.model.extend([exec("echo once | tee -a worked"), echo()]);
        let input = json!({"thread_id": "durable", "prompt": "Go."}).to_string();
        temporal.command(&[
            "workflow",
            "start",
            "-t",
            "q",
            "--type",
            "ToolyardTurn",
            "-w",
            "w",
            "-i",
            &input,
        ])?;
        let waiting = (0..600).find_map(|_| {
            let printed = temporal
                .command(&["workflow", "query", "-w", "w", "--name", "questions", "-o", "json"])
                .ok()?;
            serde_json::from_str::<Value>(&printed).ok()?["queryResult"][0][0]["call_id"]
                .as_str()
                .map(str::to_owned)
        });
        drop(first);
        let answer = json!({"call_id": waiting.context("nothing waits")?, "allow": true}).to_string();
        for _ in 0..2 {
            temporal.command(&["workflow", "signal", "-w", "w", "--name", "answer", "-i", &answer])?;
        }
        let mut second = worker()?;
        let result: Value =
            serde_json::from_str(&temporal.command(&["workflow", "result", "-w", "w", "-o", "json"])?)?;
        ensure!(result["result"]["text"].as_str().is_some_and(|text| text.contains("once")), "{result}");
        ensure!(
            fs::read_to_string(self.root.path().join("work/worked"))? == "once\n",
            "the command ran twice"
        );

        // A thread keeps the restrictions under which it last ran.
        self.model.extend([
            Reply::text("Read."),
            Reply::from_fn(|request| Reply::text(request.outline().join("\n"))),
        ]);
        output_of(
            &mut self.on("a", &["run", "-c", "sandbox_mode=read-only", "--resume", "durable", "Look."])?,
        )?;
        temporal.command(&["workflow", "execute", "-t", "q", "--type", "ToolyardTurn", "-i", &input])?;
        let listed: Value =
            serde_json::from_str(&output_of(&mut self.on("a", &["threads", "list", "--json"])?)?)?;
        ensure!(
            listed[0]["turns"] == 3 && listed[0]["restrictions"]["sandbox_mode"] == "read-only",
            "{listed}"
        );
        second.signal("TERM")?;
        ensure!(second.0.wait()?.success(), "the worker did not stop in good order");
        Ok(())
    }

    fn failures_keep_the_url(&self, thread: &str) -> Result<()> {
        self.model.extend([exec("true")]);
        let url = format!("thread_store={{url={:?}}}", self.database.url());
        let mut printed = format!(
            "{:?}",
            self.on("a", &["run", "--suspend", "-c", &url, "Go."])?.stdin(Stdio::null()).output()?
        );
        ensure!(printed.contains("--approve"), "{printed}");
        self.database.crash()?;
        for arguments in [&["threads", "show", thread][..], &["run", "Go."]] {
            let failure =
                output_of(&mut self.on("a", arguments)?).err().context("it worked without its database")?;
            ensure!(failure.to_string().contains("the thread store is unavailable"), "{failure}");
            printed += &failure.to_string();
        }
        ensure!(!printed.contains("enough"), "the password was printed: {printed}");
        Ok(())
    }
}
