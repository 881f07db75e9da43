"""What the examples share: their settings, and a model that needs no API key."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crewai import LLM, Agent, BaseLLM, Crew, Task

# A reply, or a function that makes one from the task, or later from the last tool call and its result.
Line = str | Callable[[str], str]


def model(*script: Line) -> BaseLLM:
    """This is where a real model goes: set EXAMPLE_MODEL to its CrewAI name, and its provider's key."""
    if name := os.environ.get("EXAMPLE_MODEL"):
        return LLM(model=name)
    return ScriptedModel(model="scripted", script=list(script))


class ScriptedModel(BaseLLM):
    """Says its lines in order."""

    script: list[Line]

    def call(self, messages: Any, *args: Any, **kwargs: Any) -> str:
        line = self.script.pop(0)
        own_turns = [message for message in messages if message["role"] == "assistant"]
        return line if isinstance(line, str) else line((own_turns or messages)[-1]["content"])

    def get_input_tokens_count(self, messages: Any, *args: Any, **kwargs: Any) -> int:
        """CrewAI's own estimate, without its warning on every call."""
        return len(str(messages)) // 4


def write(role: str, prompt: str, llm: BaseLLM) -> str:
    """Gives one task to a crew of one, and returns its text."""
    agent = Agent(role=role, goal="Do the task well", backstory=f"You are a careful {role}.", llm=llm)
    task = Task(description=prompt, expected_output="Plain text", agent=agent)
    return str(Crew(agents=[agent], tasks=[task]).kickoff())


def setting(name: str) -> str:
    return os.environ.get(name) or sys.exit(
        f"Set {name}. `signoff dev --config examples/signoff.toml` prints it; see examples/README.md."
    )


def state_folder() -> Path:
    """Where the examples keep what must outlive a process."""
    folder = Path(os.environ.get("EXAMPLE_STATE", Path(__file__).parent / ".state"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def say(text: str) -> None:
    print(text, flush=True)


def say_where_to_decide() -> None:
    say(f"Decide in Slack, or with `signoff dev` at {setting('SIGNOFF_URL')}/sandbox")
