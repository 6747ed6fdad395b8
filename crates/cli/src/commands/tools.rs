//! `toolyard tools`

use clap::Args;
use serde::Serialize;
use toolyard::mcp::ServerStatus;
use toolyard::{Concurrency, OmittedTool, PlannedTool, ToolExposure, ToolName, ToolSpec};

use crate::args::Options;
use crate::failure::Failure;
use crate::host::{self, Model};
use crate::{config, interrupt, terminal};

#[derive(Args)]
pub(crate) struct Tools {
    /// Explain one tool, given as `tool` or `namespace.tool`
    #[arg(long, value_name = "NAME")]
    why: Option<String>,
    /// Print JSON, with each tool's spec
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing<'a> {
    tools: Vec<Planned<'a>>,
    omitted: Vec<Omitted<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    servers: Vec<ServerStatus>,
}

#[derive(Serialize)]
struct Planned<'a> {
    #[serde(flatten)]
    name: &'a ToolName,
    source: &'a str,
    exposure: ToolExposure,
    visible: bool,
    concurrency: Concurrency,
    estimated_tokens: usize,
    reason: &'a str,
    spec: &'a ToolSpec,
}

#[derive(Serialize)]
struct Omitted<'a> {
    #[serde(flatten)]
    name: &'a ToolName,
    source: &'a str,
    reason: &'a str,
}

impl Tools {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        let host = host::load(options, &config::home()?, Model::Absent)?;
        let survey = async { (host.settled_plan().await, host.mcp.servers()) };
        let (router, servers) = host.closing(interrupt::guard(survey)).await?;
        let error = router.error();
        for diagnostic in router.diagnostics().filter(|diagnostic| Some(*diagnostic) != error) {
            terminal::warning(&diagnostic.message);
        }

        let mut listing = Listing {
            tools: router.plan().tools().map(Planned::from).collect(),
            omitted: router.plan().omitted().iter().map(Omitted::from).collect(),
            servers,
        };
        if let Some(name) = &self.why {
            listing.keep_only(&name.as_str().into())?;
        }
        terminal::delivered(match (self.json, &self.why) {
            (true, _) => terminal::print_json(&listing),
            (false, Some(_)) => terminal::print(&listing.explanation()),
            (false, None) => terminal::print(&listing.overview()),
        })?;
        error.map_or(Ok(()), |error| Err(Failure::Failed(error.message.clone())))
    }
}

impl Listing<'_> {
    /// A name can stay more than once: for the tool that won it, and for those that lost.
    fn keep_only(&mut self, name: &ToolName) -> Result<(), Failure> {
        let mut names =
            self.tools.iter().map(|tool| tool.name).chain(self.omitted.iter().map(|tool| tool.name));
        let namesake = names.find(|known| known.name() == name.name());
        self.tools.retain(|tool| tool.name == name);
        self.omitted.retain(|tool| tool.name == name);
        if !(self.tools.is_empty() && self.omitted.is_empty()) {
            return Ok(());
        }
        let advice =
            namesake.map_or("`toolyard tools` lists them all".into(), |known| format!("try {known}"));
        Err(Failure::Usage(format!("no source offers a tool named {name}; {advice}")))
    }

    fn overview(&self) -> String {
        let header = ["TOOL", "SOURCE", "EXPOSURE", "VISIBLE", "TOKENS"].map(String::from);
        let mut text = terminal::table([header].into_iter().chain(self.tools.iter().map(|tool| {
            let (exposure, tokens) = (word(tool.exposure), tool.estimated_tokens.to_string());
            [tool.name.to_string(), tool.source.into(), exposure, yes_or_no(tool.visible), tokens]
        })));
        let visible = self.tools.iter().filter(|tool| tool.visible);
        let tokens: usize = visible.clone().map(|tool| tool.estimated_tokens).sum();
        let (visible, all) = (visible.count(), self.tools.len());
        text += &format!("\n{visible} of {all} visible, at about {tokens} tokens in each request.\n");

        if !self.omitted.is_empty() {
            let header = ["LEFT OUT", "SOURCE", "REASON"].map(String::from);
            let rows = self
                .omitted
                .iter()
                .map(|tool| [tool.name.to_string(), tool.source.into(), tool.reason.into()]);
            text += "\n";
            text += &terminal::table([header].into_iter().chain(rows));
        }
        if !self.servers.is_empty() {
            let header = ["MCP SERVER", "STATE", "TOOLS", "DETAIL"].map(String::from);
            let rows = self.servers.iter().map(|server| {
                let tools = format!("{}{}", server.tools, if server.cached { " (cached)" } else { "" });
                let protocol = server.protocol_version.as_ref().map(|version| format!("protocol {version}"));
                let detail = server.error.clone().or(protocol).unwrap_or_default();
                [server.name.clone(), server.state.to_string(), tools, detail]
            });
            text += "\n";
            text += &terminal::table([header].into_iter().chain(rows));
        }
        text
    }

    fn explanation(&self) -> String {
        let facts = |rows: &[(&str, String)]| {
            terminal::table(rows.iter().map(|(label, value)| [format!("  {label}"), value.clone()]))
        };
        let planned = self.tools.iter().map(|tool| {
            let facts = facts(&[
                ("source", tool.source.into()),
                ("exposure", word(tool.exposure)),
                ("visible", yes_or_no(tool.visible)),
                ("reason", tool.reason.into()),
                ("concurrency", word(tool.concurrency)),
                ("tokens", format!("about {}", tool.estimated_tokens)),
            ]);
            format!("{} is in the plan.\n{facts}", tool.name)
        });
        let omitted = self.omitted.iter().map(|tool| {
            let facts = facts(&[("source", tool.source.into()), ("reason", tool.reason.into())]);
            format!("{} is left out: a model can neither see nor call it.\n{facts}", tool.name)
        });
        planned.chain(omitted).collect::<Vec<_>>().join("\n")
    }
}

impl<'a> From<&'a PlannedTool> for Planned<'a> {
    fn from(tool: &'a PlannedTool) -> Self {
        Self {
            name: tool.name(),
            source: tool.source(),
            exposure: tool.exposure(),
            visible: tool.is_visible(),
            concurrency: tool.concurrency(),
            estimated_tokens: tool.estimated_tokens(),
            reason: tool.reason(),
            spec: tool.spec(),
        }
    }
}

impl<'a> From<&'a OmittedTool> for Omitted<'a> {
    fn from(tool: &'a OmittedTool) -> Self {
        Self { name: tool.name(), source: tool.source(), reason: tool.reason() }
    }
}

/// An enum's value as `--json` spells it.
fn word(choice: impl Serialize) -> String {
    serde_json::to_value(choice).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}

fn yes_or_no(answer: bool) -> String {
    if answer { "yes" } else { "no" }.into()
}
