"""A proposal, then the operation: a crew writes a long plan, which runs only if a person approves it.

This uses Actionbox's SDK, with only `base_url` changed. Run it again with the same run id, during the
wait or after it: it finds the same request, and never runs the operation twice.
"""

import argparse
import hashlib
import sys
import time
from pathlib import Path

from actionbox import Action, Actionbox, ActionboxError

from .support import model, say, say_where_to_decide, setting, state_folder, write

PLAN_BYTES = 16_000


def scripted_plan() -> str:
    steps = "".join(
        f"{n:3}. Copy orders_{n:03} to cold storage, compare row counts, then drop it.\n"
        for n in range(1, 222)
    )
    return "Final Answer: " + f"Archive plan\n{steps}End of plan ".ljust(PLAN_BYTES, "-")


def plan_for(run: Path) -> str:
    """A model never writes the same plan twice, so a restart reads the one that was proposed."""
    saved = run / "plan.txt"
    if not saved.exists():
        plan = write("database engineer", "Plan how to archive the old order tables.", model(scripted_plan()))
        draft = saved.with_suffix(".draft")
        draft.write_text(plan, encoding="utf-8")
        draft.replace(saved)
    return saved.read_text(encoding="utf-8")


def operate(plan: str, fail: bool) -> None:
    """This is where the real operation goes."""
    say(f"Running the plan ({len(plan.encode()):,} bytes).")
    if fail:
        raise OSError("cold storage is full")


def run_once(action: Action, run: Path, plan: str, fail: bool) -> int:
    # This API has no consume step, so a restart is given the same approval again. The outcome shows
    # a run that finished, on any machine. The marker shows one that began here and never reported.
    if action.outcome is not None:
        say(f"This run has already been carried out ({action.outcome['status']}). Nothing runs.")
        return 0 if action.outcome["status"] == "success" else 1
    try:
        (run / "started").touch(exist_ok=False)
    except FileExistsError:
        say("This run was started and reported no outcome. Check it by hand. Nothing runs.")
        return 1

    started, succeeded = time.monotonic(), True
    try:
        operate(plan, fail)
    except OSError as error:
        say(f"The operation failed: {error}.")
        succeeded = False
    duration_ms = round((time.monotonic() - started) * 1000)
    action.report_outcome("success" if succeeded else "failed", duration_ms=duration_ms)
    say("The outcome is on the card.")
    return 0 if succeeded else 1


def propose(client: Actionbox, run_id: str, plan: str, timeout: float) -> Action:
    action = client.create(
        title=f"Archive the old order tables (run {run_id})",
        interaction={"type": "boolean", "label": "Run this plan?"},
        context=[{"type": "code", "title": "Plan", "content": plan, "language": "text"}],
        idempotency_key=f"archive-{run_id}",
    )
    say(f"Request {action.id} is {action.status}.")
    if action.status == "open":
        say_where_to_decide()
        action.wait(timeout=timeout)
    if action.status == "open":
        return client.cancel(action.id, "Nobody decided in time.")
    return action


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_id", help="any name, such as nightly-1; use a new one to ask again")
    parser.add_argument("--timeout", type=float, default=600, help="seconds to wait (default 600)")
    parser.add_argument("--fail", action="store_true", help="make the operation fail")
    options = parser.parse_args()

    # Without base_url, the SDK sends everything to the hosted service.
    with Actionbox(setting("SIGNOFF_TOKEN"), base_url=setting("SIGNOFF_URL")) as client:
        run = state_folder() / f"run-{hashlib.sha256(options.run_id.encode()).hexdigest()[:16]}"
        run.mkdir(exist_ok=True)
        plan = plan_for(run)
        try:
            action = propose(client, options.run_id, plan, options.timeout)
        except ActionboxError as error:
            say(f"No decision: {error} Nothing runs.")
            return 1
        if action.status != "resolved" or action.response != {"type": "boolean", "value": True}:
            say(f"Not approved: {action.data.get('resolution_reason') or action.status}\nNothing runs.")
            return 1
        return run_once(action, run, plan, options.fail)


if __name__ == "__main__":
    sys.exit(main())
