use std::path::{Path, PathBuf};

use toolyard_extension_api::{
    Access, Action, ApprovalPolicy, Concern, EnvironmentError, Permissions, ShellCommand, ToolInvocation,
};

use super::prefixes::{self, Rule};
use super::{Policy, concern, list, own_file, programs, syntax};
use crate::places::{self, Profile};
use crate::resolve::resolve;

/// Why a command needs approval.
enum Need<'a> {
    Escalation,
    Unenforceable(&'a str),
    More(Profile),
    Untrusted,
}

impl Need<'_> {
    fn reason(&self) -> String {
        match self {
            Self::Escalation => "the command asks to run outside the sandbox".into(),
            Self::Unenforceable(why) => {
                format!(
                    "the sandbox cannot be enforced on this machine ({why}), so the command would run unconfined"
                )
            }
            Self::More(more) => format!("the command asks for {}", describe(more)),
            Self::Untrusted => "the command is not known to be harmless".into(),
        }
    }

    fn instead(&self) -> &'static str {
        match self {
            Self::Escalation | Self::More(_) => {
                "Send it without `sandbox_permissions` to run it in the sandbox, or tell the user what access it needs."
            }
            Self::Unenforceable(_) => {
                "Tell the user, who can change the sandbox mode or how approvals are given."
            }
            Self::Untrusted => {
                "Use plain read-only commands such as `ls`, `cat` and `grep`, or tell the user what you need to run."
            }
        }
    }
}

/// Where a link takes a command. As part of the reason, it keeps a yes from holding once the link has changed.
fn detour(workdir: &Path) -> String {
    let linked = resolve(workdir).ok().filter(|resolved| !resolved.links.is_empty());
    linked
        .map(|resolved| format!(", and its folder leads to {}", resolved.path.display()))
        .unwrap_or_default()
}

impl Policy {
    /// Gets any approval that `command` needs, and says how to confine it. `Ok(None)` means not at all.
    ///
    /// `unenforceable` is why this machine cannot confine, if it cannot.
    pub(crate) async fn admit_command(
        &self,
        call: &ToolInvocation,
        command: &ShellCommand,
        unenforceable: Option<&str>,
    ) -> Result<Option<Profile>, EnvironmentError> {
        let (before, concern) = self.judge_command(call, command, unenforceable)?;
        let Some(concern) = concern else { return Ok(before) };
        self.enforce(call, Action::Command(command), [concern]).await?;

        // While the person decided, a link may have changed or another grant may have come.
        let (now, _) = self.assess(call, command, unenforceable)?;
        if let (Some(before), Some(now), Some(unasked)) = (before, &now, self.profile(call))
            && !before.and(unasked).covers(now)
        {
            return Err(EnvironmentError::Refused(
                "command rejected: a path that it asks for changed while approval waited. Check it, and ask again."
                    .into(),
            ));
        }
        Ok(now)
    }

    /// How `command` would be confined, and what must be approved first.
    pub(crate) fn judge_command(
        &self,
        call: &ToolInvocation,
        command: &ShellCommand,
        unenforceable: Option<&str>,
    ) -> Result<(Option<Profile>, Option<Concern>), EnvironmentError> {
        let (profile, need) = self.assess(call, command, unenforceable)?;
        let Some(need) = need else { return Ok((profile, None)) };

        // Another shell has other syntax, and through a terminal the model can type what no one has judged.
        let judged = self.reads_posix && command.shell.is_none() && !command.tty;
        let parts = judged.then(|| syntax::parse(&command.script)).flatten();
        let reach = match (&profile, &need) {
            (None, _) => None,
            (Some(_), Need::More(more)) => Some(more.clone()),
            (Some(_), _) => Some(Profile::default()),
        };
        // In plan mode, no earlier yes lets a command run unconfined, and none is offered for later ones.
        let takes_rules = reach.is_some() || !call.step().is_planning();
        let rules = if takes_rules { Rule::granted(call, &self.environment_id) } else { Vec::new() };
        let approved = |part: &syntax::Simple| {
            let among = |list: &[Vec<String>]| list.iter().any(|prefix| prefixes::matches(prefix, part));
            let configured = match need {
                Need::Untrusted => among(&self.approved_prefixes) || among(&self.unconfined_prefixes),
                // Additional access can be as wide as an escalation.
                Need::Escalation | Need::More(_) => among(&self.unconfined_prefixes),
                // Whoever configured a prefix counted on the sandbox, so its absence is still put to a person.
                Need::Unenforceable(_) => false,
            };
            configured
                || rules.iter().any(|rule| rule.allows(part, reach.as_ref()))
                || (matches!(need, Need::Untrusted) && programs::is_harmless(part))
        };
        if parts.as_ref().is_some_and(|parts| parts.iter().all(approved)) {
            return Ok((profile, None));
        }
        if self.approval == ApprovalPolicy::Never {
            return Err(EnvironmentError::Refused(format!(
                "approval policy is Never; reject command: {}. {}",
                need.reason(),
                need.instead()
            )));
        }

        let offer = command.prefix_rule.as_ref().filter(|prefix| {
            takes_rules
                && parts.is_some_and(|parts| parts.iter().all(|part| prefixes::matches(prefix, part)))
                && !programs::runs_anything(prefix)
        });
        let standing = offer.and_then(|prefix| {
            let place = match (&reach, &need) {
                (None, _) => "outside the sandbox".into(),
                (_, Need::More(more)) => format!("in the sandbox with {}", describe(more)),
                _ => "in the sandbox".into(),
            };
            let words = format!("commands that start with `{}`, {place}", prefixes::show(prefix));
            Some((
                words,
                Rule { environment_id: self.environment_id.clone(), prefix: prefix.clone(), reach }
                    .grant()?,
            ))
        });
        let concern = concern(need.reason() + &detour(&command.workdir), "command rejected", need.instead());
        Ok((
            profile,
            Some(
                standing
                    .into_iter()
                    .fold(concern, |concern, (words, grant)| concern.with_standing(words, grant)),
            ),
        ))
    }

    /// How the command would run, and why that needs approval, if it does.
    fn assess<'a>(
        &self,
        call: &ToolInvocation,
        command: &ShellCommand,
        unenforceable: Option<&'a str>,
    ) -> Result<(Option<Profile>, Option<Need<'a>>), EnvironmentError> {
        if call.step().is_planning() && command.access != Access::Default {
            return Err(EnvironmentError::Refused(
                "command rejected: plan mode gives no more access.".into(),
            ));
        }
        let trusting = matches!(self.approval, ApprovalPolicy::Never | ApprovalPolicy::OnRequest);
        let otherwise = (!trusting).then_some(Need::Untrusted);
        let Some(profile) = self.profile(call) else { return Ok((None, otherwise)) };
        let more = match (&command.access, unenforceable) {
            (Access::Default | Access::Additional(_), Some(why)) => {
                return Ok((None, Some(Need::Unenforceable(why))));
            }
            (Access::Default, None) => Profile::default(),
            (Access::Additional(asked), None) => self.beyond(&profile, asked)?,
            _ => return Ok((None, Some(Need::Escalation))),
        };
        if more == Profile::default() {
            return Ok((Some(profile), otherwise));
        }
        Ok((Some(profile.and(more.clone())), Some(Need::More(more))))
    }

    /// The part of `asked` that `profile` lacks, with paths resolved so that the approver sees where they lead.
    fn beyond(&self, profile: &Profile, asked: &Permissions) -> Result<Profile, EnvironmentError> {
        let resolved = |paths: &[PathBuf]| {
            let one = |path: &PathBuf| {
                resolve(path).map(|resolved| resolved.path).map_err(|error| {
                    EnvironmentError::Refused(format!(
                        "command rejected: cannot grant access to {}: {error}. Ask for another path.",
                        path.display()
                    ))
                })
            };
            paths.iter().map(one).collect::<Result<Vec<_>, _>>()
        };
        let (mut writable, mut readable) = (resolved(&asked.write)?, resolved(&asked.read)?);
        if let Some(own) = writable.iter().find(|path| self.places.is_own(path)) {
            return Err(EnvironmentError::Refused(format!("command rejected: {}", own_file(own))));
        }
        let view = self.places.view(profile, None, Some(self.places.scratch()?));
        writable.retain(|path| *view.rule(path) != places::Rule::Writable);
        readable.retain(|path| matches!(view.rule(path), places::Rule::Hidden | places::Rule::Private(_)));
        Ok(Profile { writable, readable, network: asked.network && !profile.network })
    }
}

fn describe(more: &Profile) -> String {
    let network = more.network.then(|| "network access".to_owned());
    let paths = [("read", &more.readable), ("write", &more.writable)]
        .into_iter()
        .filter(|(_, paths)| !paths.is_empty());
    let paths = paths.map(|(kind, paths)| format!("{kind} access to {}", list(paths)));
    network.into_iter().chain(paths).collect::<Vec<_>>().join(" and ")
}
