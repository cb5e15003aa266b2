"""Loads the files of one plug-in folder when a function of theirs is first wanted."""

import functools
import inspect
import sys
import types
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

from saltmarsh_helper.link import Link, Message, Refusal
from saltmarsh_helper.tracebacks import Unloadable, describe, run_source

Function = Callable[..., Any]


class Sources:
    """The tree's plug-in files. Each is fetched when it is first needed."""

    def __init__(self, link: Link, plugins: List[Message]) -> None:
        self.link, self.plugins = link, plugins
        self.fetched: Dict[str, Optional[Message]] = {}
        # The folders whose files can be imported by name, as `_utils` always can.
        self.importable = ["_utils"]

    def read(self, path: str) -> Optional[Message]:
        if path not in self.fetched:
            answer = self.link.ask("source", path=path)
            if "failed" in answer:
                raise Refusal(answer["failed"])
            self.fetched[path] = answer["done"]
        return self.fetched[path]

    def run(self, path: str, module: types.ModuleType) -> None:
        source = self.read(path)
        if source is None:
            raise Refusal(f"{path} is gone")
        module.__file__ = source["file"]
        run_source(source["text"], source["file"], module.__dict__)


class Folder:
    def __init__(self, name: str, sources: Sources, dunders: Dict[str, Any]) -> None:
        self.name, self.sources, self.dunders = name, sources, dunders
        self.plugins = [plugin for plugin in sources.plugins if plugin["folder"] == name]
        self.functions: Dict[str, Function] = {}
        self.modules: Dict[str, types.ModuleType] = {}
        # By file: why it is not in use. `declined` is by its own choice.
        self.declined: Dict[str, str] = {}
        self.broken: Dict[str, Message] = {}

    def find(self, name: str, is_built_in: bool = False) -> Optional[Function]:
        """A file that we cannot run, though Salt could, never gives way to a built-in function."""
        module = name.partition(".")[0]
        for plugin in self.candidates(module, is_built_in):
            if name in self.functions:
                break
            self.load(plugin)
            fault = self.broken.get(plugin["name"])
            stands_in_the_way = is_built_in and plugin["name"] == module
            if fault and module in plugin["names"] and (fault["needs_salt"] or stands_in_the_way):
                raise Unloadable(fault)
        return self.functions.get(name)

    def candidates(self, module: str, only_likely: bool) -> Iterator[Message]:
        likely = [plugin for plugin in self.plugins if module in plugin["names"]]
        yield from sorted(likely, key=lambda plugin: plugin["name"] != module)
        if not only_likely:
            yield from (plugin for plugin in self.plugins if plugin["is_virtual"])

    def why_missing(self, name: str) -> Optional[Refusal]:
        for plugin in self.candidates(name.partition(".")[0], only_likely=True):
            if plugin["name"] in self.broken:
                return Unloadable(self.broken[plugin["name"]])
            if plugin["name"] in self.declined:
                return Refusal(f"{plugin['path']} declines: {self.declined[plugin['name']]}")
        return None

    def load_all(self) -> Dict[str, Function]:
        for plugin in self.plugins:
            self.load(plugin)
        return self.functions

    def try_again(self) -> None:
        """An earlier state may have installed what a file lacked."""
        for name in [*self.declined, *self.broken]:
            self.modules.pop(name, None)
        self.declined.clear()
        self.broken.clear()

    def load(self, plugin: Message) -> None:
        name = plugin["name"]
        if name in self.modules:
            return
        module = types.ModuleType(f"saltmarsh_tree.{self.name.strip('_')}.{name}")
        module.__dict__.update(self.dunders)
        if plugin["path"].endswith("/__init__.py"):
            module.__path__ = [plugin["path"].rpartition("/")[0]]
        self.modules[name] = sys.modules[module.__name__] = module
        self.sources.importable.append(self.name)
        try:
            self.sources.run(plugin["path"], module)
            # As in Salt, ours replace any that the file has set for a linter's sake.
            module.__dict__.update(self.dunders)
            if callable(module.__dict__.get("__init__")):
                module.__dict__["__init__"](self.dunders["__opts__"])
            names, reason = virtual_names(module, name)
        except (Exception, SystemExit) as error:
            self.broken[name] = describe(error)
            return
        finally:
            self.sources.importable.pop()
        if not names:
            self.declined[name] = reason
        for function_name, function in exports(module):
            for module_name in names:
                self.functions.setdefault(f"{module_name}.{function_name}", function)


def virtual_names(module: types.ModuleType, file_name: str) -> Tuple[List[str], str]:
    """The names that the module goes by on this host, or else why it has none."""
    aliases = list(getattr(module, "__virtual_aliases__", ()))
    if not hasattr(module, "__virtual__"):
        return [file_name, *aliases], ""
    answer, reason = module.__virtual__(), "its __virtual__ says no"
    if isinstance(answer, tuple):
        answer, reason = answer[0], str(answer[-1])
    if not answer:
        return [], reason
    name = answer if isinstance(answer, str) else getattr(module, "__virtualname__", file_name)
    return [name, *aliases], ""


def exports(module: types.ModuleType) -> Iterator[Tuple[str, Function]]:
    aliases = getattr(module, "__func_alias__", {})
    for name, value in sorted(vars(module).items()):
        # What it has only imported is not its own to offer.
        is_own = inspect.isroutine(value) or hasattr(value, "__wrapped__")
        is_own = is_own and (getattr(value, "__module__", "") or "").startswith("saltmarsh_tree.")
        if not name.startswith("_") and (is_own or isinstance(value, functools.partial)):
            yield aliases.get(name, name), value
