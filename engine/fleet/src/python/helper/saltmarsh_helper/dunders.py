"""`__salt__` and the other globals that a plug-in is given."""

import functools
import importlib
import os
import sys
from typing import Any, Callable, Dict, Iterator, List, Mapping, Optional

from saltmarsh_helper.fallback import SaltCall
from saltmarsh_helper.link import Link, Message, Refusal
from saltmarsh_helper.loader import Folder, Function, Sources

FOLDERS = ("_modules", "_states", "_grains", "_utils", "_renderers", "_pillar")


class Functions(Mapping[str, Function]):
    """Used as `__salt__['a.b']`, `__salt__['a']['b']` or `__salt__.a.b`."""

    def __init__(
        self,
        find: Callable[[str], Optional[Function]],
        names: Callable[[], List[str]],
        prefix: str = "",
    ) -> None:
        self._find, self._names, self._prefix = find, names, prefix

    def __getitem__(self, key: str) -> Any:
        name = self._prefix + key
        if "." not in name:
            return Functions(self._find, self._names, name + ".")
        function = self._find(name)
        if function is None:
            raise KeyError(name)
        return function

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or self._prefix and key not in self:
            raise AttributeError(self._prefix + key)
        return self[key]

    def __contains__(self, key: object) -> bool:
        name = f"{self._prefix}{key}"
        return "." in name and self._find(name) is not None

    def __iter__(self) -> Iterator[str]:
        names = {name for name in self._names() if name.startswith(self._prefix)}
        return (name[len(self._prefix) :] for name in sorted(names) if not name.endswith("*"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True


class Context:
    """All that is loaded for one host."""

    def __init__(self, link: Link, setup: Message) -> None:
        self.link, self.setup = link, setup
        self.sources = Sources(link, setup["plugins"])
        self.opts: Dict[str, Any] = {}
        self.dunders: Dict[str, Any] = {
            "__salt__": Functions(self.function, functools.partial(self.names, "_modules")),
            "__states__": Functions(self.state, functools.partial(self.names, "_states")),
            "__utils__": Functions(self.utility, functools.partial(self.names, "_utils")),
            "__grains__": {},
            "__pillar__": {},
            "__opts__": self.opts,
            "__context__": {},
        }
        self.salt_call = SaltCall(link, self.dunders)
        self.folders: Dict[str, Folder] = {}
        self.installed: List[int] = []
        self.reload()

    def reload(self) -> None:
        self.folders = {name: Folder(name, self.sources, self.dunders) for name in FOLDERS}
        self.installed = installation_times()
        self.salt_call.listed.clear()
        for name, module in list(sys.modules.items()):
            is_imported = getattr(getattr(module, "__spec__", None), "origin", None)
            if name.startswith("saltmarsh_tree.") or str(is_imported).startswith(FOLDERS):
                del sys.modules[name]

    def refresh(self) -> None:
        """Takes in what earlier states have installed."""
        importlib.invalidate_caches()
        if installation_times() != self.installed:
            self.reload()
        for folder in self.folders.values():
            folder.try_again()

    def set_facts(self, facts: Message) -> None:
        if self.opts.get("id") not in (None, facts["opts"]["id"]):
            # The controller's helper serves many hosts, and none may see another's data.
            self.dunders["__context__"].clear()
            self.reload()
        for name in ("grains", "pillar", "opts"):
            self.dunders[f"__{name}__"].clear()
            self.dunders[f"__{name}__"].update(facts[name])
        self.opts.update(grains=self.dunders["__grains__"], pillar=self.dunders["__pillar__"])

    def is_built_in(self, folder: str, name: str) -> bool:
        known = self.setup["built_in"].get(folder, ())
        return name in known or name.partition(".")[0] + ".*" in known

    def names(self, folder: str) -> List[str]:
        return [*self.folders[folder].load_all(), *self.setup["built_in"].get(folder, ())]

    def own(self, folder: str, name: str) -> Optional[Function]:
        return self.folders[folder].find(name, self.is_built_in(folder, name))

    def missing(self, folder: str, name: str) -> Refusal:
        return self.folders[folder].why_missing(name) or Refusal(f"there is no function `{name}`")

    def may_fall_back(self, folder: str, name: str) -> bool:
        is_broken = self.folders[folder].why_missing(name) is not None
        return bool(self.setup["fallback"]) and not is_broken

    def function(self, name: str) -> Optional[Function]:
        def through_salt(*arguments: Any, **keywords: Any) -> Any:
            return self.salt_call.run("call", function=name, arguments=arguments, keywords=keywords)

        own = self.own("_modules", name)
        if own or self.is_built_in("_modules", name):
            return own or self.call_back("call", name)
        has_it = self.may_fall_back("_modules", name) and self.salt_call.has(name)
        return through_salt if has_it else None

    def state(self, name: str) -> Optional[Function]:
        def through_salt(name_: str = "", **arguments: Any) -> Any:
            arguments.setdefault("name", name_)
            details = {"id": str(arguments["name"]), "sls": "", "optional": [], "react": False}
            return self.state_through_salt(dict(details, function=name, arguments=arguments))

        own = self.own("_states", name)
        if own or self.is_built_in("_states", name):
            return own or self.call_back("state", name)
        return through_salt if self.may_fall_back("_states", name) else None

    def state_through_salt(self, request: Message) -> Any:
        return self.salt_call.run("state", **dict(request, test=bool(self.opts["test"])))

    def utility(self, name: str) -> Optional[Function]:
        module, _, function = name.partition(".")
        own = self.own("_utils", name)
        try:
            return own or getattr(importlib.import_module(f"salt.utils.{module}"), function, None)
        except ImportError:
            return None

    def call_back(self, kind: str, name: str) -> Function:
        def call(*arguments: Any, **keywords: Any) -> Any:
            keywords = {key: it for key, it in keywords.items() if not key.startswith("__")}
            test = bool(self.opts.get("test"))
            details = {"function": name, "arguments": arguments, "keywords": keywords}
            answer = self.link.ask(kind, test=test, **details)
            if "failed" in answer:
                failure = importlib.import_module("salt.exceptions").CommandExecutionError
                raise failure(f"{name}: {answer['failed']}")
            return answer["done"]

        return call


def installation_times() -> List[int]:
    """These change when a program or a Python package is installed."""
    folders = [*sys.path, *os.get_exec_path()]
    return [os.stat(folder).st_mtime_ns for folder in folders if os.path.isdir(folder)]
