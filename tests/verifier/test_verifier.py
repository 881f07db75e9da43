"""tools/verify_evidence.py, on real files: the releases', today's, and forgeries of them."""

import base64
import json
import random
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from verify_evidence import Keys, NotVerifiedError, read_keys, sha256, verify

from harness import ROOT, Relay, built_binary, eventually

FIXTURES = ROOT / "tests/fixtures"
RELEASE = FIXTURES / "format-1"
# Every rule of the canonical form matters to this request's fingerprint.
AWKWARD = r"""{"title": "Überweisung 😀", "tool": "pay", "description": "a\u2028b\u007f\u0001\n\"\\/",
    "arguments": {"z": 1.10, "a": [1E+2, -0, 123456789012345678901234567890], "😀": null, "\uffff": true,
    "card": "4111-1111", "x": {"y": 1, "sum": "x"}}}"""


@dataclass
class Files:
    folder: Path
    keys: Keys
    receipt: str

    def lines(self, name: str) -> list[str]:
        return (self.folder / name).read_text(encoding="utf-8").removesuffix("\n").split("\n")

    def refusal(self, lines: list[str], keys: Keys | None = None, receipts: tuple[str, ...] = ()) -> str:
        path = self.folder / "forged"
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        with pytest.raises(NotVerifiedError) as raised:
            verify(path, keys or self.keys, receipts)
        return str(raised.value)


def live_through_everything(relay: Relay) -> tuple[str, str]:
    """Returns a time near the history's start, and one between a request and a deputy's review of it."""

    def post(path: str, body: object, token: str = relay.token) -> Any:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        content = body if isinstance(body, str) else json.dumps(body)
        reply = httpx.post(f"{relay.url}/v1/approvals{path}", content=content, headers=headers, timeout=90)
        assert reply.is_success, reply.text
        return reply.json()

    def review(request: object, verdict: str = "approve", **more: object) -> Any:
        asked = post("", request)
        body = {"verdict": verdict, "fingerprint": asked["fingerprint"], **more}
        post(f"/{asked['id']}/reviews", body, relay.reviewer_token)
        return asked

    reviewer = {"Authorization": f"Bearer {relay.reviewer_token}"}
    relay.run("token", "create", "old-bot")
    start: str = post("", {"tool": "read"})["created_at"]
    paid = review(AWKWARD, note="Checked twice.")
    post(f"/{paid['id']}/consume", {})
    post(f"/{paid['id']}/outcome", {"status": "succeeded", "note": "Paid."})
    review({"title": "How many?", "question": {"type": "number"}}, "answer", answer=7)
    relay.run("erase", review({"title": "Private"}, "reject", note="No.")["id"])
    review({"tool": "restart"}, grant="1h")
    post("", {"tool": "restart"})
    payroll = post("", {"tool": "payroll"})["id"]
    channel = eventually(lambda: relay.cards(payroll))[0]["channel"]
    away = {"action": "command", "channel": channel, "text": "away until 1d to lead@example.com"}
    httpx.post(f"{relay.url}/sandbox/act", json={**away, "user": "finance@example.com"}).raise_for_status()
    eventually(lambda: httpx.get(f"{relay.url}/v1/absences", headers=reviewer).json()["data"])
    late: str = post("", {"tool": "read"})["created_at"]
    relay.press(payroll, "approve", user="lead@example.com")
    assert relay.client.wait(payroll).raw["reviews"][0]["on_behalf_of"]
    relay.run("token", "revoke", "old-bot")
    post("", {"title": "Still waiting"})
    return start, late


@pytest.fixture(scope="module")
def files(tmp_path_factory: pytest.TempPathFactory) -> Files:
    folder = tmp_path_factory.mktemp("evidence")
    with Relay(built_binary(), folder, Path(__file__).with_name("rules.toml")) as relay:
        start, late = live_through_everything(relay)
        for name, options in {
            "whole": [],
            "without-content": ["--without-content"],
            "period": ["--from", start],
            "decided-without-content": ["--from", start, "--by", "decided", "--without-content"],
            "one-rule": ["--rule", "payroll"],
            "late": ["--from", late],
        }.items():
            relay.run("export", "--format", "evidence", "--output", str(folder / name), *options)
        (folder / "keys.json").write_text(relay.run("keys"))
        (paid,) = relay.requests(tool="pay")
    return Files(folder, read_keys((folder / "keys.json").read_text()), paid.raw["decision"]["receipt"])


NAMES = ["whole", "without-content", "period", "decided-without-content", "one-rule", "late"]


def run(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, ROOT / "tools/verify_evidence.py", *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def test_the_releases_file_verifies_with_its_receipt(files: Files) -> None:
    path, keys = RELEASE / "history.evidence.jsonl", RELEASE / "keys.json"
    receipt = json.loads((RELEASE / "agent.json").read_text())["receipt"]

    ran = run(path, "--keys", keys, "--receipt", receipt)

    assert (ran.returncode, ran.stdout.split("\n")[0]) == (0, "The file verifies. Events: 66. Requests: 19.")
    foreign = run(path, "--keys", files.folder / "keys.json")
    assert (foreign.returncode, "not among the public keys" in foreign.stderr) == (1, True)
    assert run(path, "--keys", path).returncode == run(RELEASE / "absent", "--keys", keys).returncode == 2


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.evidence.jsonl")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_every_released_file_verifies_as_signoff_itself_says(path: Path) -> None:
    keys = path.with_name("keys.json")
    receipt = json.loads(path.with_name("agent.json").read_text(encoding="utf-8"))["receipt"]

    result = verify(path, read_keys(keys.read_text()), [receipt])

    own = subprocess.check_output([built_binary(), "verify", path, "--keys", keys, "--receipt", receipt])
    assert f"Events: {result.events}. Requests: {result.requests}." in own.decode()
    assert result.requests > 0


@pytest.mark.parametrize("name", NAMES)
def test_todays_file_verifies_as_signoff_itself_says(files: Files, name: str) -> None:
    path = files.folder / name

    result = verify(path, files.keys, [] if name in ("one-rule", "late") else [files.receipt])

    own = subprocess.check_output([built_binary(), "verify", path, "--keys", files.folder / "keys.json"])
    assert f"Events: {result.events}. Requests: {result.requests}." in own.decode()
    assert result.requests > 0
    assert ("4111-1111" in path.read_text(encoding="utf-8")) == (name in ("whole", "period"))


def test_other_line_ends_and_a_byte_order_mark_change_nothing(files: Files) -> None:
    for end in ("\r\n", "\r", "\n\n"):
        (files.folder / "copy").write_bytes(end.join(files.lines("whole")).encode("utf-8-sig"))
        assert verify(files.folder / "copy", files.keys).requests > 0


def with_new_sums(lines: list[str]) -> list[str]:
    renewed, running = [], ""
    for line in lines:
        text = line.rpartition(',"sum":"')[0]
        running = sha256(running, text)
        renewed.append(f'{text},"sum":"{running}"}}')
    return renewed


@pytest.mark.parametrize("name", ["whole", "decided-without-content"])
def test_a_line_that_is_dropped_repeated_swapped_edited_or_cut_is_named(files: Files, name: str) -> None:
    lines, seeded = files.lines(name), random.Random(13)
    for index, line in enumerate(lines):
        before, after = lines[:index], lines[index + 1 :]
        at = seeded.choice([at for at in range(line.rindex(',"sum":"')) if line[at].isalnum()])
        edited = line[:at] + ("2" if line[at] == "1" else "1") + line[at + 1 :]
        changes = [(before + after, 1), ([*before, line, line, *after], 2), ([*before, edited, *after], 1)]
        changes += [([*before, after[0], line, *after[1:]], 1)] if after else []
        for changed, offset in changes:
            assert files.refusal(changed).startswith(f"line {index + offset}: ")
            assert files.refusal(with_new_sums(changed)).startswith("line ")
        assert files.refusal([*before, line[:at]]).startswith(f"line {index + 1}: ")
        assert files.refusal(before) == f"line {index + 1}: the file is cut short before its signature"


class KeyHolder:
    """Someone who holds a key that the auditor trusts, so that the signature does not give them away."""

    def __init__(self, files: Files) -> None:
        self._key = Ed25519PrivateKey.generate()
        self.keys = {**files.keys, "held": self._key.public_key()}

    def sign(self, lines: list[str], kind: str = "signoff-evidence+jwt") -> list[str]:
        def encoded(part: bytes) -> str:
            return base64.urlsafe_b64encode(part).decode().rstrip("=")

        body = with_new_sums(lines[:-1])
        parts = [{"alg": "EdDSA", "kid": "held", "typ": kind}, {"sum": json.loads(body[-1])["sum"]}]
        signed = ".".join(encoded(json.dumps(part).encode()) for part in parts)
        jws = f"{signed}.{encoded(self._key.sign(signed.encode()))}"
        return with_new_sums([*body, f'{{"signature":"{jws}","sum":""}}'])


def with_new_chain(lines: list[str]) -> list[str]:
    """Numbers and links the events of a whole file anew, and moves the head to the last."""
    header, seq, previous, relinked = json.loads(lines[0]), 0, sha256(""), []
    for line in lines[1:]:
        if event := json.loads(line).get("event"):
            seq += 1
            text = json.dumps({**event, "seq": seq, "prev": previous})
            previous, line = sha256(text), f'{{"event":{text},"sum":""}}'
        relinked.append(line)
    header["evidence"]["head"] = {"seq": seq, "hash": previous}
    return [json.dumps(header, separators=(",", ":")), *relinked]


Change = Callable[[list[str]], list[str]]


def replacing(old: str, new: str, where: str = "") -> Change:
    return lambda lines: [line.replace(old, new) if where in line else line for line in lines]


def dropping(words: str) -> Change:
    return lambda lines: [line for line in lines if words not in line]


def repeating(words: str) -> Change:
    return lambda lines: [line for line in lines for _ in range(2 if words in line else 1)]


def relinking(change: Change) -> Change:
    return lambda lines: with_new_chain(change(lines))


def cutting_the_last_event(lines: list[str]) -> list[str]:
    last = [line for line in lines if line.startswith('{"event"')][-1]
    return [line for line in lines if line != last]


def revoking_the_agent_early(lines: list[str]) -> list[str]:
    first = next(index for index, line in enumerate(lines) if '"request.created"' in line)
    name = json.loads(lines[first])["event"]["token"]
    marks = [line for line in lines[:first] if f'"token":"{name}"' in line]
    event = {"type": "token.revoked", "token": name, "record": {"version": len(marks) + 1}}
    return [*lines[:first], json.dumps({"event": event}), *lines[first:]]


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("whole", replacing('"z":1.10', '"z":1.1'), "is not what was asked"),
        ("whole", replacing('"z":1.10', '"z":9,"z":1.10'), "a key twice"),
        ("whole", replacing("Checked twice.", "Checked once."), "not as its last event left it"),
        ("whole", replacing('"answer":"7"', '"answer":"8"'), "not as its last event left it"),
        ("without-content", replacing("Team Lead", "Other", '{"request"'), "not as its last event left it"),
        ("whole", replacing('"request":{}', '"request":{"title":"New"}', "erased_at"), "should have none"),
        ("without-content", replacing('{"tool":"pay"}', '{"tool":"pay","title":"New"}'), "should have none"),
        ("without-content", replacing('"without_content":true,', ""), "lacks its content"),
        ("whole", dropping("Still waiting"), "is missing"),
        ("whole", repeating("Still waiting"), "is repeated"),
        ("whole", replacing("Team Lead", "Other", "review.recorded"), "breaks the chain"),
        ("whole", dropping('"type":"approval.consumed"'), "is missing"),
        ("period", repeating('"type":"approval.consumed"'), "out of order"),
        ("period", dropping('"type":"approval.consumed"'), "has a wrong version"),
        ("late", dropping("Still waiting"), "is missing"),
        ("late", dropping('"type":"absence.started"'), "not that person's deputy"),
        ("late", replacing('"version":2', '"version":1', '{"evidence"'), "no event created"),
        ("decided-without-content", dropping('"request":{"tool":"pay"}'), "is missing"),
        ("whole", cutting_the_last_event, "no event created it"),
        ("without-content", cutting_the_last_event, "is missing"),
        ("without-content", replacing('"format":"evidence"', '"format":"csv"'), "is not the head"),
        ("whole", relinking(repeating('"type":"approval.consumed"')), "has a wrong version"),
        ("whole", relinking(repeating('"type":"token.revoked"')), "has a wrong version"),
        ("whole", relinking(revoking_the_agent_early), "comes from a revoked token"),
        ("whole", relinking(dropping('"type":"absence.started"')), "not that person's deputy"),
        ("whole", relinking(replacing('"until":"2', '"until":"1', "absence.")), "not that person's deputy"),
        ("whole", replacing('"version":2', '"version":3', '{"evidence"'), "newer than this verifier"),
    ],
)
def test_a_forger_who_can_sign_is_caught(files: Files, name: str, change: Change, words: str) -> None:
    forger = KeyHolder(files)
    assert words in files.refusal(forger.sign(change(files.lines(name))), forger.keys)


def test_a_history_that_was_rewritten_whole_is_caught_only_by_a_receipt(files: Files) -> None:
    forger = KeyHolder(files)
    forged = forger.sign(with_new_chain(dropping('"token":"old-bot"')(files.lines("whole"))))

    assert "is not the one that a receipt names" in files.refusal(forged, forger.keys, (files.receipt,))
    assert verify(files.folder / "forged", forger.keys).requests > 0


def test_a_signature_of_another_kind_or_with_another_key_is_refused(files: Files) -> None:
    forger, lines = KeyHolder(files), files.lines("whole")

    assert "of another kind" in files.refusal(forger.sign(lines, "signoff-receipt+jwt"), forger.keys)
    assert "is not good" in files.refusal(forger.sign(lines), KeyHolder(files).keys)
