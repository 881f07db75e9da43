//! A hook that a coding agent runs before each tool call.
//!
//! Hosts run the tool when a hook crashes, hangs or exits with most codes. So every path through this module
//! ends in an answer in the host's own format, given before the host's timeout.

mod host;
pub mod install;

use std::io::{BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

pub use self::host::Host;
use self::host::{AFTER_TOOL, Event, Permission};
use super::call::{Proposal, arguments_of, edit_notice, fields_block, is_same};
use super::handover::{self, HOOK, Submitted};
use super::refusal::{Refusal, is_by_rule};
use super::{Gate, Options, diff};
use crate::approval::Request;
use crate::client::{MAX_REQUEST, random_key};
use crate::json::Json;
use crate::time::Span;

/// Escapes can make the input six times as long as the request that it becomes.
const MAX_INPUT: usize = 6 * MAX_REQUEST;
/// The request expires after `--wait`. The hook waits a little longer, so as to hear that from the relay.
const EXPIRY_SLACK: Duration = Duration::from_secs(2);
/// How long after `--wait` the hook answers at the latest, whatever it is doing.
const OVERRUN: Duration = Duration::from_secs(20);
/// How long a hook that has been told to stop may take to cancel its request.
const TIME_TO_STOP: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Hook {
    pub host: Host,
    pub wait: Span,
    pub options: Options,
}

pub enum Answer {
    /// What to print, if anything.
    Allow(Option<String>),
    Deny {
        output: String,
        reason: String,
    },
}

impl Hook {
    /// Reads the host's event from standard input, and decides it. `is_after_tool` says whether input that
    /// names no event is about a call that has already run.
    pub async fn run(
        self,
        is_after_tool: bool,
        connect: fn() -> anyhow::Result<Gate>,
        stop: CancellationToken,
    ) -> Answer {
        let has_run = Arc::new(AtomicBool::new(is_after_tool));
        let answer = self.answer(has_run.clone(), connect, stop).await;
        match answer {
            // A refusal would hide the tool's result, and tell the model that the call has not run.
            Answer::Deny { .. } if self.host == Host::Gemini && has_run.load(Ordering::SeqCst) => {
                Answer::Allow(None)
            }
            answer => answer,
        }
    }

    async fn answer(
        self,
        has_run: Arc<AtomicBool>,
        connect: fn() -> anyhow::Result<Gate>,
        stop: CancellationToken,
    ) -> Answer {
        let stopping = stop.clone();
        self.guard(stop, async move {
            let reading = tokio::task::spawn_blocking(move || read_input(&has_run));
            let input = reading.await.map_err(Refusal::other)??;
            let gate =
                connect().map_err(|error| Refusal::Other(format!("the hook is not set up: {error:#}")))?;
            let event = self.host.read(&input)?;
            if event.is_after {
                return Ok(notice_of_edit(&gate, &event).await.map(|notice| host::add_to_result(&notice)));
            }
            let permission = self.decide(&gate, event, &stopping).await?;
            Ok(self.host.allow(&permission))
        })
        .await
    }

    /// Turns a panic, a hang or a signal into a refusal. `work` gives what to print for an allowed call.
    async fn guard(
        self,
        stop: CancellationToken,
        work: impl Future<Output = Result<Option<String>, Refusal>> + Send + 'static,
    ) -> Answer {
        let mut work = tokio::spawn(work);
        let finished = tokio::select! {
            finished = timeout(self.wait.to_std() + OVERRUN, &mut work) => finished,
            () = stop.cancelled() => timeout(TIME_TO_STOP, &mut work).await,
        };
        let refusal = match finished {
            _ if stop.is_cancelled() => Refusal::other("the hook was told to stop"),
            Ok(Ok(Ok(output))) => return Answer::Allow(output),
            Ok(Ok(Err(refusal))) => refusal,
            Ok(Err(_)) => Refusal::other("the hook failed with an internal error"),
            Err(_) => Refusal::other("the hook ran out of time"),
        };
        self.deny(&refusal)
    }

    pub fn fail(self, problem: impl std::fmt::Display) -> Answer {
        self.deny(&Refusal::other(problem))
    }

    fn deny(self, refusal: &Refusal) -> Answer {
        let reason = refusal.to_string();
        Answer::Deny { output: self.host.deny(&reason), reason }
    }

    async fn decide(
        self,
        gate: &Gate,
        event: Event,
        stop: &CancellationToken,
    ) -> Result<Permission, Refusal> {
        let proposal = self.propose(&event);
        let asked = match gate.submit(&proposal).await? {
            Submitted::New(asked) => *asked,
            // A repeated call id does not prove that it is the same call, so the call gets a request of its
            // own.
            Submitted::Taken(_) => gate.create(&random_key(), &proposal).await?,
        };
        let id = asked.state.id;
        let until = Instant::now() + self.wait.to_std() + EXPIRY_SLACK;
        let approval = match stop.run_until_cancelled(gate.decision(&proposal, asked, until)).await {
            Some(Err(Refusal::StillWaiting { number })) => {
                timeout_at(until + TIME_TO_STOP, gate.cancel_request(id, "The hook's wait ran out."))
                    .await
                    .ok();
                return Err(Refusal::Other(format!("no decision on request #{number} came in time")));
            }
            Some(decision) => decision?,
            None => {
                gate.cancel_request(id, "The coding agent stopped waiting.").await;
                return Err(Refusal::other("the hook was told to stop"));
            }
        };
        let edits = proposal.edits_in(&approval);
        if let Some(edits) = edits.as_ref().filter(|edits| !self.host.can_apply(edits, &event.call.arguments))
        {
            return Err(Refusal::Other(format!(
                "a reviewer removed an argument, which this host cannot do; they approved {}",
                edits.compact()
            )));
        }
        gate.consume(&approval).await?;
        Ok(Permission { number: approval.state.number, is_by_person: !is_by_rule(&approval), edits })
    }

    fn propose(self, event: &Event) -> Proposal {
        let mut place = Json::of(&json!({"Host": self.host.to_string()}));
        if let Some(cwd) = &event.cwd {
            place.set("Directory", Json::of(cwd));
        }
        let request = Request {
            context: vec![fields_block("Where it runs", place)],
            task_id: event.task_id(),
            // Even if the hook is killed, no card outlives the call that it is for.
            timeout: Some(self.wait.to_string()),
            metadata: Some(handover::metadata(HOOK).into()),
            ..event.call.request()
        };
        let make_diff = || match event.written_file() {
            Some((path, content)) => diff::of_write(&path, content),
            None => diff::of_replacements(&event.call.arguments),
        };
        Proposal {
            request,
            diff: self.options.diffs.then(make_diff).flatten(),
            editable: self.options.editable,
            call_id: event.call_id.clone(),
        }
    }
}

/// Tells the model what ran, if the session's latest approval for these arguments came from an edit.
async fn notice_of_edit(gate: &Gate, event: &Event) -> Option<String> {
    let requests = gate.latest(event.task_id().as_deref()).await.ok()?;
    let ran = requests.iter().find(|reply| {
        reply.state.consumed_at.is_some()
            && reply.request.tool.as_ref() == Some(&event.call.tool)
            && is_same(&arguments_of(&reply.request), &event.call.arguments)
    })?;
    let is_edited = ran.state.revision_of.is_some();
    is_edited.then(|| edit_notice(ran.state.number, &event.call.arguments))
}

/// Sets `has_run` from the event's name, even if the event is too large or is refused.
fn read_input(has_run: &AtomicBool) -> Result<Json, Refusal> {
    #[derive(Deserialize)]
    struct Named {
        hook_event_name: String,
    }
    let note_event = |named: serde_json::Result<Named>| {
        if let Ok(named) = named {
            has_run.store(named.hook_event_name == AFTER_TOOL, Ordering::SeqCst);
        }
    };
    let unreadable = |problem: String| Refusal::Other(format!("the hook's input cannot be read: {problem}"));
    let (mut stdin, mut input) = (std::io::stdin().lock(), Vec::new());
    let read = stdin.by_ref().take(MAX_INPUT as u64 + 1).read_to_end(&mut input);
    read.map_err(|error| unreadable(error.to_string()))?;
    if input.len() > MAX_INPUT {
        note_event(serde_json::from_reader(BufReader::new(input.as_slice().chain(&mut stdin))));
        // A host that cannot write all of the input may count the hook as failed, and run the tool.
        std::io::copy(&mut stdin, &mut std::io::sink()).ok();
        return Err(Refusal::TooLarge);
    }
    note_event(serde_json::from_slice(&input));
    Json::parse(&input).map_err(|problem| unreadable(problem.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_a_refusal() {
        let options = Options { editable: false, diffs: true };
        let hook = Hook { host: Host::Gemini, wait: Span::minutes(1), options };
        let answer = hook.guard(CancellationToken::new(), async { panic!("a bug") }).await;
        let Answer::Deny { output, .. } = answer else { panic!("it was allowed") };
        assert!(output.contains(r#""decision":"deny""#) && output.contains("internal error"), "{output}");
    }
}
