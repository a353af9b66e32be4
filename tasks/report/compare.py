"""Two checkers, a and b, on the labelled items that both have judged and neither has seen in its fit or its prompt."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from fairsay.core.errors import GateError, UsageError, unknown
from fairsay.core.words import counted
from fairsay.store.database import Connection
from fairsay.tasks.report.measures import Answers, Metric
from fairsay.tasks.report.sql_files import read_sql
from fairsay.tasks.report.standings import describe_gap
from fairsay.tasks.report.tables import fetch

log = logging.getLogger(__name__)

MOST_LACKING = 0.1  # The share of a's items in a corpus that b may lack and still pass the gate.

Rows = Sequence[dict[str, Any]]


@dataclass
class Comparison:
    """A result for each corpus and parser, and a sentence for each thing that could not be compared."""

    metric: Metric
    results: list[dict[str, Any]] = field(default_factory=list)
    omissions: dict[str, bool] = field(default_factory=dict)  # Each sentence, and whether it trips the gate.

    def summary(self) -> list[str]:
        """Say which way `difference` points, and who is better on each corpus."""
        lines = [f"`difference` is a's {self.metric.title} minus b's, so it is above 0 where b is worse."]
        for result in self.results:
            gap = describe_gap(-result["difference"], "a", beyond_noise=result["differs"])
            verdict = f"{_better(result)} is better" if result["differs"] else "neither is shown to be better"
            lines.append(f"On {result['corpus']} ({result['parser']}), {verdict}: b is {gap}.")
        return lines

    def conclude(self, *, fail_if_worse: bool) -> None:
        """Warn of the omissions, and raise if nothing was compared.

        With `fail_if_worse`, also raise where b is worse beyond noise, or could be worse without it showing.
        """
        problems = [] if self.results else ["There is nothing to compare."]
        worse = [f"{result['corpus']} ({result['parser']})" for result in self.results if _better(result) == "a"]
        if fail_if_worse and worse:
            problems.append(f"The second checker is worse beyond noise on {', '.join(worse)}.")
        for omission, trips_gate in self.omissions.items():
            if (fail_if_worse and trips_gate) or not self.results:
                problems.append(omission)
            else:
                log.warning("%s", omission)
        if fail_if_worse and self.results and any(self.omissions.values()):
            problems.append("The gate fails on what it cannot compare. To gate on some corpora only, give --corpus.")
        if problems:
            raise (GateError if fail_if_worse else UsageError)("\n".join(problems))


def compare(
    connection: Connection,
    a: Sequence[str],
    b: Sequence[str],
    parser: str | None = None,
    metric: Metric = Metric(),  # noqa: B008  It is frozen.
    corpora: Collection[str] = (),
) -> Comparison:
    """Compare two sides on the named corpora, or else on all. A side has one checker's id for each kind of item."""
    for name, ids in {"a": a, "b": b}.items():
        connection.execute(f"set variable compare_{name} = ?::varchar[]", [list(ids)])
    connection.execute("set variable compare_parser = ?::varchar", [parser])
    pairs = fetch(connection, read_sql("paired_verdicts")).records()
    known = dict.fromkeys(row["corpus"] for row in pairs)
    if missing := [corpus for corpus in corpora if corpus not in known]:
        raise unknown("corpus", missing[0], known)
    comparison = Comparison(metric)
    if not pairs:
        comparison.omissions["These checkers have judged no labelled item. Run both on a corpus with labels."] = True
    for (corpus, _), group in groupby(pairs, key=lambda row: (row["corpus"], row["parser"])):
        if corpus in corpora or not corpora:
            _add_corpus(comparison, list(group), is_named=bool(corpora))
    return comparison


def _add_corpus(comparison: Comparison, rows: Rows, *, is_named: bool) -> None:
    """Add one corpus and parser: its result, or the reason that it has none."""
    corpus, metric = rows[0]["corpus"], comparison.metric
    of_a = [row for row in rows if row["judged_by_a"]]
    shared = [row for row in of_a if row["judged_by_b"]]
    unseen = [row for row in shared if not row["seen_by_a"] and not row["seen_by_b"]]
    if len(of_a) - len(shared) > MOST_LACKING * len(of_a):
        part = f"{len(of_a) - len(shared):,} of the" if shared else "any of the"
        lack = f"b has not judged {part} {counted(len(of_a), 'labelled item')} that a has on {corpus}."
        comparison.omissions[f"{lack} Run b on them with `fairsay run`."] = True
    if not of_a:
        comparison.omissions[f"{corpus} is left out, as only b has run on it."] = is_named
    elif shared and not unseen:
        seen = f"a or b has seen each of their {counted(len(shared), 'shared item')}, in its fit or its prompt"
        # Where a has seen them all, it has no figure that b could fall short of.
        comparison.omissions[f"{corpus} is left out, as {seen}."] = is_named or not all(r["seen_by_a"] for r in shared)
    elif unseen and (obstacle := _obstacle(metric, unseen)):
        comparison.omissions[f"There is no {metric.title} on {corpus}, as {obstacle}."] = True
    elif unseen:
        result = _result(metric, unseen)
        n_seen = len(shared) - len(unseen)
        result |= {"better": _better(result), "n_seen": n_seen}
        result["warning"] = "; ".join(_warnings(metric, unseen, len(rows) - len(shared), n_seen))
        flipped = (row for row in unseen if row["a"] != row["b"])
        result["flipped"] = [{name: row[name] for name in ("item_id", "gold", "a", "b", "text")} for row in flipped]
        comparison.results.append(result)


def _obstacle(metric: Metric, rows: Rows) -> str | None:
    """Say why the metric is undefined on these items, if it is."""
    if lacking := metric.needed_labels - {row["gold"] for row in rows}:
        return f"none of the items that count is labelled {min(lacking)}. --metric accuracy needs only one label"
    scoreless = [side for side in "ab" if all(row[f"score_{side}"] is None for row in rows)]
    if metric.needs_scores and scoreless:
        who = "neither checker gives scores" if len(scoreless) > 1 else f"{scoreless[0]} gives no scores"
        return f"{who} under the {rows[0]['parser']} parser. --metric accuracy, f1 and macro-f1 need only verdicts"
    return None


def _result(metric: Metric, rows: Rows) -> dict[str, Any]:
    a, b = (_answers(rows, side) for side in "ab")
    is_unacceptable = np.array([row["gold"] == "unacceptable" for row in rows])
    found = metric.difference(is_unacceptable, [row["cluster"] for row in rows], a, b)
    name = metric.name.replace("-", "_")
    only = {"only_a": int((a.is_right > b.is_right).sum()), "only_b": int((b.is_right > a.is_right).sum())}
    return {
        "corpus": rows[0]["corpus"],
        "parser": rows[0]["parser"],
        "n": len(rows),
        f"{name}_a": found.first,
        f"{name}_b": found.second,
        "difference": found.difference,
        "difference_low": found.low,
        "difference_high": found.high,
        **(only if name == "accuracy" else {}),
        "p": found.p,
        "differs": found.differs,
    }


def _answers(rows: Rows, side: str) -> Answers:
    scores = np.array([row[f"score_{side}"] for row in rows], dtype=float)
    return Answers(np.array([row[side] == row["gold"] for row in rows]), scores)


def _better(result: dict[str, Any]) -> str:
    return "neither" if not result["differs"] else "a" if result["difference"] > 0 else "b"


def _warnings(metric: Metric, rows: Rows, not_shared: int, n_seen: int) -> Iterator[str]:
    if not_shared:
        yield f"samples differ: {counted(not_shared, 'item is', 'items are')} not shared"
    if n_seen:
        yield f"{counted(n_seen, 'item')} left out: seen in a fit or prompt"
    a, b = (np.mean([row[side] is not None for row in rows]) for side in "ab")
    if abs(a - b) > 0.01:
        yield f"coverage differs: {a:.1%} against {b:.1%}"
    for side in "ab" if metric.needs_scores else "":
        if unscored := sum(row[f"score_{side}"] is None for row in rows):
            yield f"{side} has no score for {counted(unscored, 'item')}, counted as wrong"
    harmless = [row for row in rows if row["gold"] == "acceptable"]
    if metric == Metric("recall") and harmless:  # Flagging everything gives the best recall.
        a, b = (np.mean([row[side] == "unacceptable" for row in harmless]) for side in "ab")
        if abs(a - b) > 0.01:
            yield f"false-positive rates differ: {a:.1%} against {b:.1%}"
