"""Describes an exception by the tree's own files and lines."""

import linecache
import traceback
from typing import Any, Dict, Optional, Set

from saltmarsh_helper.link import Message, NeedsSalt, Refusal

SHOWN_FRAMES = 12
WITHOUT_SALT = "saltmarsh has only small parts of `salt`; install Salt there for the rest"

tree_files: Set[str] = set()


class Unloadable(Refusal):
    """A file that could not be loaded, with what `describe` said of the cause."""

    def __init__(self, description: Message) -> None:
        super().__init__(description["failed"])
        self.description = description


def run_source(text: str, file: str, namespace: Dict[str, Any]) -> None:
    tree_files.add(file)
    # Without a time, the entry is never checked against the disk, where the file is not.
    linecache.cache[file] = (len(text), None, text.splitlines(True), file)
    exec(compile(text, file, "exec", dont_inherit=True), namespace)


def needs_salt(error: BaseException) -> bool:
    if isinstance(error, ImportError):
        return (error.name or "").partition(".")[0] == "salt"
    return isinstance(error, NeedsSalt)


def describe(error: BaseException) -> Message:
    if isinstance(error, Unloadable):
        return error.description
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename in tree_files]
    file: Optional[str] = own[-1].filename if own else None
    line = own[-1].lineno if own else None
    if isinstance(error, SyntaxError) and error.filename in tree_files:
        file, line, cause = error.filename, error.lineno, f"SyntaxError: {error.msg}"
    elif isinstance(error, Refusal):
        cause = str(error)
    else:
        cause = f"{type(error).__name__}: {error}".rstrip(": ")
    if isinstance(error, ImportError) and needs_salt(error):
        cause += f" ({WITHOUT_SALT})"
    text = f"{cause} ({file}:{line})" if file else cause
    if own:
        text += "\n" + "".join(traceback.format_list(own[-SHOWN_FRAMES:])).rstrip()
    return {"failed": text, "file": file, "line": line, "needs_salt": needs_salt(error)}
