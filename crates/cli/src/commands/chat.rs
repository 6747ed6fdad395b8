//! `toolyard chat`

mod choice;
mod conversation;
mod slash;

use std::path::PathBuf;

use clap::Args;

use self::conversation::Conversation;
use self::slash::{COMMANDS, Input};
use crate::failure::Failure;
use crate::options::{Options, with_script_at};
use crate::terminal::{self, Editor, Typed};
use crate::{interrupt, saved};

#[derive(Args, Default)]
pub(crate) struct Chat {
    /// Continue the thread with this id, or with `last` the latest one of this folder
    #[arg(long, value_name = "ID|last")]
    resume: Option<String>,
    /// Play this script in place of a model
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

impl Chat {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        let config = with_script_at(options.config()?.late_model(), self.script.as_deref())?;
        let mut resumed = None;
        if let Some(choice) = &self.resume {
            resumed = Some(saved::id(&config.threads()?, choice, options).await?);
        }
        let host = options.load(&config)?;
        if let Some(advice) = host.getting_started() {
            terminal::tell(&advice);
            return Err(Failure::Told(2));
        }
        let editor = Editor::open(config.home().join("history"), COMMANDS.map(|[name, ..]| name).into())?;
        let signals = interrupt::Conversation::watch()?;
        // They have until the first prompt is typed.
        host.mcp().start();
        host.closing(async {
            let mut conversation = Conversation::new(host.clone(), signals, options.model.clone());
            let talked = talk(&mut conversation, editor, resumed).await;
            talked.and(conversation.close().await)
        })
        .await
    }
}

async fn talk(
    conversation: &mut Conversation,
    mut editor: Editor,
    resumed: Option<String>,
) -> Result<(), Failure> {
    conversation.greet();
    match resumed {
        Some(id) => conversation.resume(&id).await?,
        None => conversation.start().await?,
    }
    let (ended, mut is_leaving) = (conversation.ended(), false);
    loop {
        terminal::tell("\n");
        let typed = editor.read(conversation.prompt(), &conversation.secrets(), &ended).await?;
        let text = match typed {
            Typed::Text(text) => text,
            Typed::Nothing if !std::mem::replace(&mut is_leaving, true) => {
                terminal::note("To leave, press Ctrl-C again, or Ctrl-D.");
                continue;
            }
            Typed::Nothing | Typed::End => return Ok(()),
        };
        is_leaving = false;
        let result = match Input::read(&text) {
            Input::Empty => Ok(()),
            Input::Exit => return Ok(()),
            Input::Prompt => conversation.say(text).await,
            Input::Command(name, argument) => slash::run(conversation, name, argument).await,
        };
        match result {
            _ if ended.is_cancelled() => return Err(Failure::Interrupted),
            Err(Failure::Usage(message) | Failure::Failed(message)) => terminal::error(&message),
            Err(_) => terminal::note("Interrupted. The thread is kept."),
            Ok(()) => {}
        }
    }
}
