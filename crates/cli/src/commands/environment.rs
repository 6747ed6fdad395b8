//! `toolyard environment`

use toolyard::remote::serve_stdio;

use crate::failure::Failure;
use crate::interrupt;
use crate::options::Options;

pub(super) async fn execute(options: &Options) -> Result<(), Failure> {
    // The whole configuration, since its providers, servers and hooks name keys and files to keep from commands.
    let host = options.load(&options.config()?.without_model().without_embeddings())?;
    host.closing(host.check_guards()).await?;
    let interrupted = interrupt::watch()?;
    let served = serve_stdio(host.allowance(), |both| host.environment(both), interrupted.clone()).await;
    if interrupted.is_cancelled() {
        return Err(Failure::Interrupted);
    }
    served.map_err(|error| Failure::Failed(error.to_string()))
}
