"""A LangGraph interrupt through the Agent Approval Protocol, with its own client, unmodified."""

import asyncio
import json
from typing import Any

import pytest
import uvicorn
from agentapprovalprotocol.langgraph import ApprovalMiddleware, resumer
from agentapprovalprotocol.receiver import Receiver
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from harness import Relay, closed_port, eventually
from signoff import Signoff

THREAD: RunnableConfig = {"configurable": {"thread_id": "ticket-7"}}


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *tools: Any, **options: Any) -> "ScriptedModel":
        return self


def refund_agent(relay: Relay, token: str, refunded: list[str]) -> Any:
    @tool
    def issue_refund(order: str) -> str:
        """Refunds an order."""
        refunded.append(order)
        return "Refunded."

    call = AIMessage("", tool_calls=[{"name": "issue_refund", "args": {"order": "A17"}, "id": "call-1"}])
    return create_agent(
        ScriptedModel(messages=iter([call, AIMessage("Done.")])),
        tools=[issue_refund],
        middleware=[ApprovalMiddleware(f"{relay.url}/aap", token, mode="async")],
        checkpointer=InMemorySaver(),
    )


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("button", "orders", "model_reads"), [("approve", ["A17"], "Refunded."), ("reject", [], "Wrong order.")]
)
async def test_the_webhook_wakes_an_interrupted_run(
    relay: Relay, button: str, orders: list[str], model_reads: str
) -> None:
    provisioner = json.loads(relay.run("token", "create", button, "--role", "provisioner", "--json"))
    receiver = Receiver(resumers={})
    with closed_port() as port:
        server = uvicorn.Server(uvicorn.Config(receiver.asgi(), host="127.0.0.1", port=port, ws="none"))
        serving = asyncio.create_task(server.serve())
        await asyncio.to_thread(eventually, lambda: server.started)
    try:
        instance = await receiver.provision(
            provider_url=f"{relay.url}/aap",
            provisioner_token=provisioner["token"],
            url=f"http://127.0.0.1:{port}/",
        )
        refunded: list[str] = []
        agent = refund_agent(relay, instance.token, refunded)
        receiver.resumers["langgraph"] = resumer(agent)

        (interrupt,) = (await agent.ainvoke({"messages": "Refund A17."}, THREAD))["__interrupt__"]
        request_id = interrupt.value["aap_request_id"]
        assert "__interrupt__" in await agent.ainvoke(Command(resume="approve"), THREAD)
        assert refunded == []

        await asyncio.to_thread(relay.press, request_id, button, note="Wrong order.")

        def messages() -> list[Any]:
            return list(agent.get_state(THREAD).values["messages"])

        await asyncio.to_thread(eventually, lambda: messages()[-1].content == "Done.")
    finally:
        server.should_exit = True
        await serving
    assert refunded == orders
    assert model_reads in messages()[-2].content
    with Signoff(relay.url, instance.token) as native:
        (stored,) = native.list().data
    assert (stored.id, bool(stored.consumed_at), bool(stored.outcome)) == (request_id, *[bool(orders)] * 2)
