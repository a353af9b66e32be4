"""From replies to judgements, and from members' judgements to their checker's. Studies and `judge` both do this."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from fairsay.checkers.checker import Checker
from fairsay.checkers.decision import decide
from fairsay.checkers.judgement import ByParser, Evidence, Judgement
from fairsay.checkers.replies.grounding import read_grounding
from fairsay.checkers.replies.parsers import PARSERS
from fairsay.checkers.strategies import sources
from fairsay.checkers.strategies.steps import CLASSIFIER, GENERATION, RETRIEVAL, passages
from fairsay.core.citations import missing_numbers
from fairsay.core.vocabulary import Mark

Trace = Mapping[str, Any]  # An item's fields, with the replies that a chain of steps has got for it, and their outcome.


def read_trace(checker: Checker, trace: Trace) -> ByParser:
    """Judge a finished trace under each parser. No model can pass a citation of a passage that is not there."""
    why = _explanation(checker, trace) | ({"error": trace["error"]} if trace["error"] else {})
    if trace["outcome"] != "answered":
        return dict.fromkeys(PARSERS, Judgement(trace["outcome"], **why))
    if checker.chain[-1].reads_source and (missing := missing_numbers(trace["text"], trace["document"])):
        cuts = checker.cuts
        flagged = decide(dict.fromkeys(cuts, 1.0), cuts) if cuts else Judgement("answered", "unacceptable", 1.0)
        why["explanation"] = f"It cites passage {missing[0]}, which the source does not have."
        return dict.fromkeys(PARSERS, flagged._replace(**why))
    evidence = evidence_in(checker, trace)
    return {parser: checker.head.judge(evidence, parser)._replace(**why) for parser in PARSERS}


def evidence_in(checker: Checker, trace: Trace) -> Evidence:
    """Gather what a head has to go on from a trace whose calls were all answered."""
    texts = [trace[name] for name in ("text", "context", "question", "background") if trace[name]]
    classified = trace["replies"][0] if checker.chain[0].stage == CLASSIFIER else None
    return Evidence(trace["replies"][-1], trace["finish_reason"], trace["choices"], texts, classified=classified)


def vote(traces: Sequence[Judgement]) -> tuple[int, Judgement]:
    """Let an item's traces vote. Return the place of the earliest one with the most votes, and the item's judgement.

    Only a trace with a verdict votes. A vote with a failed trace could still turn, so it gives no verdict.
    """
    votes: Counter[str] = Counter(trace.verdict for trace in traces if trace.verdict)
    place = max(range(len(traces)), key=lambda index: votes.get(traces[index].verdict or "", 0))
    if failed := [trace for trace in traces if trace.outcome == "error"]:
        error = min(filter(None, (trace.error for trace in failed)), default=None)
        return place, traces[place]._replace(outcome="error", verdict=None, score=None, error=error)
    return place, traces[place]._replace(score=votes["unacceptable"] / votes.total() if votes else None)


def read_members(checker: Checker, members: Sequence[ByParser | None], places: Sequence[Mark] = ()) -> ByParser:
    """Combine the judgements that a checker's members made of one item, or of its spans, under each parser."""
    errors = (member["robust"].error for member in members if member)
    error = next(filter(None, errors), None)
    judged = {parser: checker.head.judge(Evidence(members=members, places=places), parser) for parser in PARSERS}
    return {parser: judgement._replace(error=judgement.error or error) for parser, judgement in judged.items()}


def written_replies(checker: Checker, trace: Trace) -> list[str]:
    """Return what a language model wrote in a trace, without what other stages gave."""
    replies = zip(checker.chain, trace["replies"], strict=False)
    return [reply for step, reply in replies if step.stage in GENERATION and reply]


def _explanation(checker: Checker, trace: Trace) -> dict[str, Any]:
    """Return the fields that say why: what the model wrote, the passages found, and the parts of its fact."""
    chain, written = checker.chain, written_replies(checker, trace)
    fields: dict[str, Any] = {}
    if checker.grounded and written:
        grounding = read_grounding(written[0])
        fields |= {"summary": grounding.summary, "category": grounding.category, "fact": grounding.fact}
    if chain[0].stage == RETRIEVAL and any(trace["replies"][:1]):
        written.append(passages(trace["replies"][0]))
        fields["source"] = next((passage["source"] for passage in json.loads(trace["replies"][0])), None)
    if chain[-1].reads_source and trace["document"]:
        document = sources.cited(trace["document"], trace["text"])
        fields["source"] = sources.closest_passage(document, trace["text"])
        fields["source_narrowed"] = sources.is_too_long(document)
    return fields | {"explanation": "\n".join(written) or None}
