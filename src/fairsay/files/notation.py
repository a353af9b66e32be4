"""Lists and objects that were saved as text, in JSON or as Python and numpy print them. Nothing is evaluated."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from fairsay.files.limits import is_too_deep

_OPENING = re.compile(r"\s*[\[{]")
# A string, a closing bracket or a word, and the space after it where another value follows with no comma.
_VALUE = re.compile(r"""('[^'\\]*(?:\\.[^'\\]*)*'?|"[^"\\]*(?:\\.[^"\\]*)*"?|[\]})]|[\w.]+)(\s+(?=[\w'"\[{(.-]))?""")


def parsed(cell: Any) -> Any:
    """Return the list or object that a cell spells, or else the cell itself.

    Where numpy left out the middle of a long list, the list holds `...`.
    """
    if not (isinstance(cell, str) and _OPENING.match(cell)):
        return cell
    with suppress(ValueError, RecursionError):
        return cell if is_too_deep(value := json.loads(cell, strict=False)) else value
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # numpy prints no commas, and Python would join the strings into one.
        source = _VALUE.sub(lambda found: f"{found[1]}, " if found[2] else found[1], cell.strip())
        if isinstance(tree := ast.parse(source, mode="eval").body, ast.List | ast.Dict):
            return cell if is_too_deep(value := _value(tree)) else value
    return cell


def _value(node: ast.expr) -> Any:
    match node:
        case ast.List(members) | ast.Tuple(members):
            return [_value(member) for member in members]
        case ast.Dict(keys, values):
            return {str(key and _value(key)): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(args=[first, *_]):  # Such as array([…], dtype=object) or np.str_('…').
            return _value(first)
        case ast.Call(ast.Name(name), keywords=keywords):  # Such as Document(page_content='…').
            return {"type": name} | {str(keyword.arg): _value(keyword.value) for keyword in keywords}
        case ast.Name("nan"):
            return None
    return ast.literal_eval(node)
