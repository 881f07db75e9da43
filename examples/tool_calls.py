"""Every tool call: the Agent Approval Protocol's hooks gate a whole crew, delegation included.

A rule in signoff.toml approves reads. People are asked about the refund, the delegation and the
coworker's email. Reject one with a note, and the model reads the note.
"""

import argparse
import json

from agentapprovalprotocol.crewai import ApprovalHooks
from crewai import Agent, Crew, Task
from crewai.tools import tool

from .support import model, say, say_where_to_decide, setting


@tool("read_order")
def read_order(order: str) -> str:
    """Looks up an order."""
    say(f"Ran read_order({order})")
    return f"Order {order} was charged 4900 cents twice."


@tool("issue_refund")
def issue_refund(order: str, cents: int) -> str:
    """Refunds part of an order."""
    say(f"Ran issue_refund({order}, {cents})")
    return f"Refunded {cents} cents."


@tool("send_email")
def send_email(to: str, text: str) -> str:
    """Emails a customer."""
    say(f"Ran send_email({to})")
    return "The email was sent."


def use(name: str, **arguments: object) -> str:
    return f"Thought: I need a tool.\nAction: {name}\nAction Input: {json.dumps(arguments)}"


def observed(message: str) -> str:
    return message.partition("Observation:")[2].strip().splitlines()[0]


def email_if_refunded(message: str) -> str:
    if not observed(message).startswith("Refunded"):
        return repeat_what_happened(message)
    task = "Tell the customer about the refund"
    return use("delegate_work_to_coworker", coworker="Correspondent", task=task, context="Order A17")


def repeat_what_happened(message: str) -> str:
    return f"Final Answer: {observed(message)}"


def build_crew() -> Crew:
    support = Agent(
        role="Support agent",
        goal="Put billing mistakes right",
        backstory="You check an order before you refund it, and leave emails to a coworker.",
        tools=[read_order, issue_refund],
        allow_delegation=True,
        llm=model(
            use("read_order", order="A17"),
            use("issue_refund", order="A17", cents=4900),
            email_if_refunded,
            repeat_what_happened,
        ),
    )
    correspondent = Agent(
        role="Correspondent",
        goal="Keep customers informed",
        backstory="You write short, kind emails.",
        tools=[send_email],
        llm=model(
            use("send_email", to="customer@example.com", text="We refunded the second charge."),
            repeat_what_happened,
        ),
    )
    task = Task(
        description="customer@example.com says that order A17 was charged twice. Put it right and tell them.",
        expected_output="What happened, in one sentence",
        agent=support,
    )
    return Crew(agents=[support, correspondent], tasks=[task])


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    say_where_to_decide()
    # Unless both limits are raised, the hooks give reviewers nine minutes.
    with ApprovalHooks(
        f"{setting('SIGNOFF_URL')}/aap", setting("SIGNOFF_TOKEN"), timeout="4h", wait_limit=14400
    ):
        say(f"The model's last word: {build_crew().kickoff()}")


if __name__ == "__main__":
    main()
