"""What `--by` and `--reasons` put around a checker."""

from collections.abc import Sequence

from fairsay.checkers.checker import Checker, by_spans, with_reason
from fairsay.checkers.heads.reasons import ReasonHead
from fairsay.checkers.strategies.steps import GENERATION, Step
from fairsay.core.vocabulary import UNSUPPORTED
from fairsay.models.config import DEFAULT_MODEL
from fairsay.plan.checkers import find_model, find_pack, language_model
from fairsay.plan.features import for_kind
from fairsay.plan.options import CheckerOptions
from fairsay.plan.sources import data_folder
from fairsay.store.workspace import Workspace

REASON_TOKENS = 8


def splitting(checkers: Sequence[Checker], options: CheckerOptions) -> list[Checker]:
    """Have each checker judge sentences or paragraphs, if the options ask for that."""
    if options.by == "none":
        return list(checkers)
    # A head that checks a text against its source was fitted on sentences, and is given no paragraphs.
    return [c if c.unit and UNSUPPORTED in c.scored_reasons else by_spans(c, options.by) for c in checkers]


def giving_reasons(
    checkers: Sequence[Checker], options: CheckerOptions, workspace: Workspace, model: str | None = None
) -> list[Checker]:
    """Add reasons, if the options ask for them: from the named model, each checker's own, or else the default one."""
    if not options.reasons:
        return list(checkers)
    packs = [find_pack(name, data_folder(options.data), workspace) for name in options.packs]
    found = []
    for checker in checkers:
        if checker.scored_reasons:  # It knows its reason without a call.
            found.append(checker)
            continue
        pack = next((pack for pack in packs if pack.name == checker.pack), packs[0])
        writer = None if model else language_model(checker)
        writer = writer or find_model(model or DEFAULT_MODEL, options, workspace)
        room = max(REASON_TOKENS, *(len(name) // 2 for name in pack.reasons))
        step = Step(writer, GENERATION[0], checker.kind, for_kind(pack.reason_prompt(), checker.kind), max_tokens=room)
        reasoner = Checker(writer.name, "reason", ReasonHead(reasons=tuple(pack.reasons)), step, pack=pack.name)
        found.append(with_reason(checker, reasoner))
    return found
