"""Runs what saltmarsh lacks through the host's `salt-call`, with the host's own configuration."""

import fcntl
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from typing import Any, Dict, Iterator, List

from saltmarsh_helper.link import Link, NeedsSalt, Refusal

# These describe Salt itself, which knows better.
OWN_GRAINS = ("salt", "python", "pid", "zmq")


class SaltCall:
    def __init__(self, link: Link, dunders: Dict[str, Any]) -> None:
        self.link, self.dunders = link, dunders
        self.listed: Dict[str, List[str]] = {}

    def has(self, function: str) -> bool:
        module = function.partition(".")[0]
        if module not in self.listed:
            self.listed[module] = self.run("list", module=module)
        return function in self.listed[module]

    def run(self, operation: str, **request: Any) -> Any:
        program = shutil.which("salt-call")
        if program is None:
            raise NeedsSalt("it needs Salt, and there is no `salt-call` on this host")
        grains = self.dunders["__grains__"]
        request.update(
            do=operation,
            grains={key: grains[key] for key in grains if not str(key).startswith(OWN_GRAINS)},
            pillar=self.dunders["__pillar__"],
        )
        with tempfile.TemporaryDirectory(prefix="saltmarsh-") as folder, open(program) as lock:
            for name in ("files", "pillar", "modules"):
                os.mkdir(f"{folder}/{name}")
            for url in urls([request.get("arguments"), request.get("keywords")]):
                self.fetch(url, f"{folder}/files")
            with open(f"{folder}/modules/saltmarsh.py", "w", encoding="utf-8") as module:
                module.write(sys.modules["saltmarsh_helper.in_salt"].SOURCE)
            with open(f"{folder}/request", "wb") as file:
                pickle.dump(request, file, protocol=2)
            # Salt refuses to run two states at once.
            fcntl.flock(lock, fcntl.LOCK_EX)
            return call(program, folder, self.dunders["__opts__"]["id"])

    def fetch(self, url: str, root: str) -> None:
        answer = self.link.ask("files", url=url)
        if "failed" in answer:
            raise Refusal(answer["failed"])
        for path, mode, contents in answer["done"]:
            target = os.path.join(root, path)
            os.makedirs(target if contents is None else os.path.dirname(target), exist_ok=True)
            if contents is not None:
                with open(target, "wb") as file:
                    file.write(contents)
                os.chmod(target, mode)


def call(program: str, folder: str, host: str) -> Any:
    line = [program, "--local", f"--id={host}", "--log-level=error", "--log-file-level=quiet"]
    line += [f"--file-root={folder}/files", f"--pillar-root={folder}/pillar"]
    line += [f"--module-dirs={folder}/modules", "saltmarsh.run", folder]
    # A file, as a daemon that the state starts would keep a pipe open.
    with tempfile.TemporaryFile() as output:
        status = subprocess.call(line, stdout=output, stderr=output)
        if not os.path.exists(f"{folder}/answer"):
            output.seek(0)
            lines = output.read().decode(errors="replace").strip().splitlines()
            said = "\n".join(lines[-5:])
            raise Refusal(f"salt-call exited with status {status}: {said}")
    with open(f"{folder}/answer", "rb") as file:
        answer = pickle.load(file)
    if "failed" in answer:
        raise Refusal(f"salt-call: {answer['failed']}")
    return answer["done"]


def urls(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.startswith("salt://"):
        yield value
    elif isinstance(value, (dict, list, tuple)):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from urls(item)
