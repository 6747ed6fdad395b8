//! The questions that a thread has left open, and the commands that answer them.

use toolyard::approvals::{Asks, OpenQuestion, Subject};
use toolyard::schemas::Json;
use toolyard::tools::Secrets;
use toolyard_config::shell_word;

use super::output::one_line;
use super::page::Page;

/// A command line that resumes a thread, quoted for a POSIX shell.
pub(crate) struct ResumeCommand {
    thread: String,
    options: Vec<String>,
}

impl ResumeCommand {
    pub(crate) fn with_options(options: impl IntoIterator<Item = String>) -> Self {
        Self { thread: String::new(), options: options.into_iter().collect() }
    }

    /// For this thread. A key that was passed with `-c` is masked.
    pub(crate) fn of(self, thread: &str, secrets: &Secrets) -> Self {
        let options = self.options.iter().map(|option| secrets.mask(option).into_owned()).collect();
        Self { thread: thread.to_owned(), options }
    }

    /// To go on past the limit that `advice` names, which a `-c` of this run may have set.
    pub(crate) fn without_limit(&self, advice: &str) -> String {
        let is_limit = |word: &String| {
            word.split_once('=').is_some_and(|(key, _)| advice.contains(&format!("`{}`", key.trim())))
        };
        let next = self.options.iter().skip(1).map(Some).chain([None]);
        let kept = self
            .options
            .iter()
            .zip(next)
            .filter(|(word, next)| !is_limit(word) && !next.is_some_and(is_limit));
        self.line(kept.map(|(word, _)| &**word))
    }

    fn with(&self, flag: &str, value: &str) -> String {
        format!("    {}", self.line([flag, value].into_iter().chain(self.options.iter().map(String::as_str))))
    }

    fn line<'a>(&'a self, options: impl Iterator<Item = &'a str>) -> String {
        let words = ["toolyard", "run", "--resume", &self.thread].into_iter().chain(options);
        one_line(&words.map(shell_word).collect::<Vec<_>>().join(" ")).to_string()
    }
}

pub(crate) fn waiting(questions: &[OpenQuestion], command: &ResumeCommand) -> String {
    questions.iter().map(|question| describe(question, command)).collect()
}

fn describe(question: &OpenQuestion, command: &ResumeCommand) -> String {
    let (mut page, id) = (Page::for_output(), &question.call_id);
    page.say("This call waits:");
    page.item(&format!("{id}: {}", question.tool));
    page.quote(&question.input);
    match &question.asks {
        Asks::Approval { reasons, subjects, .. } => {
            page.say("It needs approval, because:");
            reasons.iter().for_each(|reason| page.item(reason));
            subjects.iter().for_each(|subject| describe_subject(&mut page, subject));
            page.say("To let it run:");
            page.say(&command.with("--approve", id));
        }
        Asks::Answers { questions } => {
            questions.iter().for_each(|question| page.question("The model", question));
            let by_id = Json::object(questions.iter().map(|it| (&it.id, "ANSWER")));
            let form = if questions.len() == 1 { "ANSWER".into() } else { by_id.to_string() };
            page.say("To answer, with a number or your own words:");
            page.say(&command.with("--answer", &format!("{id}={form}")));
        }
        _ => {
            page.say("To give its result:");
            page.say(&command.with("--answer", &format!("{id}=RESULT")));
        }
    }
    page.say("To refuse it:");
    page.say(&command.with("--deny", id));
    page.into_text()
}

fn describe_subject(page: &mut Page, subject: &Subject) {
    match subject {
        Subject::Command { script, workdir, .. } => {
            page.say("In the folder:");
            page.item(workdir);
            page.say("It would run:");
            page.quote(script);
        }
        Subject::FileChanges { paths, .. } => {
            page.say("It would change:");
            paths.iter().for_each(|path| page.item(path));
        }
        Subject::Permissions { network, read, write, .. } => {
            page.say("It would let later commands and patches:");
            if *network {
                page.item("use the network");
            }
            read.iter().for_each(|path| page.item(&format!("read {path}")));
            write.iter().for_each(|path| page.item(&format!("write {path}")));
        }
        _ => {}
    }
}
