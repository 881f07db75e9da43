"""A flow that waits for hours: it pauses for review and its process exits. A webhook resumes it.

`start` runs a flow as far as its review. `worker` receives webhooks and resumes flows, after catching
up on whatever ended while it was not running.
"""

import argparse
import os
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from crewai.flow import Flow, HumanFeedbackResult, human_feedback, listen, or_, router, start
from crewai.flow.persistence import SQLiteFlowPersistence
from pydantic import BaseModel

import signoff
from signoff.crewai import SlackFeedback, approval_of, resume, resume_ended

from .support import model, say, say_where_to_decide, setting, state_folder, write

PORT = int(os.environ.get("EXAMPLE_PORT", "8788"))
CALLBACK_URL = f"http://127.0.0.1:{PORT}/"
MOST_DRAFTS = 3

client = signoff.Signoff(setting("SIGNOFF_URL"), setting("SIGNOFF_TOKEN"))
persistence = SQLiteFlowPersistence(str(state_folder() / "flows.db"))


class Refund(BaseModel):
    order: str = ""
    cents: int = 0
    objections: list[str] = []


def draft_refund(refund: Refund) -> str:
    facts = f"Refund {refund.cents} cents for order {refund.order}."
    changes = "".join(f" Changed as asked: {objection}" for objection in refund.objections)
    prompt = f"Draft a refund notice. {facts} Meet these objections: {refund.objections}"
    draft = write("support agent", prompt, model(f"Final Answer: {facts}{changes}"))
    say(f"Draft {len(refund.objections) + 1}: {draft}")
    return draft


def pay(refund: Refund, notice: str) -> None:
    """This is where the real payment goes."""
    say(f"Paid {refund.cents} cents for order {refund.order}, with the notice: {notice}")


class RefundByWords(Flow[Refund]):
    """Without `emit`, the feedback begins with yes or no."""

    @start()
    @human_feedback(message="Pay this refund?", provider=SlackFeedback(client, callback_url=CALLBACK_URL))
    def draft(self) -> str:
        return draft_refund(self.state)

    @listen(draft)
    def settle(self, result: HumanFeedbackResult) -> None:
        if result.feedback.startswith("yes"):
            pay(self.state, result.output)
        else:
            say(f"Order {self.state.order} is not refunded. The feedback was: {result.feedback}")


class RefundByEmit(Flow[Refund]):
    """With `emit`, the decision picks the route. A rejection sends the draft back for another round."""

    @start()
    def begin(self) -> None:
        say(f"Order {self.state.order} needs a refund.")

    @listen(or_(begin, "redraft"))
    @human_feedback(
        message="Pay this refund? Reject it with a note to get a new draft.",
        emit=["approved", "revise", "dropped"],
        provider=SlackFeedback(client, on_reject="revise", on_no_answer="dropped", callback_url=CALLBACK_URL),
    )
    def draft(self) -> str:
        return draft_refund(self.state)

    @listen("approved")
    def settle(self, result: HumanFeedbackResult) -> None:
        pay(self.state, result.output)

    @router("revise")
    def take_note(self, result: HumanFeedbackResult) -> str:
        self.state.objections.append(approval_of(result).note or "no reason given")
        return "redraft" if len(self.state.objections) < MOST_DRAFTS else "dropped"

    @listen("dropped")
    def drop(self) -> None:
        say(f"Order {self.state.order} is not refunded.")


FLOWS: dict[str, type[Flow[Any]]] = {flow.__name__: flow for flow in (RefundByWords, RefundByEmit)}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            approval = signoff.verify_webhook(setting("SIGNOFF_WEBHOOK_SECRET"), self.headers, body).approval
        except signoff.InvalidWebhook as error:
            say(f"Refused a webhook: {error}")
            self.send_response(401)
        else:
            say(f"Webhook: request {approval.number} is {approval.status}.")
            # If this raises or is slow, the relay sends the event again, and `resume` still acts once.
            resume(client, approval.id, FLOWS[str(approval.server)], persistence)
            self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        """The lines above say more than an access log would."""


def work() -> None:
    setting("SIGNOFF_WEBHOOK_SECRET")
    with ThreadingHTTPServer(("127.0.0.1", PORT), Receiver) as server, suppress(KeyboardInterrupt):
        for flow in FLOWS.values():
            resume_ended(client, flow, persistence)
        say(f"Caught up. Waiting for webhooks at {CALLBACK_URL} (Ctrl-C stops).")
        server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["start", "worker"])
    parser.add_argument("--by", choices=["emit", "words"], default="emit", help="how the flow routes")
    parser.add_argument("--order", default="A17")
    options = parser.parse_args()
    if options.command == "worker":
        work()
        return
    flow_class = RefundByEmit if options.by == "emit" else RefundByWords
    flow_class(persistence=persistence, suppress_flow_events=True).kickoff(
        {"order": options.order, "cents": 4900}
    )
    say("The flow is paused and saved, and this process exits. The worker will resume it.")
    say_where_to_decide()


if __name__ == "__main__":
    main()
