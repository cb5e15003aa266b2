#!/usr/bin/env python3
"""salt['disk.size'](path, unit='MiB'): the size of the file system that holds `path`."""

import json
import shutil
import sys
from typing import Any

UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def size(path: str, unit: str = "MiB") -> int:
    if unit not in UNITS:
        raise ValueError(f"`unit` must be one of {', '.join(UNITS)}")
    return shutil.disk_usage(path).total // UNITS[unit]


FUNCTIONS = {"size": size}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    if request["protocol"] != 1:
        return {"error": "this program speaks protocol 1"}
    function = FUNCTIONS.get(request["function"])
    if function is None:
        return {"error": f"there is no function {request['function']}"}
    try:
        return {"value": function(*request["positional"], **request["arguments"])}
    except (OSError, TypeError, ValueError) as error:
        return {"error": str(error)}


json.dump(answer(json.load(sys.stdin)), sys.stdout)
