//! `toolyard tools`

use clap::{Args, ValueEnum};
use serde::Serialize;
use toolyard::mcp::{ServerState, ServerStatus};
use toolyard::planning::{OmittedTool, PlannedTool};
use toolyard::{Concurrency, Role, ThreadOptions, ToolExposure, ToolName, ToolSpec};

use crate::failure::Failure;
use crate::options::Options;
use crate::{interrupt, terminal};

#[derive(Args)]
pub(crate) struct Tools {
    /// Explain one tool, given as `tool` or `namespace.tool`
    #[arg(long, value_name = "NAME")]
    why: Option<String>,
    /// Print JSON, with each tool's spec
    #[arg(long)]
    json: bool,
    /// Plan for a thread in this role, in place of the root thread
    #[arg(long, value_enum)]
    role: Option<ThreadRole>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ThreadRole {
    /// An agent that the root thread has started
    Child,
    /// A reviewer, which may only run commands and view images
    Guardian,
}

impl From<ThreadRole> for Role {
    fn from(role: ThreadRole) -> Self {
        match role {
            ThreadRole::Child => Self::new("child").with_depth(1),
            ThreadRole::Guardian => toolyard::guardian_role(),
        }
    }
}

#[derive(Serialize)]
struct Listing<'a> {
    tools: Vec<Planned<'a>>,
    omitted: Vec<Omitted<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    servers: Vec<ServerStatus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    instruction_files: Vec<Instructing>,
}

#[derive(Serialize)]
struct Instructing {
    path: String,
    bytes: usize,
    cut_bytes: usize,
}

#[derive(Serialize)]
struct Planned<'a> {
    #[serde(flatten)]
    name: &'a ToolName,
    #[serde(skip_serializing_if = "Option::is_none")]
    moved_from: Option<&'a ToolName>,
    source: &'a str,
    exposure: ToolExposure,
    visible: bool,
    concurrency: Concurrency,
    estimated_tokens: usize,
    reason: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<&'a str>,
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
        let host = options.load(&options.config()?.without_model().without_embeddings())?;
        let name = self.why.as_deref().map(ToolName::from);
        let survey = async {
            host.mcp().settled().await;
            host.check_guards().await?;
            let thread = self
                .role
                .into_iter()
                .map(Role::from)
                .fold(host.agent().thread_options(), ThreadOptions::role);
            let owner = name.as_ref().and_then(|name| host.mcp().server_of(name.namespace()?));
            let router = thread.start().plan().await;
            let reading = host.instruction_files().read(router.step()).await;
            Ok::<_, Failure>((router, reading, host.mcp().servers(), owner))
        };
        let (router, reading, servers, owner) = host.closing(interrupt::guard(survey)).await??;
        let error = router.error();
        for diagnostic in router.diagnostics().filter(|diagnostic| Some(*diagnostic) != error) {
            terminal::warning(&diagnostic.message);
        }
        reading.warnings().iter().for_each(|warning| terminal::warning(warning));

        let files = reading.files().iter().filter(|_| name.is_none()).map(|file| Instructing {
            path: file.path().to_string_lossy().into(),
            bytes: file.text().len(),
            cut_bytes: file.cut_bytes(),
        });
        let mut listing = Listing {
            tools: router.plan().tools().map(Planned::from).collect(),
            omitted: router.plan().omitted().iter().map(Omitted::from).collect(),
            servers,
            instruction_files: files.collect(),
        };
        let outage = owner.as_ref().and_then(outage);
        if let Some(name) = &name {
            // A server that is down has listed nothing, so no source has withheld its tools.
            if let Some(reason) = outage.as_deref().filter(|_| router.plan().get(name).is_none()) {
                listing.omitted.push(Omitted { name, source: "Mcp", reason });
            }
            listing.keep_only(name)?;
        }
        terminal::delivered(match (self.json, &self.why) {
            (true, _) => terminal::print_json(&listing),
            (false, Some(_)) => terminal::print(&listing.explanation()),
            (false, None) => terminal::print(&listing.overview()),
        })?;
        error.map_or(Ok(()), |error| Err(Failure::Failed(error.message.clone())))
    }
}

/// Why a server offers nothing.
fn outage(server: &ServerStatus) -> Option<String> {
    let name = &server.name;
    match (server.state, &server.error) {
        (ServerState::Disabled, _) => Some(format!("the MCP server `{name}` has `enabled = false`")),
        (ServerState::Failed, Some(error)) => Some(format!("the MCP server `{name}` has failed: {error}")),
        _ => None,
    }
}

impl Listing<'_> {
    /// A name can stay more than once: for the tool that won it, and for those that lost.
    fn keep_only(&mut self, name: &ToolName) -> Result<(), Failure> {
        let mut names =
            self.tools.iter().map(|tool| tool.name).chain(self.omitted.iter().map(|tool| tool.name));
        // Without namespaces, a provider and its logs know `a.b` as `a__b`.
        let namesake = names
            .find(|known| known.name() == name.name() || known.to_string().replace('.', "__") == name.name());
        self.tools.retain(|tool| tool.name == name || tool.moved_from == Some(name));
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
                let tools = format!("{}{}", server.tool_count, if server.cached { " (cached)" } else { "" });
                let protocol = server.protocol_version.as_ref().map(|version| format!("protocol {version}"));
                let detail = server.error.clone().or(protocol).unwrap_or_default();
                [server.name.clone(), server.state.to_string(), tools, detail]
            });
            text += "\n";
            text += &terminal::table([header].into_iter().chain(rows));
        }
        if !self.instruction_files.is_empty() {
            let header = ["INSTRUCTION FILE", "BYTES", "CUT OFF"].map(String::from);
            let rows = self.instruction_files.iter();
            let rows =
                rows.map(|file| [file.path.clone(), file.bytes.to_string(), file.cut_bytes.to_string()]);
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
            let mut rows = vec![
                ("source", tool.source.into()),
                ("exposure", word(tool.exposure)),
                ("visible", yes_or_no(tool.visible)),
                ("reason", tool.reason.into()),
                ("concurrency", word(tool.concurrency)),
                ("tokens", format!("about {}", tool.estimated_tokens)),
            ];
            rows.extend(tool.moved_from.map(|name| ("moved from", name.to_string())));
            rows.extend(tool.approval.map(|why| ("approval", format!("needed, because {why}"))));
            let facts = facts(&rows);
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
            moved_from: Some(tool.declared_name()).filter(|declared| *declared != tool.name()),
            source: tool.source(),
            exposure: tool.exposure(),
            visible: tool.is_visible(),
            concurrency: tool.concurrency(),
            estimated_tokens: tool.estimated_tokens(),
            reason: tool.reason(),
            approval: tool.approval_reason(),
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
