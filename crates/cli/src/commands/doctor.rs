//! `toolyard doctor`

use toolyard_config::Health;

use crate::failure::Failure;
use crate::options::Options;
use crate::{interrupt, terminal};

pub(super) async fn execute(options: &Options) -> Result<(), Failure> {
    let config = options.config()?;
    options.enter()?;
    let findings = interrupt::guard(config.examine()).await?;
    let mut text = String::new();
    for finding in &findings {
        let mark = match finding.health {
            Health::Fine => "ok",
            Health::Doubtful => "warning",
            Health::Broken => "FAILED",
        };
        text += &format!(
            "{mark:<8}{}: {}\n",
            finding.subject,
            finding.text.trim_end().replace('\n', "\n        ")
        );
    }
    terminal::delivered(terminal::print(&text))?;
    if findings.iter().any(|finding| finding.health == Health::Broken) {
        Err(Failure::Told(1))
    } else {
        Ok(())
    }
}
