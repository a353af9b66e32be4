"""Two checkers on their shared items. An unanswered item counts as wrong, as on the leaderboard."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from fairsay.tasks.method.errors import UsageError, unknown
from fairsay.tasks.report.statistics import share_interval
from fairsay.tasks.report.tables import fetch
from fairsay.tasks.store.database import Connection, literal

ALPHA = 0.05


def find_checker(connection: Connection, given: str) -> dict[str, Any]:
    checkers = fetch(connection, "select checker_id, model, strategy, head from checkers order by model").records()
    if len(found := [checker for checker in checkers if checker["checker_id"].startswith(given)]) != 1:
        raise unknown("checker", given, (f"{c['checker_id']} ({c['model']}, {c['strategy']})" for c in checkers[:20]))
    return found[0]


def compare(connection: Connection, a: str, b: str, parser: str | None = None) -> list[dict[str, Any]]:
    """One result per corpus and parser. `difference` is a's accuracy less b's."""

    def side(checker: str) -> str:
        wanted = f"checker_id = {literal(checker)} and gold is not null"
        return f"(from verdicts where {wanted}{f' and parser = {literal(parser)}' if parser else ''})"

    query = f"""
        select corpus, parser, item_id, a.cluster, a.text, a.gold, a.verdict as a, b.verdict as b,
            a.checker_id is not null and b.checker_id is not null as shared
        from {side(a)} as a full join {side(b)} as b using (corpus, parser, item_id)
        order by corpus, parser, item_id
    """
    groups = groupby(fetch(connection, query).records(), key=lambda row: (row["corpus"], row["parser"]))
    if not (results := [result for _, rows in groups for result in _compare(connection, list(rows))]):
        raise UsageError("These checkers share no labelled item. Run both on one corpus.")
    return results


def _compare(connection: Connection, rows: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    if not (shared := [row for row in rows if row["shared"]]):
        return
    right = {side: [row[side] == row["gold"] for row in shared] for side in "ab"}
    gains = [a - b for a, b in zip(right["a"], right["b"], strict=True)]
    only_a, only_b = gains.count(1), gains.count(-1)
    [(p,)] = connection.sql(f"select mcnemar({only_a}, {only_b})").fetchall()
    difference, low, high = share_interval(gains, [1] * len(shared), [row["cluster"] for row in shared])
    coverage = {side: sum(row[side] is not None for row in shared) / len(shared) for side in "ab"}
    warnings = [f"samples differ: {len(rows) - len(shared)} items are not shared"] * (len(shared) < len(rows))
    if abs(coverage["a"] - coverage["b"]) > 0.01:
        warnings.append(f"coverage differs: {coverage['a']:.1%} against {coverage['b']:.1%}")
    # McNemar's test takes items to be independent. Where they are not, the resampled interval must agree.
    clustered = len({row["cluster"] for row in shared}) < len(shared)
    yield {
        "corpus": shared[0]["corpus"],
        "parser": shared[0]["parser"],
        "n": len(shared),
        **{f"accuracy_{side}": sum(own) / len(shared) for side, own in right.items()},
        "difference": difference,
        "difference_low": low,
        "difference_high": high,
        "only_a": only_a,
        "only_b": only_b,
        "p": p,
        "differs": p < ALPHA and not (clustered and (low or 0) * (high or 0) <= 0),
        "warning": "; ".join(warnings),
        "flipped": [
            {k: row[k] for k in ("item_id", "gold", "a", "b", "text")} for row in shared if row["a"] != row["b"]
        ],
    }
