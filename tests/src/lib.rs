//! End-to-end tests of Toolyard through its facade. They are in `tests/it`.

#[cfg(doctest)]
#[doc = include_str!("../../docs/hosts.md")]
struct HostGuide;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/writing-extensions.md")]
struct WritingExtensions;

#[cfg(doctest)]
#[doc = include_str!("../../docs/waiting.md")]
struct Waiting;

#[cfg(doctest)]
#[doc = include_str!("../../docs/layers.md")]
struct Layers;

#[cfg(doctest)]
#[doc = include_str!("../../docs/json.md")]
struct ExactJson;

#[cfg(doctest)]
#[doc = include_str!("../../docs/tenants.md")]
struct Tenants;

#[cfg(all(doctest, unix))]
#[doc = include_str!("../../docs/remote.md")]
struct Remote;

#[cfg(doctest)]
#[doc = include_str!("../../docs/postgres.md")]
struct Postgres;

#[cfg(doctest)]
#[doc = include_str!("../../docs/how-to/gateway.md")]
struct McpServer;

#[cfg(doctest)]
#[doc = include_str!("../../docs/config-library.md")]
struct ConfigLibrary;
