//! Toolyard tools that hand work to other agents.
//!
//! A child is a thread of its own, with its parent's tools and permissions. Agents hear from each other in ordinary
//! user messages. Cancelling a turn stops every agent below its thread, and dropping the thread ends them.
//!
//! ```
//! use toolyard_agents::Agents;
//! use toolyard_testkit::Probe;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let plan = Probe::of(Agents::new().max_depth(2).max_threads(3)).plan().await;
//! assert!(plan.registered().contains(&"multi_agent_v1.spawn_agent".into()));
//! # }
//! ```
//!
//! # Which family a thread gets
//!
//! The first row that applies decides. `toolyard tools --why NAME` gives the reason for a tool that is missing.
//!
//! | Condition | Tools |
//! |---|---|
//! | The thread's depth has reached `agents.max_depth` | None |
//! | The thread is a worker of a CSV job | None |
//! | The feature `multi_agent_v2` is on | v2 |
//! | The feature `multi_agent` is off | None |
//! | Otherwise | What the model's `multi_agent_version` says: `v1` (the default), `v2` or `disabled` |
//!
//! # Reach
//!
//! In v1 a thread reaches only the agents that it started, and closing one closes its descendants. In v2 a `target`
//! is a whole path such as `/root/t1`, or one relative to the caller's. `send_message` reaches any agent and starts
//! no turn, while `followup_task` and `interrupt_agent` reach only descendants. Agents of v2 do not survive a
//! restart.
//!
//! # Statuses and waits
//!
//! A status is `pending_init` (resumed, with no input yet), `running`, `interrupted`, `shutdown`,
//! `{"completed": ANSWER}` or `{"errored": CAUSE}`.
//!
//! `timeout_ms` is 30,000 by default, and ranges from 10,000 to 3,600,000. v1 moves other values into that range,
//! and v2 refuses them. A wait holds up no other call, and counts towards no call time-out. More input from the
//! user does not end it. If a child leaves a question open, its parent stops in the wait, and both go on after the
//! answer, also in another process.
//!
//! # Messages
//!
//! Agents hear from each other in ordinary user messages, which every API carries. A message joins the recipient's
//! next step. When a child's turn completes or fails, its parent gets one of these, cut to the model's output
//! limit:
//!
//! ```text
//! <subagent_notification>
//! {"agent_path":"ID","status":{"completed":"42 files"}}
//! </subagent_notification>
//! ```
//!
//! ```text
//! Message Type: FINAL_ANSWER
//! Task name: /root
//! Sender: /root/t1
//! Payload:
//! "42 files"
//! ```
//!
//! The other types in v2 are `NEW_TASK`, `MESSAGE` and `ERROR`. An agent's text is always a JSON string on one
//! line, with `<` escaped, so it cannot close its envelope or forge another.
//!
//! # Cancellation
//!
//! | When | Descendants |
//! |---|---|
//! | A turn completes or fails | Go on. Their answers wait for the thread's next turn, and start none |
//! | A turn is cancelled or dropped | Are interrupted, and can take new tasks |
//! | The thread is dropped, as when `toolyard run` ends | Are cancelled and closed |
//!
//! # CSV jobs
//!
//! A job holds its workers' places under [`Agents::max_threads`] until it ends, and is refused if none is free.
//! Workers do not count towards [`Agents::max_spawns`]. In the instruction, `{column}` is filled in one pass,
//! `{{text}}` becomes `{text}`, a name that is no column is an error, and other braces stay. `output_schema` has at
//! most 1 MiB. The output must not exist, and is by default `<stem>.agent-job-<8 hex>.csv` beside the input.
//!
//! The call waits for the job, and sends a `progress` event for each row. It answers with `job_id`, `status`,
//! `output_csv_path`, `total_items`, `completed_items`, `failed_items`, `job_error` and the first ten
//! `failed_item_errors`. `notes` says if a title or a row was left out, or a column renamed.
//!
//! | `status` | Meaning |
//! |---|---|
//! | `completed` | Every row has a result |
//! | `completed_with_failures` | Every row ran, and some failed |
//! | `failed` | Every row failed, or the file could not be saved. In the second case, `unsaved_results` holds the results |
//! | `stopped` | A worker sent `stop`. Running rows finished, and no more started |
//! | `cancelled` | The call was cancelled or timed out. The answer follows the usual notice of that |
//!
//! ## Workers
//!
//! A worker has the role `worker`, and sees its row, its instruction and the schema. Only workers have
//! `report_agent_job_result` (`job_id`, `item_id`, `result`, `stop`). A report with wrong ids, or with a result
//! that is too large or does not fit the schema, fails with the cause, and the worker may try again. The first
//! accepted result is final, and keeps its order and digits. A row fails if its worker ends, fails or runs out of
//! time without one. Rows are not retried.
//!
//! ## The input
//!
//! | The file has | Result |
//! |---|---|
//! | UTF-8, or UTF-16 with a BOM; any line ends | Read |
//! | A legacy encoding, such as Windows-1252 or Shift_JIS | Read. `chardetng` guesses which, and `notes` names it. With few letters outside ASCII the guess can be wrong |
//! | `,`, `;`, tab or `\|` between cells, or a `sep=` line | Read. If two fit the call's columns and the rows alike, refused |
//! | Empty rows; empty columns with no name; a Markdown fence or table rule; a final Ctrl-Z | Left out |
//! | A title above the header | Left out, if it has fewer cells than the header and the call names a column. The header must be in the first 30 rows |
//! | Column names that differ in case, spaces, invisible characters or Unicode form | Matched, if only one fits. An exact match comes first. Messages show an invisible character as `<U+200B>` |
//! | Data in a column with no name | The column is called `column_N` |
//! | A row of totals | Left out if its only words are a label such as `Total`, and a cell is the sum of two or more rows above. If only the label fits, or only the sum in a last row with no label, it gets a worker. `notes` names it either way |
//! | A first row with no numbers, above columns of numbers | Left out if it has only known units, such as `kg`. Otherwise it gets a worker. `notes` names it either way |
//! | A short row | Filled with empty cells |
//! | A long row, an unclosed quote, a repeated header, two columns of one name | Refused, with the line or the columns |
//!
//! ## The output
//!
//! The output is comma-separated UTF-8, with a BOM unless the input was UTF-8 without one. It has the input's rows
//! in order, and adds `job_id`, `item_id` (`row-1`, …), `row_index` (from 0), `source_id`, `status`,
//! `attempt_count`, `last_error`, `result_json`, `reported_at` and `completed_at`. An input column with one of
//! these names gets `input_` before it. A row's `status` is `completed`, `failed`, `cancelled` or `pending`.
//!
//! A cell that a spreadsheet would run as a formula gets an apostrophe before it. Signed numbers stay as they are.
//!
//! The file is written through the environment, under its sandbox and approval policy: with every row pending
//! before any worker starts, as rows finish, and when the job ends, also after a cancel. Each save writes the whole
//! file, so a large one is saved less often: saving takes at most a tenth of the time. If someone changes the file,
//! the results go to a new one beside it.
//!
//! If the host is killed, the rows that were saved stay, and the rest are `pending`. On a resume, the call's output
//! tells the model where the file is. Where each write needs approval, as under `untrusted`, only the first and the
//! last are made.

mod envelope;
mod extension;
mod gate;
mod jobs;
mod saved;
mod shared;
mod tree;
mod v1;
mod v2;

pub use extension::Agents;
pub use gate::{MULTI_AGENT, MULTI_AGENT_V2};
pub use jobs::ENABLE_FANOUT;
