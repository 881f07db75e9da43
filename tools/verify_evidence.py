#!/usr/bin/env python3
"""Verifies a signoff evidence file, by the steps of docs/evidence.md. It shares no code with signoff.

    pip install cryptography
    python verify_evidence.py q1.evidence.jsonl --keys keys.json [--receipt JWS]...

It exits with 0 if the file verifies, 1 if it does not, and 2 if it could not be checked.
"""

import argparse
import base64
import hashlib
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

Object = dict[str, Any]
Keys = dict[str, Ed25519PublicKey]

LINE = re.compile(r'(\{"(evidence|event|request|signature)":(.*)),"sum":"([^"]*)"\}', re.DOTALL)
ORDER = ["evidence", "event", "request", "signature"]
KEPT_BY_ERASURE = {"tool", "server", "priority", "approvals", "timeout", "dialect"}
RECEIPT_TYPES = ("signoff-receipt+jwt", "signoff-checkpoint+jwt")


class NotVerifiedError(Exception):
    """The file is not what the relay with these keys wrote."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise NotVerifiedError(problem)


@dataclass(frozen=True)
class Number:
    """A JSON number as it is written, since `1.10` and `1.1` have different digests."""

    text: str


def sha256(*parts: str) -> str:
    return "sha256:" + hashlib.sha256("\n".join(parts).encode()).hexdigest()


def unique_keys(pairs: list[tuple[str, Any]]) -> Object:
    require(len(dict(pairs)) == len(pairs), "an object has a key twice")
    return dict(pairs)


def parse_exactly(text: str) -> Any:
    return json.loads(text, parse_int=Number, parse_float=Number, object_pairs_hook=unique_keys)


def canonical(value: Any) -> str:
    if isinstance(value, Number):
        return value.text
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, dict):
        keys = sorted(value, key=str.encode)
        return "{" + ",".join(f"{canonical(key)}:{canonical(value[key])}" for key in keys) + "}"
    return json.dumps(value, ensure_ascii=False)


def erasable_texts(record: Object) -> Iterator[tuple[Object, str]]:
    """Each note or answer that is still a string, as the object that holds it and its key."""
    places = [(review, key) for review in record.get("reviews", []) for key in ("note", "answer")]
    places += [(record.get("decision", {}), "note"), (record.get("outcome", {}), "note"), (record, "caution")]
    return ((holder, key) for holder, key in places if isinstance(holder.get(key), str))


def digest_of(text: str) -> str:
    record = parse_exactly(text)
    salt = record.pop("salt", "")
    record.get("decision", {}).pop("receipt", None)
    record.get("offer", {}).pop("charges", None)
    record["request"] = {key: value for key, value in record["request"].items() if key in KEPT_BY_ERASURE}
    for holder, key in erasable_texts(record):
        holder[key] = {"digest": sha256("signoff-words-v1", salt, holder[key])}
    return sha256("signoff-record-v1", canonical(record))


def from_base64(text: str) -> bytes:
    return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)


def read_keys(text: str) -> Keys:
    usable = [key for key in json.loads(text)["keys"] if key.get("crv") == "Ed25519"]
    return {key["kid"]: Ed25519PublicKey.from_public_bytes(from_base64(key["x"])) for key in usable}


def signed_claims(jws: str, keys: Keys, types: Sequence[str]) -> Any:
    header_part, claims_part, signature = jws.split(".")
    header = json.loads(from_base64(header_part))
    require(header["kid"] in keys, "it is signed with a key that is not among the public keys")
    try:
        keys[header["kid"]].verify(from_base64(signature), f"{header_part}.{claims_part}".encode())
    except InvalidSignature:
        raise NotVerifiedError("its signature is not good") from None
    require(header["alg"] == "EdDSA" and header["typ"] in types, "it is a signed statement of another kind")
    return json.loads(from_base64(claims_part))


def account(person: Object) -> tuple[str, str]:
    return person["platform"], person["id"]


def addresses(person: Object) -> set[str]:
    return {address.lower() for address in [person.get("email"), *person.get("other_emails", [])] if address}


class Verification:
    """Takes a file's lines in order. The comments give the numbers of the steps in docs/evidence.md."""

    def __init__(self, keys: Keys, heads: Iterable[Object]) -> None:
        self.header: Object = {}
        self.events = self.requests = 0
        self._keys = keys
        self._unseen_heads = {(head["seq"], head["hash"]) for head in heads}
        self._sum = ""
        self._part = ""
        self._last = (0, sha256(""))
        # The latest `record` of each request whose line is still to come, and of each token.
        self._awaited: dict[int, Object] = {}
        self._tokens: dict[str, Object] = {}
        self._revoked: set[str] = set()
        self._absences: dict[tuple[str, str], Object] = {}
        self._newest_created = self._newest_record = 0
        # The requests that a period's file names, but does not select.
        self._unended: set[int] = set()

    def line(self, line: str) -> None:
        # Step 1.
        parts = LINE.fullmatch(line)
        if not parts:
            raise NotVerifiedError("it is damaged or cut short")
        text, part, value, stated_sum = parts.groups()
        require(stated_sum == sha256(self._sum, text), "its sum is wrong")
        is_first = not self._part
        require(is_first == (part == "evidence"), "it is out of place")
        require(self._part != "signature", "it follows the signature")
        require(is_first or ORDER.index(part) >= ORDER.index(self._part), "it is out of place")
        if part == "evidence":
            self.header = json.loads(value)
            require(self.header["version"] in (1, 2), "the format's version is newer than this verifier")
        elif part == "event":
            self._event(value)
        elif part == "request":
            self._record(value)
        else:
            self._signature(json.loads(value))
        self._sum, self._part = stated_sum, part

    def end(self) -> None:
        require(self._part == "signature", "the file is cut short before its signature")

    @property
    def _is_whole(self) -> bool:
        return self.header["filter"] is None

    @property
    def _period_basis(self) -> str | None:
        """What a period's file selects by, if it may hold events about other requests."""
        filters = self.header["filter"] or {}
        has_period = self.header["version"] > 1 and ("from" in filters or "to" in filters)
        return filters.get("by", "created") if has_period else None

    def _event(self, text: str) -> None:
        # Steps 3 and 4.
        event = json.loads(text, object_pairs_hook=unique_keys)
        seq, head = event["seq"], self.header["head"]
        last_seq, last_hash = self._last
        require(last_seq < seq <= head["seq"], f"event {seq} is out of order, or past the head")
        require(seq == last_seq + 1 or not self._is_whole, f"event {last_seq + 1} is missing")
        require(seq > last_seq + 1 or event["prev"] == last_hash, f"event {seq} breaks the chain")
        self._last = (seq, sha256(text))
        require(seq < head["seq"] or self._last[1] == head["hash"], f"event {seq} is not the head")
        self._unseen_heads.discard(self._last)
        self.events += 1
        self._follow_records(event)
        self._follow_absences(event)

    def _follow_records(self, event: Object) -> None:
        # Step 5.
        number, token, record = event.get("number"), event.get("token"), event.get("record")
        if event["type"] == "request.created":
            require(event["number"] > self._newest_created, f"request #{number} is created out of turn")
            require(token not in self._revoked, f"request #{number} comes from a revoked token")
            self._newest_created = event["number"]
            self._awaited[event["number"]] = {"version": 0}
            if self._period_basis == "decided":
                self._unended.add(event["number"])
        elif event["type"] == "request.ended":
            self._unended.discard(event["number"])
        if record and number is not None and number not in self._awaited:
            require(self._period_basis, f"no event created request #{number}")
        elif record and number is not None:
            before, self._awaited[number] = self._awaited[number], record
            require(record["version"] == before["version"] + 1, f"request #{number} has a wrong version")
        elif record and token is not None:
            unseen = {"version": 0 if self._is_whole else record["version"] - 1}
            before, self._tokens[token] = self._tokens.get(token, unseen), record
            require(record["version"] == before["version"] + 1, f"the token {token!r} has a wrong version")
            if event["type"] == "token.revoked":
                self._revoked.add(token)

    def _follow_absences(self, event: Object) -> None:
        # Step 5. Times have one fixed form, so they compare as text.
        if event["type"] == "absence.started":
            self._absences[account(event["person"])] = event["detail"]
        elif event["type"] == "absence.ended":
            self._absences.pop(account(event["person"]), None)
        elif "on_behalf_of" in event:
            absence, reviewer = self._absences.get(account(event["on_behalf_of"])), event["person"]
            require(
                absence
                and event["at"] < absence["until"]
                and (
                    account(absence["deputy"]) == account(reviewer)
                    or addresses(absence["deputy"]) & addresses(reviewer)
                ),
                f"event {event['seq']} is by someone who was not that person's deputy",
            )

    def _record(self, text: str) -> None:
        # Step 5.
        record = parse_exactly(text)
        number = int(record["number"].text)
        require(number in self._awaited, f"request #{number} is repeated, or no event created it")
        require(number not in self._unended, f"request #{number} did not end in the period")
        require(number > self._newest_record, f"request #{number} is out of order")
        self._newest_record = number
        digest = self._awaited.pop(number).get("digest")
        require(digest_of(text) == digest, f"request #{number} is not as its last event left it")
        # Step 6.
        if "erased_at" in record or self.header.get("without_content"):
            has_content = "salt" in record or set(record["request"]) - KEPT_BY_ERASURE
            require(not has_content, f"request #{number} has content, and should have none")
        else:
            require("salt" in record, f"request #{number} lacks its content, and was not erased")
            asked = (record["salt"], record["agent"]["id"], canonical(record["request"]))
            fingerprint = sha256("signoff-request-v1", *asked)
            require(fingerprint == record["fingerprint"], f"request #{number} is not what was asked")
        self.requests += 1

    def _signature(self, jws: str) -> None:
        head = self.header["head"]
        # Steps 4 and 5.
        require(self._last[0] == head["seq"] or not self._is_whole, f"event {self._last[0] + 1} is missing")
        missing = self._awaited.keys() - self._unended
        require(not missing, f"request #{min(missing, default=0)} is missing")
        # Step 2.
        claims = signed_claims(jws, self._keys, ["signoff-evidence+jwt"])
        require(claims["sum"] == self._sum, "the signature is of other lines")
        # Step 7.
        for seq, _ in sorted(self._unseen_heads - {(head["seq"], head["hash"])}):
            raise NotVerifiedError(f"event {seq} is missing, or is not the one that a receipt names")


MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def verify(path: Path, keys: Keys, receipts: Iterable[str] = ()) -> Verification:
    """Raises NotVerifiedError, naming the first bad line."""
    place = "a receipt"
    try:
        heads = [signed_claims(jws.strip(), keys, RECEIPT_TYPES)["head"] for jws in receipts]
        verification, number = Verification(keys, heads), 0
        # Text mode splits on LF, CRLF and CR, and on nothing else. Bytes that are not UTF-8 fail when hashed.
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(file, start=1):
                place = f"line {number}"
                if line != "\n":
                    verification.line(line.removesuffix("\n"))
        place = f"line {number + 1}"
        verification.end()
    except NotVerifiedError as error:
        raise NotVerifiedError(f"{place}: {error}") from None
    except MALFORMED as error:
        raise NotVerifiedError(f"{place}: it is malformed") from error
    return verification


def main() -> int:
    parser = argparse.ArgumentParser(description="Verify a signoff evidence file.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--keys", type=Path, required=True, help="the output of `signoff keys`")
    parser.add_argument("--receipt", action="append", default=[], help="a receipt or a checkpoint")
    args = parser.parse_args()
    try:
        result = verify(args.file, read_keys(args.keys.read_text(encoding="utf-8-sig")), args.receipt)
    except NotVerifiedError as error:
        print(f"{args.file} does not verify: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        parser.error(str(error))
    except MALFORMED:
        parser.error(f"{args.keys} is not the JSON that `signoff keys` prints")
    print(f"The file verifies. Events: {result.events}. Requests: {result.requests}.")
    # As JSON, so that nothing in the file reaches the terminal as a control character.
    for name in ("created_at", "head", "filter", "proves"):
        print(f"{name}: {json.dumps(result.header.get(name))}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
