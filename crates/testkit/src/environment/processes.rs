//! Checks of commands.

use futures::FutureExt;
use toolyard_extension_api::{Access, Action, ProcessEvent};

use super::bench::{Bench, Check, Checked, allows, failed, finish, keeps_to, require, same, until};

pub(super) const CHECKS: &[Check] = &[
    ("output", |bench| Box::pin(output(bench))),
    ("exit", |bench| Box::pin(exit(bench))),
    ("dropped-wait", |bench| Box::pin(dropped_wait(bench))),
    ("unread-flood", |bench| Box::pin(unread_flood(bench))),
    ("no-terminal", |bench| Box::pin(no_terminal(bench))),
    ("terminal", |bench| Box::pin(terminal(bench))),
    ("signals", |bench| Box::pin(signals(bench))),
    ("dropped-process", |bench| Box::pin(dropped_process(bench))),
    ("refused-command", |bench| Box::pin(refused_command(bench))),
];

async fn output(bench: &Bench) -> Checked {
    let (output, _) = bench.run(r"cat marker; printf ' err ' >&2; printf '\377\000\n'").await?;
    same("the output of both streams", output.escape_ascii().to_string(), r"here err \xff\x00\n")
}

async fn exit(bench: &Bench) -> Checked {
    // The child holds the pipe for longer than the check may take.
    let process = bench.begin("sleep 600 & exit 7").await?;
    same("the exit code", finish(&*process).await?.1, 7)?;
    same("the event after the exit", process.next().await.map_err(failed("`next`"))?, ProcessEvent::Exited(7))
}

async fn dropped_wait(bench: &Bench) -> Checked {
    let process = bench.begin("seq 200000").await?;
    let mut output = Vec::new();
    loop {
        let event = match process.next().now_or_never() {
            Some(event) => event,
            None => {
                tokio::task::yield_now().await;
                process.next().await
            }
        };
        match event.map_err(failed("`next`"))? {
            ProcessEvent::Output(more) => output.extend(more),
            ProcessEvent::Exited(_) => break,
            _ => {}
        }
    }
    let expected: String = (1..=200_000).map(|number| format!("{number}\n")).collect();
    require(output == expected.as_bytes(), "no output may be lost or reordered, even if a `next` is dropped")
}

async fn unread_flood(bench: &Bench) -> Checked {
    let flood = bench.begin("head -c 16000000 /dev/zero; echo > flooded").await?;
    until(&*flood, "\0").await?;
    // Twice as much, so that the first would be through if nothing held it back.
    let (output, code) = bench.run("head -c 32000000 /dev/zero").await?;
    same("another command's length of output and exit code", (output.len(), code), (32_000_000, 0))?;
    require(bench.texts(&["flooded"]).await? == "-", "a command must block while nobody reads it")?;
    same("the exit code of the flood, once it is read", finish(&*flood).await?.1, 0)
}

async fn no_terminal(bench: &Bench) -> Checked {
    let process = bench.begin("! test -t 0 && cat && echo ended && sleep 600").await?;
    until(&*process, "ended").await?;
    require(process.write(b"x\n").await.is_err(), "a write to a command without a terminal must fail")
}

async fn terminal(bench: &Bench) -> Checked {
    let mut command = bench.command(r#"test -t 0 && echo ready && read line && echo "<$line>""#).await?;
    command.tty = true;
    let process = bench.spawn(command).await?;
    until(&*process, "ready").await?;
    process.write("typéd\n".as_bytes()).await.map_err(failed("`write`"))?;
    let (output, code) = finish(&*process).await?;
    require(
        code == 0 && String::from_utf8_lossy(&output).contains("<typéd>"),
        "what is typed must reach the command",
    )
}

async fn signals(bench: &Bench) -> Checked {
    let process = bench.begin("trap 'exit 5' INT; echo ready; while :; do sleep 1; done").await?;
    until(&*process, "ready").await?;
    process.interrupt();
    same("the exit code of a command that traps an interrupt", finish(&*process).await?.1, 5)?;

    let process = bench.begin("trap '' INT TERM; echo ready; sleep 600").await?;
    until(&*process, "ready").await?;
    process.kill();
    require(finish(&*process).await?.1 > 128, "a killed command must end with 128 plus a signal's number")
}

async fn dropped_process(bench: &Bench) -> Checked {
    same("the end of `mkfifo`", bench.run("mkfifo pipe").await?, (Vec::new(), 0))?;
    // The watcher ends when the last writer has gone, or fails if the child lives to write.
    let watcher = bench.begin("exec < pipe; ! read line").await?;
    let process = bench.begin("exec 3> pipe; (sleep 30; echo alive >&3) & echo ready; wait").await?;
    until(&*process, "ready").await?;
    drop(process);
    require(finish(&*watcher).await?.1 == 0, "dropping a process must end its whole group")
}

async fn refused_command(bench: &Bench) -> Checked {
    let (call, mut command) = (bench.call.without_questions(), bench.command("printf ran > effect").await?);
    command.access = Access::Escalated;
    let command = bench.environment.settle(command);
    same("a command that is settled twice", bench.environment.settle(command.clone()), command.clone())?;
    let verdict = bench.environment.judge(&call, Action::Command(&command)).await;
    let result = match bench.environment.spawn(&call, command).await {
        Ok(process) => finish(&*process).await.map(|_| Ok(()))?,
        Err(error) => Err(error),
    };
    keeps_to(&verdict, result)?;
    same("the command's file", bench.texts(&["effect"]).await?, if allows(&verdict) { "ran" } else { "-" })
}
