"""Stops a process from dialling anything but loopback, and records each attempt.

CrewAI swallows the errors of its telemetry, so refusing is not enough to fail a test.
"""

import os
import sys
from pathlib import Path
from typing import Any


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        with Path(os.environ["REFUSED_HOSTS"]).open("a") as record:
            print(host, file=record)
        raise PermissionError(f"tests talk to loopback only, not to {host}")


sys.addaudithook(refuse_other_hosts)
