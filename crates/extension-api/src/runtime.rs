//! For code that runs extensions, as `toolyard-core` does. No extension needs it.
//!
//! A runtime has to handle all that an extension can register, so these types are exhaustive, and grow with each
//! minor release.

pub use crate::catalog::CatalogParts;
pub use crate::contributor::ContributionParts;
pub use crate::extension::ExtensionParts;
pub use crate::planned::RuntimeSlot;
