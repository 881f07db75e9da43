//! Exports the history as of one moment, and records that it did.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;

use super::History;
use crate::approval::Via;
use crate::history::export::{Csv, FileType, Format, JsonLines};
use crate::history::{Event, EventKind, IntegrityError, Selection};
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
    without_content: bool,
    marks_gaps: bool,
    selection: Selection,
    snapshot: Snapshot,
    history: History,
}

/// What a finished export held.
#[derive(Default)]
pub struct Exported {
    pub requests: u64,
    /// The first row that a table lacks, and marks as missing.
    pub first_gap: Option<IntegrityError>,
}

impl History {
    /// `reader` is absent for an operator at the command line.
    pub async fn export(
        &self,
        FileType { format, without_content }: FileType,
        selection: Selection,
        reader: Option<(&Principal, Via)>,
    ) -> Result<Export, HistoryError> {
        let snapshot = self.store.snapshot().await?;
        let mut detail = json!({"format": format, "filter": selection.filters, "through": snapshot.head.seq});
        if without_content {
            detail["without_content"] = true.into();
        }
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
            without_content,
            marks_gaps: false,
            selection,
            snapshot,
            history: Self::new(self.store.clone()),
        })
    }
}

impl Export {
    /// Lets a table go on past a request or an event that was deleted or changed, with a row that says so.
    /// Otherwise the export fails there, as evidence always does.
    pub fn marking_gaps(self) -> Self {
        Self { marks_gaps: true, ..self }
    }

    /// `out` may block, and text reaches it in whole lines.
    pub async fn write_to(self, out: impl Write + Send + 'static) -> Result<Exported, HistoryError> {
        let Self { format, taken_at, counter, without_content, marks_gaps, selection, snapshot, history } =
            self;
        let work = move |snapshot: &mut Snapshot| {
            let mut out = BufWriter::with_capacity(CHUNK_BYTES, out);
            let state = ExportState { marks_gaps, exported: Exported::default() };
            let job = Job { snapshot, selection: &selection, counter: &counter, taken_at, state };
            let written = job.run(FileType { format, without_content }, &mut out);
            // The buffer is dropped without flushing, so that a failed export sends nothing more.
            drop(out.into_parts());
            written
        };
        let written = snapshot.read(work).await;
        // A download that has begun can only be broken off, so the console must say why.
        if let Err(HistoryError::Fault(fault)) | Ok(Exported { first_gap: Some(fault), .. }) = &written {
            history.note_fault("an export", &fault.0).await;
        }
        written
    }
}

pub(super) struct Job<'a> {
    pub snapshot: &'a mut Snapshot,
    pub selection: &'a Selection,
    pub counter: &'a ProgressCounter,
    pub taken_at: Timestamp,
    pub state: ExportState,
}

pub(super) struct ExportState {
    marks_gaps: bool,
    pub exported: Exported,
}

impl ExportState {
    /// Fails, unless the export goes on past gaps.
    pub fn note_gap(&mut self, fault: &IntegrityError) -> Result<(), HistoryError> {
        if !self.marks_gaps {
            return Err(fault.clone().into());
        }
        self.exported.first_gap.get_or_insert_with(|| fault.clone());
        Ok(())
    }
}

impl Job<'_> {
    fn run(mut self, file: FileType, out: &mut (dyn Write + Send)) -> Result<Exported, HistoryError> {
        match file.format {
            Format::Csv => self.text_table(Csv::start(out)?, out),
            Format::Jsonl => self.text_table(JsonLines, out),
            Format::Xlsx => self.workbook(out),
            Format::Evidence => self.evidence(file.without_content, out),
        }?;
        out.flush()?;
        Ok(self.state.exported)
    }
}
