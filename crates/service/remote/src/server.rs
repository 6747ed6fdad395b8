//! The far side: one environment, served to one host.

mod relay;
mod requests;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufRead, AsyncWrite, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use toolyard_extension_api::{CancellationToken, Environment, ShellCommand};

use self::relay::Asking;
use self::requests::Server;
use crate::allowance::Allowance;
use crate::link::{Ended, Link, greeting};
use crate::wire::{Facts, Terms, WirePath};

const GREETING_TIMEOUT: Duration = Duration::from_secs(60);

/// Serves an environment on this process's standard input and output, which nothing else may use.
///
/// `open` gets what both `own` and the host allow, and must make an environment that keeps to it.
///
/// It returns when the host closes the link or `stop` fires, and fails if the link breaks or falls silent. By then
/// every command has been ended, and every commit has been finished or has changed nothing.
pub async fn serve_stdio<E: Environment>(
    own: Allowance,
    open: impl FnOnce(&Allowance) -> io::Result<E>,
    stop: CancellationToken,
) -> io::Result<()> {
    let (mut input, mut output) =
        (BufReader::with_capacity(64 * 1024, tokio::io::stdin()), tokio::io::stdout());
    let mut requests = JoinSet::new();
    let serve = async {
        let (server, patience) = greet(&mut input, &mut output, own, open).await?;
        let (accepted, mut channels) = mpsc::unbounded_channel();
        let (_, driver) = Link::new();
        let mut link = std::pin::pin!(driver.run(input, output, patience, Some(accepted)));
        loop {
            tokio::select! {
                ended = &mut link => return Err::<(), _>(ended),
                Some(channel) = channels.recv() => drop(requests.spawn(Arc::clone(&server).answer(channel))),
                Some(_) = requests.join_next() => (),
            }
        }
    };
    let result = stop.run_until_cancelled(serve).await;
    // Each ends with its channel.
    while requests.join_next().await.is_some() {}
    match result {
        None | Some(Ok(()) | Err(Ended::Closed)) => Ok(()),
        Some(Err(ended)) => Err(io::Error::other(format!("the link to the host ended: {ended}"))),
    }
}

async fn greet<E: Environment>(
    input: &mut (impl AsyncBufRead + Unpin),
    output: &mut (impl AsyncWrite + Unpin),
    own: Allowance,
    open: impl FnOnce(&Allowance) -> io::Result<E>,
) -> Result<(Arc<Server>, Duration), Ended> {
    greeting::introduce(output, greeting::ENVIRONMENT).await?;
    let terms =
        tokio::time::timeout(GREETING_TIMEOUT, greeting::hear(input, greeting::HOST, &mut Vec::new())).await;
    let terms: Terms = terms.map_err(|_| Ended::Silent(GREETING_TIMEOUT))??;

    let allowance = own.within(&terms.allowance);
    let Allowance { commands, file_changes, .. } = allowance;
    let opened = async {
        let environment = open(&allowance).map_err(|error| error.to_string())?;
        environment.ready().await.map_err(|error| error.to_string())?;
        Ok::<_, String>(environment)
    };
    let environment = match opened.await {
        Ok(environment) => environment,
        Err(why) => {
            greeting::say(output, &Err::<Facts, _>(&why)).await?;
            return Err(Ended::Broken(why));
        }
    };

    let info = environment.info();
    // `untrusted` on one side and `never` on the other leave only what neither would ask about.
    let never_asks = own.never_asks() || terms.allowance.never_asks() || info.never_asks;
    let mut wish = ShellCommand::new("", environment.cwd());
    wish.login = true;
    let facts = Facts {
        cwd: WirePath::of(environment.cwd()),
        allowance,
        never_asks,
        fixed_shell: info.fixed_shell,
        login_shell: environment.settle(wish).login,
        secrets: environment.secrets(),
    };
    greeting::say(output, &Ok::<_, String>(facts)).await?;
    let asking = Asking { commands, file_changes, never_asks, takes_grants: !own.never_asks() };
    Ok((Arc::new(Server::new(Arc::new(environment), asking)), terms.patience))
}
