//! `tool_search`: lets a model find deferred tools, so that they cost a request nothing until they are needed.
//!
//! A host adds [`Search`] as an extension. A [`Ranker`] scores the tools, by default [`Lexical`], and
//! [`Search::learn_in`] adds what use has taught. A [`Finder`] gives the same order with no agent:
//!
//! ```
//! use toolyard_extension_api::json;
//! use toolyard_search::{Document, Finder, Lexical};
//!
//! let tools = vec![
//!     Document::new("mail.send", "Send a message.", json!({})),
//!     Document::new("base.listTableRecords", "Read rows.", json!({})),
//! ];
//! let finder = Finder::new(&Lexical::new(), tools);
//! assert_eq!(finder.find("table record", 8)[0].name().to_string(), "base.listTableRecords");
//! ```
//!
//! # When it is offered
//!
//! The search is offered when the model supports it, the provider takes or lowers it, and a deferred function has
//! search info or may yet come, as from an MCP server. A deferred tool that nothing can find is listed directly.
//! When the model may only write scripts, the search is not offered; extensions reach the same ranker through the
//! `ToolSearch` capability.
//!
//! # Calls
//!
//! `tool_search` takes `query` and an optional `limit`, runs beside other calls, and returns specs that the model
//! can then call, in its API's form. A hit whose tool leaves the plan is taken out of later requests. The
//! description keeps its first list of sources, and a change is told in a message.
//!
//! A deferred tool also runs if the model calls it by its flat name, `namespace__tool`, without a search. After a
//! near miss, the model is told the right name, and to load the tool first.
//!
//! | What | Limit |
//! |---|---|
//! | Results | 8 by default, or one for each name in the query if that is more; 32 at most |
//! | Specs in one result | 64 KiB. A hit that does not fit is skipped, except the best |
//! | Query | 8 KiB |
//! | Sources in the description | 4 KiB. Summaries shrink, then go; names that still do not fit are counted |
//! | Text indexed for a tool | 16 KiB of its description; 16 KiB and 1,024 subschemas of its schema, top levels first |
//!
//! # Misses and listings
//!
//! A search with no match names the sources, with the number of tools in each, and says how to list one.
//!
//! | Query | Gives |
//! |---|---|
//! | `github.*` | The first `limit` tools of that source or namespace, by name, with their total and the query for the next page |
//! | `github.* from 9` | The same from the ninth. A page that reaches 64 KiB ends early, and skips nothing |
//! | `github.* page 2` | The same after the first `limit` |
//! | `tools in github.*` | A listing if the last word is a source. If not, as in `find src/*`, it is ranked |
//! | `*`, `* from 150` | The sources, 2 KiB at a time |
//!
//! When the search is lowered, or served over MCP, a miss or a refused query is explained in the output. The native
//! output has no place for text, so a developer message follows it. A page's position is always such a message,
//! which Messages gets as user text and Chat may too. Over MCP it is a second text block. A script's `searchTools`
//! takes the same queries, and gets only the tools.
//!
//! # Order
//!
//! 1. **Tools that the query names**, as `name`, `ns.name`, `ns__name` or `mcp__ns__name`, in any letter case. In a
//!    sentence, a name counts if it looks like an identifier or is in backticks. Several names take turns.
//! 2. **The ranker's matches**, by score, then by namespace and name.
//!
//! The default ranker, `Lexical`, is BM25F with k1 = 2 and b = 0.4. A word counts 3 in the name, 1 in the source,
//! description or keywords, and 0.5 in a parameter's name, description or allowed values. Text is split at
//! punctuation and camelCase (such words are also kept whole), then goes through the `bm25` crate's English stop
//! words and stemmer. A word's first five letters are a further term at half weight, which joins forms that the
//! stemmer leaves apart. Chinese, Japanese and Korean are indexed as pairs of characters. It knows no synonyms.
//!
//! # Learning
//!
//! | A call follows | What counts |
//! |---|---|
//! | Searches that found the tool | The one that ranked it best, once. It must be among the thread's last 16, under 30 minutes old, and of this turn or still unused |
//! | A miss, then other words, a name or a listing that found it | The miss too, or two misses, as a guess at half weight. A miss is an unused search of an earlier step of the turn. If it found other tools, a later search by words must share one of its words. The credit is taken back if one of those tools is called |
//! | A search with no match, and the call is of a deferred tool | That search, as a guess |
//!
//! A search by name and a listing teach nothing themselves. Scripts' searches and calls count like the model's. An
//! ephemeral thread and its children use what is known and teach nothing. Over MCP,
//! only a search and a call of one session teach.
//!
//! A tool gains for the query's words that have led to it, most for rare ones that its own text lacks. Matches that
//! resemble the tool with the most evidence share its gain, even if they were never used. With the lexical ranker,
//! a word that keeps leading to tools which lack it counts less for all. With another ranker, evidence is scaled to
//! its best score, and can bring in a tool that it did not match.
//!
//! | Bound | Value |
//! |---|---|
//! | Order | Named tools stay first. The ranker's own best two stay in a result of four or more, and its best in one of two |
//! | Reach | Repeats soon stop adding. Evidence that covers little of a query counts little, and so does that of a tool to which all sorts of queries lead |
//! | Common words | While at most 20 of the plan's tools have evidence, a tool gains nothing from half a query or less in words that other tools have, such as `create`. Later it gains a little, and can come first |
//! | Guesses | A word of half weight or less lifts a match, but brings in no other tool. That takes two guesses, or a use of the last 60 days |
//! | Age | A weight halves in 60 days. One use is forgotten after 200 |
//! | Size, for each tenant | 160 words for a tool, the weightiest; 2,000 tools and 65,536 words, the last used |
//!
//! An example query counts as one past use. Examples need no folder, never fade, and hold for all tenants.
//!
//! # The files
//!
//! Threads with no tenant share `learned.json`, and each tenant has an `@ID.json`. Only their owner can read them.
//! A file is first read by a search, off the async runtime, and is written in the background. Processes may share
//! the folder: each adds to what the others have saved. A damaged or newer file gets a warning, also from
//! `toolyard doctor`, and is left as it is, while learning goes on in memory. Delete or empty a file to forget.
//!
//! A file holds the names of the tools that were used, the last day of each one's use, and a weight for a 24-bit
//! hash of each word's stem and first five letters. It holds no query and no word order. Words with a digit, those
//! over 24 letters and secrets are left out. **The hashes do not hide ordinary words or names:** whoever reads the
//! file can try a dictionary, and see which words led to which tool and how often.
//!
//! # Indexes
//!
//! The lexical index is built at the first search, off the async runtime. It is made of parts, each with up to
//! 1,024 tools of one source, and steps and threads share every part that they have in common. So a thread with a
//! deferred tool of its own indexes only that tool, and a source that changes leaves the others' parts as they are.
//! Scores are those of one index of all the thread's tools, and no thread finds another's. The hybrid ranker shares
//! its parts too.

mod document;
mod extension;
mod finder;
#[cfg(feature = "hybrid")]
mod hybrid;
mod indexes;
mod learning;
mod lexical;
mod listing;
mod names;
mod part;
mod pool;
mod ranker;
mod searcher;
mod sources;
mod terms;
mod tool;

pub use document::Document;
pub use extension::Search;
pub use finder::Finder;
#[cfg(feature = "hybrid")]
pub use hybrid::{Hybrid, HybridBuilder, HybridError, HybridProgress};
pub use lexical::Lexical;
pub use part::Part;
pub use ranker::{Index, Ranker};
