"""Lets plug-ins import the tree's other files, and our parts of `salt`.

The finder comes last, so whatever is installed wins: Salt's own package too.
"""

import types
from importlib.machinery import ModuleSpec
from typing import Any, Callable, Dict, Optional, Sequence

from saltmarsh_helper.loader import Sources
from saltmarsh_helper.salt_parts import Part, modules


class Finder:
    def __init__(self, sources: Sources, dunders: Dict[str, Any], call: Callable[..., Any]) -> None:
        self.sources, self.dunders = sources, dunders
        self.parts = modules(call)

    def find_spec(
        self, name: str, folders: Optional[Sequence[str]] = None, target: Any = None
    ) -> Optional[ModuleSpec]:
        loader: Any = self
        if name in self.parts or name.startswith("saltmarsh_tree") and name.count(".") < 2:
            return ModuleSpec(name, loader, is_package=True)
        path = self.path_of(name.rpartition(".")[2], folders)
        if path is None:
            return None
        spec = ModuleSpec(name, loader, origin=path)
        if path.endswith("/__init__.py"):
            spec.submodule_search_locations = [path.rpartition("/")[0]]
        return spec

    def path_of(self, name: str, folders: Optional[Sequence[str]]) -> Optional[str]:
        if folders is None:
            plugins = [it for it in self.sources.plugins if it["folder"] in self.sources.importable]
            return next((str(it["path"]) for it in plugins if it["name"] == name), None)
        ours = [folder for folder in folders if folder.startswith("_")]
        paths = [f"{folder}/{name}{end}" for folder in ours for end in (".py", "/__init__.py")]
        return next((path for path in paths if self.sources.read(path)), None)

    def create_module(self, spec: ModuleSpec) -> Optional[types.ModuleType]:
        return Part(spec.name) if spec.name in self.parts else None

    def exec_module(self, module: types.ModuleType) -> None:
        if module.__name__ in self.parts:
            module.__dict__.update(self.parts[module.__name__]())
        elif module.__spec__ and module.__spec__.origin:
            module.__dict__.update(self.dunders)
            self.sources.run(module.__spec__.origin, module)
