//! Who is asked, about what, and what a refusal tells the model.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;
use toolyard_extension_api::{
    Access, ApprovalPolicy, ApprovalRequest, Approver, Decision, Environment, Grants, JsonSchema,
    Permissions, ProcessEvent, SandboxMode, ShellCommand, ToolInvocation, async_trait, json, schemars, serde,
    tool_fn,
};
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::Probe;

type Decide = Box<dyn Fn(&ToolInvocation) -> Decision + Send + Sync>;

/// An approver that records each request's reason and standing offer.
pub(crate) struct Person {
    decide: Decide,
    asked: Mutex<Vec<(String, Option<String>)>>,
}

impl Person {
    pub(crate) fn who(decide: impl Fn(&ToolInvocation) -> Decision + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { decide: Box::new(decide), asked: Mutex::default() })
    }

    pub(crate) fn saying(decision: Decision) -> Arc<Self> {
        Self::who(move |_| decision.clone())
    }

    /// The requests since the last look.
    pub(crate) fn asked(&self) -> Vec<(String, Option<String>)> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }
}

#[async_trait]
impl Approver for Person {
    async fn approve(&self, call: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        assert_eq!(request.environment_id.as_deref(), Some("local"));
        self.asked.lock().unwrap().push((request.reason.clone(), request.standing.clone()));
        (self.decide)(call)
    }
}

#[derive(serde::Deserialize, JsonSchema)]
#[serde(crate = "self::serde")]
struct Nothing {}

/// Runs `test` inside a call of a new thread.
pub(crate) async fn in_call(person: Option<&Arc<Person>>, test: impl AsyncFnOnce(&ToolInvocation)) {
    let mut calls = Calls::new(person);
    test(&calls.next().await).await;
}

/// Opens calls of one thread. A call remembers its answers, so a question is asked again only in the next one.
pub(crate) struct Calls {
    probe: Probe,
    opened: UnboundedReceiver<ToolInvocation>,
    running: JoinSet<()>,
}

impl Calls {
    pub(crate) fn new(person: Option<&Arc<Person>>) -> Self {
        let (sender, opened) = unbounded_channel();
        let mut agent = Probe::agent().tool(tool_fn("hold", "Lends its call.", move |_: Nothing, call| {
            sender.send(call).ok();
            async {
                std::future::pending::<()>().await;
                Ok(0)
            }
        }));
        if let Some(person) = person {
            agent = agent.capability::<dyn Approver>(person.clone());
        }
        Self { probe: Probe::new(agent), opened, running: JoinSet::new() }
    }

    /// Ends the last call. The new one goes on until the next, or until this is dropped.
    pub(crate) async fn next(&mut self) -> ToolInvocation {
        self.running.shutdown().await;
        let probe = self.probe.clone();
        self.running.spawn(async move { drop(probe.call("hold", json!({})).await) });
        self.opened.recv().await.unwrap()
    }
}

/// A workspace, and beside it a folder that no sandbox makes writable.
pub(crate) struct Folders {
    _root: TempDir,
    pub(crate) work: PathBuf,
    pub(crate) outside: PathBuf,
}

impl Folders {
    pub(crate) fn new() -> Self {
        let root = TempDir::new().unwrap();
        let [work, outside] =
            ["work", "work-outside"].map(|name| root.path().canonicalize().unwrap().join(name));
        [&work, &outside].into_iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        Self { _root: root, work, outside }
    }

    pub(crate) fn environment(&self, approval: ApprovalPolicy) -> LocalEnvironment {
        LocalEnvironment::new(&self.work).unwrap().approval_policy(approval)
    }

    fn command(&self, script: &str, access: Access, prefix: &[&str]) -> ShellCommand {
        let mut command = ShellCommand::new(script, &self.work);
        command.access = access;
        command.prefix_rule =
            (!prefix.is_empty()).then(|| prefix.iter().map(|word| word.to_string()).collect());
        command
    }
}

pub(crate) fn writing(path: &Path) -> Permissions {
    let mut permissions = Permissions::default();
    permissions.write.push(path.to_owned());
    permissions
}

/// The exit code, or the refusal.
async fn run(
    environment: &LocalEnvironment,
    call: &ToolInvocation,
    command: ShellCommand,
) -> Result<i32, String> {
    let process = environment.spawn(call, command).await.map_err(|error| error.to_string())?;
    loop {
        if let ProcessEvent::Exited(code) = process.next().await.unwrap() {
            return Ok(code);
        }
    }
}

fn denier() -> Arc<Person> {
    Person::saying(Decision::Deny("not today".into()))
}

#[tokio::test]
async fn an_escalation_runs_only_with_consent() {
    let folders = Folders::new();
    let made = folders.outside.join("made");
    let (no, yes) = (denier(), Person::saying(Decision::Allow));
    for (approval, person, refusal, asks) in [
        (ApprovalPolicy::Never, Some(&yes), Some("approval policy is Never; reject command: "), 0),
        (ApprovalPolicy::OnRequest, None, Some("this host has no approver"), 0),
        (ApprovalPolicy::OnRequest, Some(&no), Some("command rejected: approval was denied (not today)"), 1),
        (ApprovalPolicy::OnRequest, Some(&yes), None, 1),
    ] {
        in_call(person, async |call| {
            let command = folders.command("touch ../work-outside/made", Access::Escalated, &[]);
            let result = run(&folders.environment(approval), call, command).await;
            match refusal {
                Some(text) => assert!(result.as_ref().unwrap_err().contains(text), "{result:?}"),
                None => assert_eq!(result, Ok(0)),
            }
        })
        .await;
        assert_eq!(made.exists(), refusal.is_none());
        assert_eq!(person.map_or(0, |person| person.asked().len()), asks);
    }
}

#[tokio::test]
async fn only_an_unconfined_prefix_leaves_the_sandbox_unasked() {
    let (folders, person) = (Folders::new(), denier());
    let made = folders.outside.join("made");
    let mut calls = Calls::new(Some(&person));
    let touch = |access| folders.command("touch ../work-outside/made", access, &[]);
    for approval in [ApprovalPolicy::Never, ApprovalPolicy::OnRequest, ApprovalPolicy::Untrusted] {
        let approved = folders.environment(approval).approved_prefix(["touch"]);
        assert_eq!(run(&approved, &calls.next().await, touch(Access::Default)).await, Ok(1));
        assert_eq!(person.asked(), []);
        for access in [Access::Escalated, Access::Additional(writing(&folders.outside))] {
            assert!(run(&approved, &calls.next().await, touch(access.clone())).await.is_err());
            assert_eq!(person.asked().len(), usize::from(approval != ApprovalPolicy::Never));
            assert!(!made.exists());
            let unconfined = folders.environment(approval).unconfined_prefix(["touch"]);
            assert_eq!(run(&unconfined, &calls.next().await, touch(access)).await, Ok(0));
            std::fs::remove_file(&made).unwrap();
        }
    }
}

#[tokio::test]
async fn a_prefix_covers_only_plain_commands() {
    let (folders, person) = (Folders::new(), denier());
    let environment = folders
        .environment(ApprovalPolicy::OnRequest)
        .unconfined_prefix(["git", "status"])
        .unconfined_prefix(["git", "log"])
        .unconfined_prefix(["find"])
        .unconfined_prefix(["sort"]);
    let mut calls = Calls::new(Some(&person));
    let escalated = |script: &str| folders.command(script, Access::Escalated, &[]);
    for script in [
        "git status",
        " git  'status' \"-s\";\n",
        "git status && git log -n 1 HEAD~1 || git status\ngit log | sort -r",
        "git log --grep='a; $(b)' --oneline",
        "find . -name '*.rs'",
    ] {
        assert!(run(&environment, &calls.next().await, escalated(script)).await.is_ok(), "{script}");
    }
    assert_eq!(person.asked(), []);

    let long = format!("git status {}", "x".repeat(20_000));
    for script in [
        "git status; rm x",
        "git status\nrm x",
        "git status | cat",
        "git status & rm x",
        "git status &",
        "git statusx",
        "git status $(rm x)",
        "git status \"`rm x`\"",
        "git status \"$HOME\"",
        "git status <(rm x)",
        "git status > x",
        "> x git status",
        "git status <<E\nE",
        "GIT_DIR=x git status",
        "(git status)",
        "g?t status",
        "./git status",
        "git status\\\nx",
        "git status\r",
        "git\u{a0}status",
        "git status 'open",
        "git -c core.fsmonitor=x status",
        "git log --output=x",
        "git log --out\\put=x",
        "git log {--output=x,-1}",
        "find . -exec rm '{}' +",
        "find . -de'lete'",
        "find . *",
        "sort -ro x",
        "sort --out=x",
        "",
        &long,
    ] {
        assert!(run(&environment, &calls.next().await, escalated(script)).await.is_err(), "{script}");
        assert_eq!(person.asked().len(), 1, "{script}");
    }
    let (mut other_shell, mut terminal) = (escalated("git status"), escalated("git status"));
    other_shell.shell = Some("sh".into());
    terminal.tty = true;
    for command in [other_shell, terminal] {
        assert!(run(&environment, &calls.next().await, command).await.is_err());
        assert_eq!(person.asked().len(), 1);
    }
}

#[tokio::test]
async fn untrusted_asks_for_all_but_harmless_commands() {
    let (folders, person) = (Folders::new(), denier());
    let environment =
        folders.environment(ApprovalPolicy::Untrusted).sandbox_mode(SandboxMode::DangerFullAccess);
    let mut calls = Calls::new(Some(&person));
    let harmless =
        ["ls *.rs", "cat a | sort | uniq -c", "sed -n 1,5p a", "git diff --stat", "grep \"a\\|b\" x"];
    let others = [
        "touch x",
        "ls; touch x",
        "echo a > x",
        "./ls",
        "sed -i s/a/b/ x",
        "sed -n 'w x p' a",
        "uniq a x",
        "sort *",
        "rg --pre sh a",
        "git branch x",
        "git -c a=b log",
        "git commit",
        "find . -delete",
    ];
    for script in harmless.into_iter().chain(others) {
        let ran = run(&environment, &calls.next().await, folders.command(script, Access::Default, &[]))
            .await
            .is_ok();
        assert_eq!(ran, harmless.contains(&script), "{script}");
        assert_eq!(person.asked().len(), usize::from(!ran), "{script}");
    }
}

#[tokio::test]
async fn a_prefix_rule_is_offered_only_if_it_matches_and_is_narrow() {
    let (folders, person) = (Folders::new(), denier());
    let environment = folders.environment(ApprovalPolicy::OnRequest);
    let mut calls = Calls::new(Some(&person));
    for (script, prefix, offered) in [
        ("cargo test -q", "cargo test", true),
        ("python3 -m pytest -q", "python3 -m pytest", true),
        ("npm run build", "npm run build", true),
        ("cargo test", "rm", false),
        ("cargo test; rm x", "cargo test", false),
        ("/usr/bin/python3.12 a.py", "/usr/bin/python3.12", false),
        ("bash -c ls", "bash -c", false),
        ("env A=1 ls", "env A=1", false),
        ("timeout 5 ls", "timeout 5", false),
        ("git status", "git", false),
        ("uv run a.py", "uv run", false),
    ] {
        let command = folders.command(script, Access::Escalated, &prefix.split(' ').collect::<Vec<_>>());
        run(&environment, &calls.next().await, command).await.unwrap_err();
        let standing = offered.then(|| format!("commands that start with `{prefix}`, outside the sandbox"));
        assert_eq!(person.asked()[0].1, standing, "{script}");
    }
}

#[tokio::test]
async fn a_prefix_rule_lasts_for_its_thread_if_the_person_says_so() {
    let folders = Folders::new();
    let environment = folders.environment(ApprovalPolicy::OnRequest);
    for (decision, asks) in
        [(Decision::AllowForThread, 1), (Decision::AllowForThread, 1), (Decision::Allow, 2)]
    {
        let person = Person::saying(decision);
        in_call(Some(&person), async |call| {
            for script in ["touch a", "touch b"] {
                let command = folders.command(script, Access::Escalated, &["touch"]);
                assert_eq!(run(&environment, call, command).await, Ok(0));
            }
        })
        .await;
        assert_eq!(person.asked().len(), asks);
    }
}

/// These need a machine that can confine.
#[cfg(target_os = "linux")]
mod confined {
    use super::*;

    #[tokio::test]
    async fn consent_to_run_in_the_sandbox_does_not_cover_leaving_it() {
        let (folders, person) = (Folders::new(), Person::saying(Decision::AllowForThread));
        let environment = folders.environment(ApprovalPolicy::Untrusted);
        in_call(Some(&person), async |call| {
            for (script, access, asks) in [
                ("touch a", Access::Default, 1),
                ("touch b && ls", Access::Default, 0),
                ("touch c", Access::Additional(writing(&folders.outside)), 1),
                ("touch d", Access::Additional(writing(&folders.outside)), 0),
                ("touch e", Access::Escalated, 1),
                ("ls", Access::Escalated, 1),
            ] {
                assert_eq!(run(&environment, call, folders.command(script, access, &["touch"])).await, Ok(0));
                assert_eq!(person.asked().len(), asks, "{script}");
            }
        })
        .await;
    }

    #[tokio::test]
    async fn additional_access_lasts_for_one_command_and_a_grant_for_more() {
        let (folders, person) = (Folders::new(), Person::saying(Decision::Allow));
        let environment = folders.environment(ApprovalPolicy::OnRequest).sandbox_mode(SandboxMode::ReadOnly);
        let more = Access::Additional(writing(&folders.work.join("../work-outside")));
        in_call(Some(&person), async |call| {
            let write = async |access: &Access| {
                run(&environment, call, folders.command("mktemp ../work-outside/XXXXXX", access.clone(), &[]))
                    .await
            };
            assert_eq!(write(&more).await, Ok(0));
            let reason = format!("the command asks for write access to {}", folders.outside.display());
            assert_eq!(person.asked(), [(reason, None)]);
            assert_eq!(write(&Access::Default).await, Ok(1));

            Grants::add(
                call.turn().data(),
                Grants::permissions("local", &writing(&folders.outside)).unwrap(),
            );
            assert_eq!((write(&Access::Default).await, write(&more).await), (Ok(0), Ok(0)));
            assert_eq!(person.asked(), []);
        })
        .await;
    }

    #[tokio::test]
    async fn additional_access_does_not_follow_a_link_made_while_approval_waits() {
        let folders = Folders::new();
        let (asked, target) = (folders.outside.join("new"), folders.outside.clone());
        let access = Access::Additional(writing(&asked));
        let person = Person::who(move |_| {
            std::os::unix::fs::symlink(&target, &asked).unwrap();
            Decision::Allow
        });
        in_call(Some(&person), async |call| {
            let environment = folders.environment(ApprovalPolicy::OnRequest);
            let refusal = run(&environment, call, folders.command("true", access, &[])).await.unwrap_err();
            assert!(refusal.contains("changed while approval waited"), "{refusal}");
        })
        .await;
    }

    #[tokio::test]
    async fn without_confinement_even_an_approved_command_is_put_to_a_person() {
        use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

        let (folders, person) = (Folders::new(), Person::saying(Decision::Allow));
        // The environments are made on a thread to which the kernel seems to lack Landlock.
        let make = || {
            let (rules, missing) = ([(libc::SYS_landlock_create_ruleset, Vec::new())], libc::ENOSYS as u32);
            let arch = std::env::consts::ARCH.try_into().unwrap();
            let filter =
                SeccompFilter::new(rules.into(), SeccompAction::Allow, SeccompAction::Errno(missing), arch);
            seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
            [ApprovalPolicy::Never, ApprovalPolicy::OnRequest]
                .map(|approval| folders.environment(approval).approved_prefix(["ls"]))
        };
        let [never, on_request] = std::thread::scope(|scope| scope.spawn(make).join().unwrap());
        in_call(Some(&person), async |call| {
            let ls = || folders.command("ls", Access::Default, &[]);
            let refusal = run(&never, call, ls()).await.unwrap_err();
            assert!(
                refusal
                    .starts_with("approval policy is Never; reject command: the sandbox cannot be enforced")
            );
            assert_eq!(person.asked(), []);
            assert_eq!(run(&on_request, call, ls()).await, Ok(0));
            assert!(person.asked()[0].0.ends_with("would run unconfined"));
        })
        .await;
    }
}
