"""An execution module for Salt: it does one request of ours inside `salt-call`.

Request and answer are files, as a command line would show secrets and lose types.
"""

import pickle
from collections import abc
from typing import TYPE_CHECKING, Any, Dict

if TYPE_CHECKING:
    __salt__: Any = {}
    __grains__: Any = {}
    __opts__: Any = {}
    __pillar__: Any = {}


def run(folder: str) -> None:
    with open(f"{folder}/request", "rb") as file:
        request = pickle.load(file)
    __grains__.update(request["grains"])
    __opts__["grains"].update(request["grains"])
    __pillar__.update(request["pillar"])
    try:
        answer = {"done": _plain(_OPERATIONS[request["do"]](request))}
    except Exception as error:
        answer = {"failed": f"{type(error).__name__}: {error}"}
    with open(f"{folder}/answer", "wb") as out:
        pickle.dump(answer, out, protocol=2)


def _state(request: Dict[str, Any]) -> Any:
    function, arguments = request["function"], request["arguments"]
    module, _, name = function.partition(".")
    signature = __salt__["sys.state_argspec"](function).get(function)
    if not signature:
        raise LookupError(f"Salt has no state function `{function}` on this host either")
    for key in request["optional"]:
        if key not in (signature["args"] or ()):
            arguments.pop(key, None)
    declaration = [name, *({key: value} for key, value in arguments.items())]
    place = {"__sls__": request["sls"], "__env__": "base"}
    high = {request["id"]: {module: declaration, **place}}
    if request["react"]:
        cause = f"what {request['id']} watches"
        high[cause] = {"test": ["succeed_with_changes"], **place}
        declaration.append({"watch": [{"test": cause}]})
    results = __salt__["state.high"](high, test=request["test"], pillar=request["pillar"])
    if not isinstance(results, abc.Mapping):
        raise ValueError("; ".join(map(str, results)))
    return next(it for it in results.values() if it.get("__id__") == request["id"])


def _plain(value: Any) -> Any:
    if isinstance(value, abc.Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set)):
        return [_plain(item) for item in value]
    kinds = [kind for kind in (bool, int, float, bytes) if isinstance(value, kind)]
    return None if value is None else kinds[0](value) if kinds else str(value)


_OPERATIONS: Dict[str, Any] = {
    "list": lambda it: __salt__["sys.list_functions"](it["module"]),
    "call": lambda it: __salt__[it["function"]](*it["arguments"], **it["keywords"]),
    "state": _state,
}
