//! The append-only chain of events, and what is made from it.

mod absences;
mod audit;
mod chain;
mod event;
pub mod evidence;
pub mod export;
pub mod feed;
pub mod receipt;
mod selection;
pub mod tally;

pub use audit::{Audit, AuditSummary, EventLinks, IntegrityError, ParsedEvent};
pub use chain::{ChainPosition, DatabaseState, Head, SealedEvent, Verification, VerificationResult};
pub use event::{Event, EventKind, RecordVersion};
pub use selection::{Filters, Selection, TimeBasis, end_of};
