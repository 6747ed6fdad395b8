//! `toolyard serve`, `toolyard app-server` and `toolyard acp`

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use toolyard::serve::{Link, LinkError, acp, app};
use toolyard_config::{Config, Host};

use crate::failure::Failure;
use crate::interrupt;
use crate::options::{Options, with_script_at};

#[derive(Args)]
pub(crate) struct Serve {
    /// Play this script in place of a model
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct AppServer {
    /// Where to listen
    #[arg(long, value_name = "URL")]
    listen: Option<Address>,
    #[command(flatten)]
    serve: Serve,
}

#[derive(Clone, ValueEnum)]
enum Address {
    #[value(name = "stdio://")]
    Stdio,
}

impl AppServer {
    /// An SDK names the model for each thread.
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        self.serve.run(options, options.config()?.late_model(), app::serve).await
    }
}

impl Serve {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        self.run(options, options.config()?, app::serve).await
    }

    /// An editor shows a session's error, and not that of a program which has ended.
    pub(super) async fn acp(self, options: &Options) -> Result<(), Failure> {
        self.run(options, options.config()?.late_model(), acp::serve).await
    }

    async fn run(
        self,
        options: &Options,
        config: Config,
        serve: impl AsyncFnOnce(Host, Link) -> Result<(), LinkError>,
    ) -> Result<(), Failure> {
        let host = options.load_for_client(with_script_at(config, self.script.as_deref())?)?;
        host.closing(async {
            let interrupted = interrupt::watch()?;
            interrupt::guard(host.check_guards()).await??;
            let served = serve(host.clone(), Link::stdio().until(interrupted.clone())).await;
            if interrupted.is_cancelled() {
                return Err(Failure::Interrupted);
            }
            served.map_err(|error| Failure::Failed(error.to_string()))
        })
        .await
    }
}
