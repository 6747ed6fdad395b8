//! A Toolyard tool that searches and reads the web.
//!
//! The model gets `web.run`, which reaches public addresses only, unless the host allows others. It searches
//! through a [`SearchBackend`], such as [`Searxng`] or [`Brave`]. [`HostedSearch`] leaves searching to the provider.
//!
//! ```
//! use toolyard_testkit::Probe;
//! use toolyard_web::{STANDALONE_WEB_SEARCH, Searxng, Web};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let web = Web::new().search(Searxng::new("http://127.0.0.1:8888"));
//! let probe = Probe::new(Probe::agent().extension(web).feature(STANDALONE_WEB_SEARCH, true));
//! assert_eq!(probe.plan().await.registered(), ["web.run"]);
//! # }
//! ```
//!
//! # Operations
//!
//! Each is an array, and one call may mix them. One that fails says why and leaves the others alone; the call fails
//! only if all do. A `ref_id` is a page's URL, so it means the same after a resume.
//!
//! `response_length` is `short`, `medium` (the default) or `long`: 4,000, 16,000 or 40,000 bytes, at most the
//! tool's output limit, shared equally among the operations.
//!
//! Every result, a failed fetch too, is outside content. Fixed limits: 10 redirects, 64 kept pages, 8,192 bytes in
//! a URL and 500 in a pattern.
//!
//! # Pages
//!
//! | Content | Is shown as |
//! |---|---|
//! | HTML | Markdown, without scripts, styles and SVG. An image leaves its `alt` text. Nesting past 64 elements or 8 lists and quotations is flattened |
//! | `text/*`, JSON, XML, YAML, TOML, JavaScript | Unchanged text |
//! | Anything else, such as PDF | An error that names the type |
//!
//! The character set is that of the byte order mark, else the header, else a `<meta>` in the first 16 KiB, else
//! UTF-8. Lines over 500 bytes are split. Scripts are not run, cookies are not kept, and compression is not asked
//! for.
//!
//! # New hosts
//!
//! A URL that the model makes up can carry out what it has read. So the first such URL at each host is a question
//! for the approver, before even its name is looked up. A yes holds for that host, on any port, for the rest of the
//! thread. The question comes before the call starts, so it can be left open, and without a yes none of the call's
//! operations runs. Only a `click` or `find` beside an `open` or a search asks while the call runs. Under the
//! approval policy `never`, the operation is refused.
//!
//! | No question is needed for | Detail |
//! |---|---|
//! | A URL in a message of the user | Exactly that URL, but for its fragment. A summary, or a child agent's task, is not the user's |
//! | A URL from a search or a page | A hit, a link, a redirect, or a URL in a kept page's text. These, and each yes, are forgotten on a resume |
//! | An address in `web.allowed_addresses` | Written as that address, or as `localhost`. `allow_private_addresses` waives nothing |
//! | Anything under `danger-full-access` | Every environment of the thread must have it |
//! | `toolyard call` | The user wrote the call. A host gets the same with `CallsAreTheUsers` in a thread's data |
//!
//! # Addresses
//!
//! Only public addresses are reached, over `http` or `https`. Loopback, private, link-local, carrier-grade NAT,
//! multicast, documentation and reserved ranges are refused. An IPv6 address that stands for an IPv4 one is judged
//! as that one.
//!
//! A name is resolved once, and the connection goes only to those of its addresses that pass. The same happens at
//! each redirect. Proxies are not used, because a proxy would resolve the name again; a network that requires a
//! proxy cannot use this tool.
//!
//! # Search
//!
//! `recency` is rounded up to a day, a week (Brave only), a month or a year, and dropped past that. `domains`
//! become `site:` operators, and hits from elsewhere are left out. Brave takes 400 characters and 50 words, with
//! those operators.
//!
//! The address guard does not apply to the service, since you chose it. Proxies do. Redirects are not followed, and
//! an answer may have 10 MiB.
//!
//! SearXNG's limiter answers 429 to all but browsers: turn `server.limiter` and `server.public_instance` off, or
//! list this machine in `pass_ip`.
//!
//! [`HostedSearch`] needs a provider with native tools, and is left out while `web.run` is planned, so add it after
//! any policy that removes that. Its results count as outside content.

mod arguments;
mod cache;
mod extension;
mod fetch;
mod guard;
mod hosted;
mod new_hosts;
mod page;
mod search;
mod settings;
mod sources;
mod tool;

pub use extension::STANDALONE_WEB_SEARCH;
pub use hosted::HostedSearch;
pub use search::{Brave, SearchBackend, SearchError, SearchHit, SearchQuery, Searxng};
pub use settings::Web;
