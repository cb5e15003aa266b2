"""The parts of `salt.*` that plug-ins use most, for hosts that have no Salt."""

import collections
import copy
import functools
import hashlib
import ipaddress
import json
import os
import shlex
import shutil
import sys
import types
from collections import abc
from typing import Any, Callable, Dict, Iterable, Optional

Namespace = Dict[str, Any]
Call = Callable[..., Any]


class SaltException(Exception):
    def __init__(self, message: Any = "", info: Any = None) -> None:
        super().__init__(message)
        self.message = self.strerror = self.error = str(message)
        self.info = info


def exceptions() -> Namespace:
    names = """ArgumentValueError CheckError CommandExecutionError CommandNotFoundError MinionError
        SaltClientError SaltCloudConfigError SaltConfigurationError SaltInvocationError
        SaltRenderError SaltRunnerError TemplateError TimeoutError"""
    kinds = {name: type(name, (SaltException,), {}) for name in names.split()}
    kinds["SaltInvocationError"] = type("SaltInvocationError", (SaltException, TypeError), {})
    return dict(kinds, SaltException=SaltException)


def fopen(path: Any, mode: str = "r", *more: Any, **options: Any) -> Any:
    if "b" not in mode:
        options.setdefault("encoding", "utf-8")
        options.setdefault("newline", "")
    return open(path, mode, *more, **options)


def normalize_mode(mode: Any) -> Optional[str]:
    return None if mode is None else str(mode).strip("\"'").replace("0o", "").lstrip("0").zfill(4)


def which(exe: Optional[str] = None) -> Optional[str]:
    return shutil.which(exe) if exe else None


def which_bin(exes: Iterable[str]) -> Optional[str]:
    return next(filter(None, map(which, exes)), None)


def get_hash(path: str, form: str = "sha256", chunk_size: int = 65536) -> str:
    digest = hashlib.new(form)
    with open(path, "rb") as file:
        for piece in iter(lambda: file.read(chunk_size), b""):
            digest.update(piece)
    return digest.hexdigest()


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    for key, new in upd.items():
        old = dest.get(key) if recursive_update else None
        if isinstance(old, abc.Mapping) and isinstance(new, abc.Mapping):
            new = update(old, new, merge_lists=merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(new, list):
            new = copy.deepcopy(old) + [item for item in new if item not in old]
        dest[key] = new
    return dest


def traverse(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    for part in key.split(delimiter) if isinstance(key, str) else [key]:
        number = int(part) if str(part).lstrip("-").isdigit() else None
        if isinstance(data, list):
            holders = [it for it in data if isinstance(it, abc.Mapping)]
            holders = [it for it in holders if (part if number is None else number) in it]
            if holders:
                data = holders[0]
            elif number is not None and -len(data) <= number < len(data):
                data = data[number]
                continue
        if not isinstance(data, abc.Mapping):
            return default
        if part in data:
            data = data[part]
        elif number is not None and number in data:
            data = data[number]
        else:
            return default
    return data


def is_true(value: Any = None) -> bool:
    if not isinstance(value, str):
        return value > 0 if isinstance(value, (int, float)) else bool(value)
    try:
        return float(value) > 0
    except ValueError:
        return value.lower() == "true"


def to_str(text: Any, encoding: Optional[str] = None, errors: str = "strict") -> Any:
    return text if isinstance(text, str) else text.decode(encoding or "utf-8", errors)


def to_bytes(text: Any, encoding: Optional[str] = None, errors: str = "strict") -> Any:
    return text if isinstance(text, bytes) else text.encode(encoding or "utf-8", errors)


def decode(data: Any, encoding: Optional[str] = None, errors: str = "strict") -> Any:
    if isinstance(data, abc.Mapping):
        return {decode(key): decode(item, encoding, errors) for key, item in data.items()}
    if isinstance(data, (list, tuple)):
        return [decode(item, encoding, errors) for item in data]
    return to_str(data, encoding, errors) if isinstance(data, bytes) else data


def compare_dicts(old: Any = None, new: Any = None) -> Namespace:
    old, new = old or {}, new or {}
    differing = [key for key in {**old, **new} if key not in old or key not in new]
    differing += [key for key in old if key in new and old[key] != new[key]]
    return {key: {"old": old.get(key, ""), "new": new.get(key, "")} for key in differing}


def six() -> Namespace:
    return {
        "PY2": False,
        "PY3": True,
        "binary_type": bytes,
        "class_types": (type,),
        "ensure_binary": to_bytes,
        "ensure_str": to_str,
        "ensure_text": to_str,
        "integer_types": (int,),
        "iteritems": lambda mapping: iter(mapping.items()),
        "iterkeys": iter,
        "itervalues": lambda mapping: iter(mapping.values()),
        "string_types": (str,),
        "text_type": str,
    }


def moves() -> Namespace:
    import configparser
    import io

    built_in = {"filter": filter, "input": input, "map": map, "range": range, "zip": zip}
    others = {"configparser": configparser, "reduce": functools.reduce, "StringIO": io.StringIO}
    return {**built_in, **others, "shlex_quote": shlex.quote, "xrange": range}


def url_parsing() -> Namespace:
    import urllib.parse

    return {name: getattr(urllib.parse, name) for name in urllib.parse.__all__}


def yaml_loader() -> Any:
    """For plug-ins that drive PyYAML themselves: no dates, and no octal numbers."""
    import yaml  # type: ignore[import-untyped]

    def integer(loader: Any, node: Any) -> Any:
        is_octal = node.value.startswith("0") and node.value.isdigit()
        return int(node.value) if is_octal else loader.construct_yaml_int(node)

    loader: Any = type("SaltYamlSafeLoader", (yaml.SafeLoader,), {})
    loader.add_constructor("tag:yaml.org,2002:int", integer)
    loader.add_constructor("tag:yaml.org,2002:timestamp", loader.construct_scalar)
    return loader


def yaml_parts(call: Call) -> Namespace:
    """Reads and writes through saltmarsh, so that hosts need no PyYAML."""

    def load(stream: Any) -> Any:
        text = stream.read() if hasattr(stream, "read") else stream
        return call("slsutil.deserialize", "yaml", to_str(text))

    def dump(data: Any, stream: Any = None, **options: Any) -> Any:
        text = serialize(data, **{"sort_keys": True, **options}) + "\n"
        return stream.write(text) if stream else text

    def serialize(data: Any, **options: Any) -> Any:
        return call("slsutil.serialize", "yaml", data, **options)

    parts: Namespace = {"load": load, "safe_load": load, "dump": dump, "safe_dump": dump}
    parts.update(deserialize=load, serialize=serialize)
    parts["YAMLError"] = __import__("salt.exceptions").exceptions.CommandExecutionError
    try:
        parts["SaltYamlSafeLoader"] = yaml_loader()
    except ImportError:
        pass
    return parts


def commands(call: Call) -> Namespace:
    """Grain modules import these, as Salt gives them no `__salt__`."""
    names = {name: name for name in ("run", "run_all", "run_stdout", "retcode", "shell")}
    names.update(_run_quiet="run", _run_all_quiet="run_all", _retcode_quiet="retcode")
    return {name: functools.partial(call, f"cmd.{function}") for name, function in names.items()}


def modules(call: Call) -> Dict[str, Callable[[], Namespace]]:
    """What each module holds. `call` calls a function of saltmarsh."""

    def merge(obj_a: Any, obj_b: Any, strategy: str = "smart", *more: Any, **options: Any) -> Any:
        return call("slsutil.merge", obj_a, obj_b, strategy, *more, **options)

    def clean_kwargs(**keywords: Any) -> Namespace:
        return {key: value for key, value in keywords.items() if not key.startswith("__")}

    def json_dumps(data: Any, **options: Any) -> str:
        return json.dumps(data, **{"ensure_ascii": False, **options})

    def systems() -> Namespace:
        others = "aix darwin freebsd netbsd openbsd proxy smartos sunos windows"
        answers: Namespace = {f"is_{name}": lambda: False for name in others.split()}
        return dict(answers, is_linux=lambda: sys.platform == "linux")

    ordered = {"OrderedDict": collections.OrderedDict}
    json_parts = {"dump": json.dump, "dumps": json_dumps, "load": json.load, "loads": json.loads}
    packages = "salt salt.ext salt.ext.six.moves.urllib salt.modules salt.serializers salt.utils"
    fixed: Dict[str, Namespace] = {
        **{name: {} for name in packages.split()},
        "salt._compat": {"ipaddress": ipaddress},
        "salt.serializers.json": {"deserialize": json.loads, "serialize": json_dumps},
        "salt.utils.args": {"clean_kwargs": clean_kwargs, "shlex_split": shlex.split},
        "salt.utils.data": {
            "compare_dicts": compare_dicts,
            "decode": decode,
            "is_true": is_true,
            "traverse_dict_and_list": traverse,
        },
        "salt.utils.datastructures": ordered,
        "salt.utils.decorators": {"memoize": functools.lru_cache(maxsize=None)},
        "salt.utils.dictupdate": {"merge": merge, "update": update},
        "salt.utils.files": {"fopen": fopen, "normalize_mode": normalize_mode},
        "salt.utils.hashutils": {"get_hash": get_hash},
        "salt.utils.json": json_parts,
        "salt.utils.odict": ordered,
        "salt.utils.path": {"join": os.path.join, "which": which, "which_bin": which_bin},
        "salt.utils.stringutils": {"to_bytes": to_bytes, "to_str": to_str, "to_unicode": to_str},
    }
    return {
        **{name: parts.copy for name, parts in fixed.items()},
        "salt.exceptions": exceptions,
        "salt.ext.six": six,
        "salt.ext.six.moves": moves,
        "salt.ext.six.moves.urllib.parse": url_parsing,
        "salt.modules.cmdmod": functools.partial(commands, call),
        "salt.serializers.yaml": functools.partial(yaml_parts, call),
        "salt.utils.platform": systems,
        "salt.utils.yaml": functools.partial(yaml_parts, call),
    }


class Part(types.ModuleType):
    """In Salt's process its modules are imported already, and plug-ins count on that."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        __import__(f"{self.__name__}.{name}")
        return sys.modules[f"{self.__name__}.{name}"]
