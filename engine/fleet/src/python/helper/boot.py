"""Starts the helper, whose sources are the first line of its input."""

import sys

# With -c the current folder comes first, and it may be anybody's.
sys.path = [folder for folder in sys.path if folder]


def boot() -> None:
    import json
    import os
    import types

    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(0), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sources = json.loads(reader.readline().decode())
    package = sys.modules["saltmarsh_helper"] = types.ModuleType("saltmarsh_helper")
    for name, source in sources.items():
        module = types.ModuleType("saltmarsh_helper." + name)
        sys.modules[module.__name__] = module
        setattr(package, name, module)
        module.__dict__["SOURCE"] = source
        exec(compile(source, "<saltmarsh>/" + name, "exec"), module.__dict__)
    sys.modules["saltmarsh_helper.main"].serve(reader, writer)


boot()
