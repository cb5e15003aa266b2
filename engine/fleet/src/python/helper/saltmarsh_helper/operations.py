"""What the controller can ask for, besides running a state."""

import copy
import inspect
import io
from collections import abc
from typing import Any, Dict, List

from saltmarsh_helper.dunders import Context
from saltmarsh_helper.link import Message, Refusal
from saltmarsh_helper.tracebacks import Unloadable, describe, run_source


def has(context: Context, request: Message) -> Message:
    """Whether a function runs in this helper, and if not, whether a file meant to provide it."""
    folder, name = request["folder"], request["function"]
    found = context.own(folder, name)
    if not found and folder == "_modules" and not context.is_built_in(folder, name):
        found = context.function(name)
    reason = None if found else context.folders[folder].why_missing(name)
    return {"found": found is not None, "reason": reason and str(reason)}


def call(context: Context, request: Message) -> Message:
    folder, name = request["folder"], request["function"]
    function = context.function(name) if folder == "_modules" else context.own(folder, name)
    if function is None:
        raise context.missing(folder, name)
    given = [request["arguments"], request["keywords"]]
    before = copy.deepcopy(given)
    value = function(*given[0], **given[1])
    # In Salt a template sees what a function does to its arguments.
    return {"value": value, "arguments": None if given == before else given}


def grains(context: Context, request: Message) -> Message:
    folder = context.folders["_grains"]
    found: Dict[str, Any] = {}
    functions, faults = folder.load_all(), list(folder.broken.values())
    for function in functions.values():
        wants_grains = "grains" in inspect.signature(function).parameters
        try:
            value = function(grains=context.dunders["__grains__"]) if wants_grains else function()
        except (Exception, SystemExit) as error:
            faults.append(describe(error))
            continue
        if isinstance(value, abc.Mapping):
            found.update(value)
            context.dunders["__grains__"].update(value)
    for fault in faults:
        if fault["needs_salt"]:
            raise Unloadable(fault)
    return {"grains": found, "faults": faults}


def render(context: Context, request: Message) -> Message:
    name, source, variables = request["renderer"], request["input"], request["variables"]
    function = context.own("_renderers", f"{name}.render")
    if function is not None:
        keywords = {"argline": request["options"]} if request["options"] else {}
        stream = io.StringIO(source) if request["is_text"] else source
        place: List[str] = [variables.get("saltenv", "base"), variables.get("sls", "")]
        value = function(stream, *place, tmplpath=request["file"], **keywords)
    elif name == "py":
        value = run_py(context, source, request["file"], variables)
    else:
        raise context.missing("_renderers", f"{name}.render")
    return {"value": value.getvalue() if isinstance(value, io.StringIO) else value}


def run_py(context: Context, text: str, file: str, variables: Dict[str, Any]) -> Any:
    given = dict(context.dunders, __env__=variables.get("saltenv"), __sls__=variables.get("sls"))
    given.update({name: given[f"__{name}__"] for name in ("salt", "grains", "pillar", "opts")})
    given.update(variables)
    namespace = dict(given, __name__="saltmarsh_tree.py", __file__=file)
    run_source(text, file, namespace)
    if not callable(namespace.get("run")):
        raise Refusal(f"{file} has no function `run`")
    run = namespace["run"]
    namespace.update(given)
    return run()
