"""Serves the controller's requests, one at a time, until it hangs up."""

import functools
import logging
import os
import signal
import sys
from typing import IO, Any, Callable, Dict, List

from saltmarsh_helper import operations, states
from saltmarsh_helper.dunders import Context
from saltmarsh_helper.imports import Finder
from saltmarsh_helper.link import Link, Message, encode
from saltmarsh_helper.tracebacks import describe

KEPT_LOG_LINES = 100

OPERATIONS: Dict[str, Callable[[Context, Message], Message]] = {
    "nothing": lambda context, request: {},
    "has": operations.has,
    "call": operations.call,
    "grains": operations.grains,
    "render": operations.render,
    "state": states.run,
    "functions": states.run_functions,
}


class Log(logging.Handler):
    """Keeps what plug-ins log, for `--debug`."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: List[str] = []
        logging.root.addHandler(self)
        logging.getLogger("saltmarsh_tree").setLevel(logging.DEBUG)
        for name, level in [("garbage", 1), ("trace", 5), ("profile", 15)]:
            setattr(logging.Logger, name, functools.partialmethod(logging.Logger.log, level))

    def emit(self, record: logging.LogRecord) -> None:
        if len(self.lines) < KEPT_LOG_LINES:
            try:
                self.lines.append(f"{record.levelname.lower()}: {record.getMessage()}")
            except (TypeError, ValueError):
                self.lines.append(str(record.msg))

    def take(self) -> List[str]:
        lines, self.lines = self.lines, []
        return lines


def serve(reader: IO[bytes], writer: IO[bytes]) -> None:
    link, log = Link(reader, writer), Log()
    # So that a deadline leaves no temporary files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    request = link.next_request()
    if request is not None:
        context = Context(link, request["setup"])

        def call(name: str, *arguments: Any, **keywords: Any) -> Any:
            return context.call_back("call", name)(*arguments, **keywords)

        finder: Any = Finder(context.sources, context.dunders, call)
        sys.meta_path.append(finder)
    while request is not None:
        reply = answer(context, request)
        if os.getpid() != link.process:
            break
        link.finish(dict(reply, log=encode(log.take()), is_free=not has_left_processes()))
        request = link.next_request()
    # A thread that a plug-in has left must not keep the run from ending.
    os._exit(0)


def answer(context: Context, request: Message) -> Message:
    try:
        if request.get("facts"):
            context.set_facts(request["facts"])
        if request.get("refresh"):
            context.refresh()
        context.opts["test"] = request["test"]
        # A value that cannot be encoded, such as a list that holds itself, fails the call.
        return {"done": encode(OPERATIONS[request["do"]](context, request))}
    except (Exception, SystemExit) as error:
        return dict(encode(describe(error)))


def has_left_processes() -> bool:
    """If so the helper is replaced, as the deadline of a later call would end them too."""
    own, keeper = os.getpid(), os.getppid()
    try:
        with open(f"/proc/{own}/task/{own}/children") as children:
            with open(f"/proc/{keeper}/task/{keeper}/children") as orphans:
                return children.read().split() + orphans.read().split() != [str(own)]
    except OSError:
        return False
