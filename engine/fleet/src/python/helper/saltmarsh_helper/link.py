"""The line to the controller: one JSON message a line."""

import base64
import json
import math
import os
import signal
import threading
from collections import abc
from typing import IO, Any, Dict, Optional

Message = Dict[str, Any]

# Values that JSON lacks travel as a mapping with one of these keys.
BYTES, FLOAT, PAIRS = "\0bytes", "\0float", "\0pairs"


class Refusal(Exception):
    """A failure that its message explains, without a traceback."""


class NeedsSalt(Refusal):
    """It would have worked with Salt's own package."""


def encode(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return value.encode("utf-8", "replace").decode()
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**64 else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else {FLOAT: repr(value)}
    if isinstance(value, (bytes, bytearray)):
        return {BYTES: base64.b64encode(value).decode()}
    if isinstance(value, abc.Mapping):
        if all(isinstance(key, str) and not key.startswith("\0") for key in value):
            return {encode(key): encode(item) for key, item in value.items()}
        return {PAIRS: [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, (set, frozenset)):
        # A plan must come out the same twice.
        return [encode(item) for item in sorted(value, key=repr)]
    if isinstance(value, (list, tuple, range, abc.Iterator, abc.MappingView)):
        return [encode(item) for item in value]  # type: ignore[union-attr]
    return str(value)


def decode(mapping: Message) -> Any:
    if BYTES in mapping:
        return base64.b64decode(mapping[BYTES])
    if FLOAT in mapping:
        return float(mapping[FLOAT])
    if PAIRS in mapping:
        return {tuple(key) if isinstance(key, list) else key: item for key, item in mapping[PAIRS]}
    return mapping


class Link:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self.reader, self.writer = reader, writer
        self.process = os.getpid()
        # Plug-ins may call back from threads of their own, but only while a request is open.
        self.lock = threading.Lock()
        self.is_open = False

    def next_request(self) -> Optional[Message]:
        request = self.receive()
        self.is_open = True
        return request

    def finish(self, reply: Message) -> None:
        with self.lock:
            self.send(reply)
            self.is_open = False

    def ask(self, kind: str, **details: Any) -> Message:
        """Calls the controller back. Its answer has `done` or `failed`."""
        with self.lock:
            if not self.is_open or os.getpid() != self.process:
                raise Refusal("saltmarsh cannot be called from a fork, or after the call is over")
            self.send(encode(dict(details, ask=kind)))
            answer = self.receive()
            while answer is None:
                # The call was given up. Staying lets the keeper end all that it has started.
                signal.pause()
            return answer

    def send(self, message: Message) -> None:
        self.writer.write(json.dumps(message).encode() + b"\n")
        self.writer.flush()

    def receive(self) -> Optional[Message]:
        line = self.reader.readline()
        return json.loads(line.decode(), object_hook=decode) if line else None
