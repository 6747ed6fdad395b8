//! The engine without a runtime or an environment, which a fuzzer would spend its time in.

use std::path::Path;
use std::sync::Arc;

use toolyard_extension_api::Secrets;

use crate::diff::Ledger;
use crate::edit;
use crate::matching::Budget;
use crate::parser::{Padded, parse};
use crate::staging::{Content, Transition};
use crate::syntax::Action;

/// Applies every update of `patch` to one file, and gives its new bytes and the diff.
pub fn update_bytes(file: &[u8], patch: &str, padded_is_context: bool) -> Result<(Vec<u8>, String), String> {
    let padded = if padded_is_context { Padded::Context } else { Padded::Marker };
    let (path, mut new) = (Path::new("/f"), file.to_vec());
    let mut budget = Budget::for_input(file.len() + patch.len());
    for operation in parse(patch, padded).map_err(|error| error.to_string())?.operations {
        if let Action::Update { hunks, .. } = operation.action {
            new = edit::apply(path, &new, &hunks, &Secrets::default(), &mut budget)?;
        }
    }
    let [before, after] = [file, &new].map(|bytes| Content::Bytes(Arc::new(bytes.into())));
    let mut ledger = Ledger::default();
    ledger.record(String::new(), "/".into(), vec![(path.into(), Transition { before, after, origin: None })]);
    Ok((new, ledger.render()))
}
