"""Calls a state function as Salt does, and checks what it returns."""

import inspect
from collections import abc
from typing import Any, Dict, Iterable

from saltmarsh_helper.dunders import Context
from saltmarsh_helper.link import Message, Refusal
from saltmarsh_helper.loader import Function


def run(context: Context, request: Message) -> Message:
    name = request["function"]
    function = context.own("_states", name)
    if function is None:
        if not context.may_fall_back("_states", name):
            raise context.missing("_states", name)
        keys = ("function", "arguments", "optional", "id", "sls", "react")
        result = context.state_through_salt({key: request[key] for key in keys})
        return dict(checked(result, name), through_salt=True)

    module, _, short_name = name.partition(".")
    place = {"__id__": request["id"], "__sls__": request["sls"], "__env__": request["environment"]}
    low = dict(request["arguments"], state=module, fun=short_name, **place)
    states = context.folders["_states"]
    context.dunders.update(__low__=low, __env__=low["__env__"])
    for loaded in states.modules.values():
        loaded.__dict__.update(context.dunders)
    start = states.functions.get(f"{module}.mod_init")
    if start and not getattr(start, "is_done", False):
        start.__dict__["is_done"] = bool(start(dict(low)))

    reaction = states.functions.get(f"{module}.mod_watch") if request["react"] else None
    if request["is_listener"] and reaction is None:
        raise Refusal(f"`listen` needs a function that reacts, and {module} has no mod_watch")
    if not request["is_listener"]:
        result = function(**bound(function, name, request["arguments"], request["optional"]))
        outcome = checked(result, name)
        is_due = not outcome["changes"] and not result.get("skip_watch")
        if outcome["result"] is False or not (is_due or result.get("force_mod_watch")):
            return outcome
    if reaction is None:
        return outcome
    arguments = dict(request["arguments"], sfun=short_name)
    name = f"{module}.mod_watch"
    return checked(reaction(**bound(reaction, name, arguments, arguments)), name)


def bound(
    function: Function, name: str, arguments: Dict[str, Any], optional: Iterable[str]
) -> Dict[str, Any]:
    """The arguments to call it with. It is an error if it lacks one that is not `optional`."""
    parameters = inspect.signature(function).parameters.values()
    named = [it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
    for parameter in named:
        if parameter.default is parameter.empty and parameter.name not in arguments:
            raise Refusal(f"{name} needs the argument `{parameter.name}`")
    if any(it.kind == it.VAR_KEYWORD for it in parameters):
        return arguments
    known = {it.name for it in named}
    for key in arguments:
        if key not in known and key not in optional and key != "name":
            raise Refusal(f"{name} has no argument `{key}`")
    return {key: value for key, value in arguments.items() if key in known}


def checked(result: Any, name: str) -> Message:
    if not isinstance(result, abc.Mapping):
        raise Refusal(f"{name} returned {type(result).__name__}, not a dictionary")
    for key in ("name", "result", "changes", "comment"):
        if key not in result:
            raise Refusal(f"what {name} returned has no `{key}`")
    if not isinstance(result["changes"], abc.Mapping):
        raise Refusal(f"the `changes` that {name} returned are not a dictionary")
    if not (result["result"] is None or isinstance(result["result"], bool)):
        raise Refusal(f"the `result` that {name} returned is not True, False or None")
    comment = result["comment"]
    lines = [*(comment if isinstance(comment, list) else [comment]), *result.get("warnings", ())]
    verdict, changes = result["result"], dict(result["changes"])
    # Salt shows these as states of their own. Here they count as part of this one.
    for part in result.get("sub_state_run", ()):
        if part.get("changes"):
            changes[part.get("low", part).get("name", name)] = part["changes"]
        if part.get("result") is False:
            verdict = False
            lines.append(part.get("comment", ""))
    return {"result": verdict, "changes": changes, "comment": "\n".join(map(str, lines))}


def run_functions(context: Context, request: Message) -> Message:
    """`module.run`. A dry run calls nothing."""
    found = [(call, context.function(call["function"])) for call in request["calls"]]
    for call, function in found:
        if function is None:
            raise context.missing("_modules", call["function"])
    comment = "call " + ", ".join(call["function"] for call, _ in found)
    changes: Dict[str, Any] = {}
    for call, function in found:
        if context.opts["test"] or function is None:
            changes[call["label"]] = True
            continue
        value = changes[call["label"]] = function(*call["arguments"], **call["keywords"])
        details = value if isinstance(value, abc.Mapping) else {}
        if value is False or details.get("retcode") or details.get("result") is False:
            comment = f"{call['function']} failed: it returned {value}"
            return {"result": False, "changes": changes, "comment": comment}
    return {"result": None if context.opts["test"] else True, "changes": changes, "comment": comment}
