//! OAuth: one server's tokens, from the login to their renewal.

mod challenge;
mod grants;
mod keeper;
mod listener;
mod login;
mod proofs;
mod record;
mod settings;
mod store;
mod web;

pub(crate) use self::keeper::{Keeper, Logins, Pass};
pub use self::login::{Login, LoginState};
pub use self::settings::{Credential, OAuth};
pub use self::store::{LoginFolder, LoginStore};
