"""Checks saved calls, answers and updates against aiogram's models of the Bot API. It calls no server."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from aiogram import enums, methods, types
from pydantic import BaseModel, TypeAdapter, ValidationError

ADAPTER = Path(__file__).parents[2] / "src/platforms/telegram"
SAMPLES = json.loads(Path(os.environ["SAMPLES"]).read_text())


def models_in(value: object) -> Iterator[BaseModel]:
    if isinstance(value, BaseModel):
        yield value
        for name in value.model_fields_set:
            yield from models_in(getattr(value, name))
    elif isinstance(value, list):
        for item in value:
            yield from models_in(item)


def read(kind: Any, value: object) -> Any:
    """aiogram keeps a field that it does not know, which would hide a misspelt one."""
    parsed = TypeAdapter(kind).validate_python(value)
    for model in models_in(parsed):
        if model.model_extra:
            raise KeyError(f"{type(model).__name__} has no {list(model.model_extra)}")
    return parsed


def method_of(call: dict[str, Any]) -> Any:
    name = call["method"]
    return getattr(methods, name[0].upper() + name[1:])


def test_every_method_that_the_relay_calls_has_a_sample_that_succeeded() -> None:
    source = "".join(path.read_text() for path in ADAPTER.glob("*.rs"))
    known = {getattr(getattr(methods, name), "__api_method__", None) for name in methods.__all__}
    called = set(re.findall(r'"(\w+)"', source)) & known
    assert {call["method"] for call in SAMPLES["calls"] if call["status"] == 200} == called


@pytest.mark.parametrize("call", SAMPLES["calls"], ids=lambda call: call["method"])
def test_a_call_and_its_answer(call: dict[str, Any]) -> None:
    method = method_of(call)
    read(method, call["body"])
    answer = read(methods.Response[Any], call["answer"])
    assert answer.ok == (call["status"] == 200)
    if answer.ok:
        read(method.__returning__, answer.result)


def test_names_and_offsets_that_the_models_take_on_trust() -> None:
    calls = [read(method_of(call), call["body"]) for call in SAMPLES["calls"]]
    kinds = set()
    for model in models_in(calls):
        if isinstance(model, methods.GetUpdates):
            assert set(model.allowed_updates or []) <= set(enums.UpdateType)
        if isinstance(model, types.InlineKeyboardButton) and model.style:
            assert model.style in set(enums.ButtonStyle)
        if isinstance(model, methods.SendMessage | methods.EditMessageText):
            text, entities = model.text or "", model.entities or []
            kinds |= {enums.MessageEntityType(entity.type) for entity in entities}
            covered = [it.extract_from(text) for it in entities if it.type in ("code", "pre")]
            assert sum(part.count("@victim") for part in covered) == text.count("@victim")
    assert kinds == {"bold", "code", "pre", "text_link", "text_mention"}


def test_updates() -> None:
    updates = [read(types.Update, update) for update in SAMPLES["updates"]]
    assert {update.event_type for update in updates} == {"message", "callback_query"}
    messages = [update.message for update in updates if update.message]
    assert {it.content_type for it in messages} == {"text", "migrate_to_chat_id"}
    assert {it.chat.type for it in messages} == {"private", "group", "supergroup"}


def test_the_check_can_fail() -> None:
    with pytest.raises(ValidationError):
        read(methods.SendMessage, {"chat_id": 1, "text": "a", "entities": [{"type": "code"}]})
    with pytest.raises(KeyError):
        read(methods.SendMessage, {"chat_id": 1, "text": "a", "link_preview_options": {"disabled": True}})
