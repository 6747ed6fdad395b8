//! `toolyard mcp prompts` and `prompt`

use clap::Args;
use toolyard::mcp::Mcp;
use toolyard::models::ContentItem;
use toolyard_config::Config;

use super::login::failure;
use crate::failure::Failure;
use crate::{interrupt, terminal};

pub(super) async fn list(mcp: &Mcp, server: &str, json: bool) -> Result<(), Failure> {
    let listed = interrupt::guard(mcp.prompts(server)).await;
    mcp.shutdown().await;
    let prompts = listed?.map_err(|error| failure(mcp, server, error))?;
    if json {
        return terminal::delivered(terminal::print_json(&prompts));
    } else if prompts.is_empty() {
        terminal::note(&format!("The MCP server {server} offers no prompts."));
        return Ok(());
    }
    let rows = prompts.into_iter().map(|prompt| {
        let arguments = prompt.arguments.iter().map(|argument| match argument.required {
            true => format!("{}=", argument.name),
            false => format!("[{}=]", argument.name),
        });
        [
            prompt.name,
            Vec::from_iter(arguments).join(" "),
            prompt.description.or(prompt.title).unwrap_or_default(),
        ]
    });
    let head = ["PROMPT", "ARGUMENTS", "DESCRIPTION"].map(String::from);
    terminal::delivered(terminal::print(&terminal::table([head].into_iter().chain(rows))))
}

#[derive(Args)]
pub(crate) struct Prompt {
    /// The server's name
    server: String,
    /// The prompt's name
    name: String,
    /// What it takes
    #[arg(value_name = "ARGUMENT=TEXT", value_parser = assignment)]
    arguments: Vec<(String, String)>,
    /// Print its messages as a JSON array, with their roles and images
    #[arg(long)]
    json: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, text)| (name.into(), text.into())).ok_or("write it as ARGUMENT=TEXT")
}

impl Prompt {
    pub(super) async fn execute(self, config: &Config) -> Result<(), Failure> {
        let mcp = &config.mcp_server(&self.server)?;
        let got = interrupt::guard(mcp.prompt(&self.server, &self.name, self.arguments)).await;
        mcp.shutdown().await;
        let messages = got?.map_err(|error| failure(mcp, &self.server, error))?;
        if self.json {
            return terminal::delivered(terminal::print_json(&messages));
        }
        let is_dialogue = messages.iter().any(|message| message.from_assistant);
        let texts = messages.iter().map(|message| {
            let role = if !is_dialogue {
                ""
            } else if message.from_assistant {
                "Assistant: "
            } else {
                "User: "
            };
            match &message.content {
                ContentItem::InputText(part) => format!("{role}{}\n", part.text),
                _ => format!("{role}[image]\n"),
            }
        });
        terminal::delivered(terminal::print(&Vec::from_iter(texts).join("\n")))
    }
}
