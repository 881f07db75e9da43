//! Exports the history as of one moment, and records that it did.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;

use super::History;
use super::verify::{Item, walk};
use crate::approval::{Person, PlatformId, Via};
use crate::history::export::{Csv, Format, JsonLines, Table, Xlsx};
use crate::history::{Event, EventKind, IntegrityError, Selection, evidence};
use crate::json::Json;
use crate::principal::Principal;
use crate::store::{Snapshot, StoreError};
use crate::time::Timestamp;

const CHUNK_BYTES: usize = 64 << 10;

/// Why an export or a verification did not finish.
#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error("the history does not verify: {0}")]
    Fault(IntegrityError),
    #[error(transparent)]
    Store(StoreError),
    #[error("cannot write the export: {0}")]
    Output(io::Error),
}

// This is not derived with `#[from]`, which would make the error a source and print it twice.
impl From<IntegrityError> for HistoryError {
    fn from(fault: IntegrityError) -> Self {
        Self::Fault(fault)
    }
}

impl From<StoreError> for HistoryError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Untrusted { what, problem } => {
                Self::Fault(IntegrityError(format!("{what} {problem}")))
            }
            other => Self::Store(other),
        }
    }
}

impl From<io::Error> for HistoryError {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

/// How far a long read has come, for another task to show.
#[derive(Clone, Default)]
pub struct ProgressCounter(Arc<[AtomicU64; 2]>);

impl ProgressCounter {
    pub(in crate::relay) fn set(&self, done: i64, total: i64) {
        self.0[0].store(done.max(0).unsigned_abs(), Ordering::Relaxed);
        self.0[1].store(total.max(0).unsigned_abs(), Ordering::Relaxed);
    }

    pub fn percent(&self) -> u64 {
        let [done, total] = [0, 1].map(|index| self.0[index].load(Ordering::Relaxed));
        (done.saturating_mul(100) / total.max(1)).min(100)
    }
}

/// An export that is recorded in the history, and has yet to be written.
pub struct Export {
    pub format: Format,
    pub taken_at: Timestamp,
    pub counter: ProgressCounter,
    selection: Selection,
    snapshot: Snapshot,
    history: History,
}

impl History {
    /// `reader` is absent for an operator at the command line.
    pub async fn export(
        &self,
        format: Format,
        selection: Selection,
        reader: Option<(&Principal, Via)>,
    ) -> Result<Export, HistoryError> {
        let snapshot = self.store.snapshot().await?;
        let detail = json!({"format": format, "filter": selection.filters, "through": snapshot.head.seq});
        let event = Event {
            token: reader.map(|(principal, _)| principal.name.clone()),
            person: reader.and_then(|(principal, _)| principal.person().cloned()),
            via: reader.map(|(_, via)| via),
            detail: Some(Json::of(&detail)),
            ..Event::new(EventKind::HistoryExported)
        };
        let recorded = self.store.write(event, |batch, event| {
            batch.append(event.clone());
            Box::pin(async { Ok(batch.now) })
        });
        Ok(Export {
            format,
            taken_at: recorded.await?,
            counter: ProgressCounter::default(),
            selection,
            snapshot,
            history: Self::new(self.store.clone()),
        })
    }
}

impl Export {
    /// Returns how many requests it held. `out` may block, and text reaches it in whole lines.
    pub async fn write_to(self, out: impl Write + Send + 'static) -> Result<u64, HistoryError> {
        let Self { format, taken_at, counter, selection, snapshot, history } = self;
        let work = move |snapshot: &mut Snapshot| {
            let mut out = BufWriter::with_capacity(CHUNK_BYTES, out);
            let mut job = Job { snapshot, selection: &selection, counter: &counter };
            let written = job.run(format, taken_at, &mut out);
            // The buffer is dropped without flushing, so that a failed export sends nothing more.
            drop(out.into_parts());
            written
        };
        let written = snapshot.read(work).await;
        // A download that has begun can only be broken off, so the console must say why.
        if let Err(HistoryError::Fault(fault)) = &written {
            history.note_fault("an export", &fault.0).await;
        }
        written
    }
}

struct Job<'a> {
    snapshot: &'a mut Snapshot,
    selection: &'a Selection,
    counter: &'a ProgressCounter,
}

impl Job<'_> {
    fn run(
        &mut self,
        format: Format,
        now: Timestamp,
        out: &mut (dyn Write + Send),
    ) -> Result<u64, HistoryError> {
        let count = match format {
            Format::Csv => self.table(Csv::start(out)?, out),
            Format::Jsonl => self.table(JsonLines, out),
            Format::Xlsx => self.table(Xlsx::start(self.selection.zone.clone())?, out),
            Format::Evidence => self.evidence(now, out),
        }?;
        out.flush()?;
        Ok(count)
    }

    fn table(&mut self, mut table: impl Table, out: &mut (dyn Write + Send)) -> Result<u64, HistoryError> {
        let numbers = self.snapshot.numbers_in(self.selection)?;
        if let Some(number) = self.snapshot.first_missing(&numbers)? {
            return Err(IntegrityError(format!("request #{number} is missing")).into());
        }
        let mut count = 0;
        self.snapshot.requests(&numbers, self.selection.status, |approval| {
            self.counter.set(approval.number - numbers.start(), numbers.end() - numbers.start());
            if self.selection.admits(&approval) {
                count += 1;
                table.write(&approval, self.selection, out)?;
            }
            Ok::<_, HistoryError>(())
        })?;
        table.finish(out)?;
        Ok(count)
    }

    /// Verifies the whole history on the way, even for a filter: the signature vouches for what is left out too.
    fn evidence(&mut self, now: Timestamp, out: &mut dyn Write) -> Result<u64, HistoryError> {
        let exported = (!self.selection.is_everything()).then(|| self.choose()).transpose()?;
        let version = if self.fits_version_1(exported.as_ref())? { 1 } else { evidence::VERSION };
        let moment = (self.snapshot.head.position(), now);
        let mut file = evidence::Writer::start(out, version, self.selection, moment, self.snapshot.keys())?;
        let mut count = 0;
        walk(self.snapshot, Vec::new(), self.counter, |item| match item {
            Item::Event(body, links) => {
                let is_chosen = |exported: &ExportedRequests| match links.number {
                    Some(number) => exported.numbers.binary_search(&number).is_ok(),
                    None if links.is_about_absence() => exported.needs_absence_event(body),
                    None => links.policy_digest.is_some_and(|digest| exported.policies.contains(digest)),
                };
                if exported.as_ref().is_none_or(is_chosen) { file.event(body) } else { Ok(()) }
            }
            Item::Request(approval) if self.selection.admits(approval) => {
                count += 1;
                file.request(approval.clone())
            }
            Item::Request(_) => Ok(()),
        })?;
        file.sign(self.snapshot.keys())?;
        Ok(count)
    }

    /// The header comes first and names the version, so this reads ahead through what the file will hold.
    fn fits_version_1(&mut self, exported: Option<&ExportedRequests>) -> Result<bool, StoreError> {
        let is_chosen = |number: Option<i64>| {
            exported
                .is_none_or(|exported| number.is_some_and(|it| exported.numbers.binary_search(&it).is_ok()))
        };
        let mut fits = true;
        self.snapshot.events(|event, _| {
            fits = fits && (!is_chosen(event.approval_number) || evidence::is_version_1_event(event.body));
            Ok::<_, StoreError>(())
        })?;
        if fits {
            let numbers = self.snapshot.numbers_in(self.selection)?;
            self.snapshot.requests(&numbers, self.selection.status, |approval| {
                fits =
                    fits && (!is_chosen(Some(approval.number)) || evidence::is_version_1_request(&approval));
                Ok::<_, StoreError>(())
            })?;
        }
        Ok(fits)
    }

    fn choose(&mut self) -> Result<ExportedRequests, StoreError> {
        let numbers = self.snapshot.numbers_in(self.selection)?;
        let mut exported = ExportedRequests::default();
        self.snapshot.requests(&numbers, self.selection.status, |approval| {
            if self.selection.admits(&approval) {
                exported.numbers.push(approval.number);
                let absentees = approval
                    .reviews
                    .iter()
                    .flat_map(|review| &review.on_behalf_of)
                    .chain(approval.decided_for());
                exported.absentees.extend(absentees.map(Person::platform_id));
                exported.policies.insert(approval.terms.policy_digest);
            }
            Ok::<_, StoreError>(())
        })?;
        Ok(exported)
    }
}

/// The requests that a filter admits, and the rules that they were judged by.
#[derive(Default)]
struct ExportedRequests {
    numbers: Vec<i64>,
    policies: HashSet<String>,
    absentees: HashSet<PlatformId>,
}

impl ExportedRequests {
    /// Returns whether the event is about the absence of someone whom a deputy reviewed for.
    fn needs_absence_event(&self, body: &str) -> bool {
        let person = serde_json::from_str::<Event>(body).ok().and_then(|event| event.person);
        person.is_some_and(|person| self.absentees.contains(&person.platform_id()))
    }
}
