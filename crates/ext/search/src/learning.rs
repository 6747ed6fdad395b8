//! Search that learns: which searches have led to which tools, and what that adds to a ranker's scores.

mod evidence;
mod evidence_store;
mod file;
mod recent_searches;
mod scores;
mod tenant_evidence;

pub(crate) use self::evidence::{Evidence, Lesson, today};
pub(crate) use self::evidence_store::{EvidenceStore, Learner, note_search};
pub(crate) use self::file::EvidenceFile;
pub(crate) use self::scores::{Ranked, with_evidence};
pub(crate) use self::tenant_evidence::TenantEvidence;
