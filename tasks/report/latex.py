"""A table for a paper: booktabs, headers in words, and the best figures in bold."""

import re
from itertools import groupby
from typing import Any

from fairsay.tasks.report.tables import Table, is_figure, polish

_SPECIAL = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a row's end, a bracket or a star would be read as an argument.
    "]": "{]}",
    "*": "{*}",
}
_GROUPS = {"climate": "Climate", "health": "Health", "fact": "Fact mean", "hsd": "HSD", "sbic": "SBIC"}
_GROUPS |= {"fairness": "Fairness mean", "all": "Mean"}
_WORDS = {"f1": "F1", "auc": "AUC", "sd": "SD", "n": "n", "p": "p", "id": "ID"}
_HIGHER_IS_BETTER = re.compile(r"(^|_)(accuracy|f1)(_all)?$")


def render(table: Table) -> str:
    """Write a `tabular`. The best is among the rows of one corpus and parser, and X_low and X_high go beside X."""
    polished = polish(table)
    cells = [{name: _escape(value) for name, value in record.items()} for record in polished.records()]
    for name in filter(_HIGHER_IS_BETTER.search, polished.columns):
        for index in _best(table.records(), name):
            cells[index][name] = re.sub(r"^[\d.]+", r"\\textbf{\g<0>}", cells[index][name])
    ends = [
        name
        for name in polished.columns
        if name.endswith(("_low", "_high")) and name.rpartition("_")[0] in polished.columns
    ]
    for name in (end.removesuffix("_low") for end in ends if end.endswith("_low")):
        for row in cells:
            if row[f"{name}_low"]:
                row[name] += rf" {{\scriptsize[{row[f'{name}_low']}, {row[f'{name}_high']}]}}"
    columns = [
        name
        for name in polished.columns
        if name not in (*ends, "checker_id") and (any(row[name] for row in cells) or not cells)
    ]
    numeric = {
        name for name in columns if all(is_figure(str(r[name])) for r in polished.records() if r[name] is not None)
    }
    lines = [rf"\begin{{tabular}}{{{''.join('r' if name in numeric else 'l' for name in columns)}}}", r"\toprule"]
    lines += [*_header(columns), r"\midrule", *(_row([row[name] for name in columns]) for row in cells)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _best(records: list[dict[str, Any]], name: str) -> list[int]:
    rivals: dict[tuple[Any, Any], dict[int, float]] = {}
    for index, record in enumerate(records):
        if isinstance(record[name], float):
            rivals.setdefault((record.get("corpus"), record.get("parser")), {})[index] = round(record[name], 4)
    groups = [group for group in rivals.values() if len(group) > 1]
    return [index for group in groups for index, value in group.items() if value == max(group.values())]


def _header(columns: list[str]) -> list[str]:
    """Columns such as `hsd_f1` stand under their corpus."""
    groups = [name.partition("_")[0] if "_" in name and name.partition("_")[0] in _GROUPS else "" for name in columns]
    titles = [_title(name.removeprefix(f"{group}_")) for name, group in zip(columns, groups, strict=True)]
    above, rules, start = [], [], 1
    for group, members in groupby(groups):
        width = len(list(members))
        above.append(rf"\multicolumn{{{width}}}{{c}}{{{_GROUPS.get(group, '')}}}")
        rules += [rf"\cmidrule(lr){{{start}-{start + width - 1}}}"] if group else []
        start += width
    return [_row(above), " ".join(rules), _row(titles)] if rules else [_row(titles)]


def _title(name: str) -> str:
    first, *rest = name.split("_")
    return _escape(" ".join([_WORDS.get(first, first.capitalize()), *(_WORDS.get(word, word) for word in rest)]))


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escape(value: Any) -> str:
    """pdfLaTeX knows the Western accented letters, and stops at most others, which therefore go by their number."""
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    text = re.sub(r"[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ–—\u2018’“”]", lambda found: f"(U+{ord(found[0]):04X})", text)
    return "".join(_SPECIAL.get(character, character) for character in text)
