//! `toolyard environment`

use toolyard::remote::serve_stdio;

use crate::args::Options;
use crate::failure::Failure;
use crate::host::{self, Model};
use crate::{config, interrupt};

pub(super) async fn execute(options: &Options) -> Result<(), Failure> {
    // The whole configuration, since its providers, servers and hooks name keys and files to keep from commands.
    let host = host::load(options, &config::home()?, Model::Absent)?;
    host.closing(host.check_guards()).await?;
    let (own, workspace) = (host.allowance(), host.workspace);
    let interrupted = interrupt::watch()?;
    let served = serve_stdio(own, |both| workspace.narrowed(both), interrupted.clone()).await;
    if interrupted.is_cancelled() {
        return Err(Failure::Interrupted);
    }
    served.map_err(|error| Failure::Failed(error.to_string()))
}
