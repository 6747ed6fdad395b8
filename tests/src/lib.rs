//! The guide's library, and the manual's examples as doctests. The end-to-end tests are in `tests/it`.
//!
//! `cargo xtask trial` runs the guide's tests and its service, outside the checkout.

include!(concat!(env!("OUT_DIR"), "/shop.rs"));

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide/3-agent.md")]
struct Agent;

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide/4-approvals.md")]
struct Approvals;

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide/5-many-tools.md")]
struct ManyTools;

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide/6-service.md")]
struct Service;

#[cfg(doctest)]
#[doc = include_str!("../../docs/how-to/own-model.md")]
struct OwnModel;

#[cfg(doctest)]
#[doc = include_str!("../../docs/how-to/own-store.md")]
struct OwnStore;

#[cfg(doctest)]
#[doc = include_str!("../../docs/how-to/own-loop.md")]
struct OwnLoop;

#[cfg(doctest)]
#[doc = include_str!("../../docs/how-to/tenants.md")]
struct Tenants;

#[cfg(doctest)]
#[doc = include_str!("../../docs/how-to/config-library.md")]
struct ConfigLibrary;

#[cfg(doctest)]
#[doc = include_str!("../../docs/how-to/gateway.md")]
struct McpServer;

#[cfg(doctest)]
#[doc = include_str!("../../docs/reference/extensions.md")]
struct ExtensionsReference;
