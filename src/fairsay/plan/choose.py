"""Which checker judges each kind of item in `check`, where a text gets one verdict."""

from collections.abc import Collection
from typing import get_args

from fairsay.checkers.checker import Checker, by_spans
from fairsay.checkers.strategies.steps import ENTAILMENT, RETRIEVAL
from fairsay.core.errors import UsageError
from fairsay.core.option_names import flag_name
from fairsay.core.vocabulary import Kind
from fairsay.plan.checkers import make_checkers, only_pack, refuse_idle_options
from fairsay.plan.named import cascades, named_checkers
from fairsay.plan.options import CheckerOptions
from fairsay.plan.thresholds import require_use, with_chosen_thresholds
from fairsay.plan.wrappers import giving_reasons, splitting
from fairsay.store.workspace import Workspace

DEFAULT_STRATEGIES = {"claim": "few-fp+few-cls", "pair": "analyze-and-summarize", "document": "doc-few-fp+zero-cls"}
RETRIEVING = "retrieval+zero-cls"
_DEFINING = {"models", "strategies", "traces", "entail", "nli_model", "nli_form", "prompts", "collection"}
_ROWS_HAVE = {"claim": "neither a context nor a document", "pair": "a context", "document": "a document"}


def choose_checkers(
    options: CheckerOptions, kinds: Collection[Kind] | None, workspace: Workspace, explainer: str | None = None
) -> dict[Kind, Checker]:
    """Return one checker for each of these kinds of item or, given None, for every kind that the options can judge."""
    if options.checkers:
        checkers = _named(options, workspace)
    else:
        checkers = _from_strategies(options, get_args(Kind) if kinds is None else kinds, workspace)
    if len({checker.kind for checker in checkers}) < len(checkers):
        raise UsageError(
            "`check` takes one --checker or --strategy for each kind of text, but got two. "
            "To combine them, use --escalate or `fairsay calibrate`."
        )
    checkers = with_chosen_thresholds(checkers, options)
    require_kinds(kinds or (), [checker.kind for checker in checkers])
    by_kind = {checker.kind: checker for checker in checkers if kinds is None or checker.kind in kinds}
    if by_kind:
        require_use(options, list(by_kind.values()))
    if options.by == "paragraph":  # A head that was fitted on sentences is given nothing else.
        by_kind = {
            kind: checker for kind, checker in by_kind.items() if kinds or kind != "document" or not checker.unit
        }
        if any(checker.unit == "sentence" for checker in by_kind.values()):
            raise UsageError("This checker judges such texts by sentence, as it was fitted. Leave out --by paragraph.")
    if options.escalate and by_kind:
        by_kind |= {checker.kind: checker for checker in cascades(list(by_kind.values()), options, workspace)}
    checkers = splitting(giving_reasons(list(by_kind.values()) or checkers, options, workspace, explainer), options)
    # A file that was calibrated by sentence has the other checkers split too. Documents may be split in any case.
    unit = next((checker.unit for checker in checkers if checker.unit and checker.kind != "document"), None)
    return {checker.kind: checker if checker.unit else by_spans(checker, unit) for checker in checkers}


def require_kinds(kinds: Collection[Kind], served: Collection[Kind]) -> None:
    """Refuse a kind of item that no checker is for."""
    if unserved := set(kinds) - set(served):
        raise UsageError(
            f"Some rows have {_ROWS_HAVE[min(unserved)]}, and this checker is not for such rows. "
            f"It is for rows that have {', or '.join(_ROWS_HAVE[kind] for kind in served)}."
            + " It checks nothing against a source, as guard does."
            * ("document" in unserved)
        )


def _named(options: CheckerOptions, workspace: Workspace) -> list[Checker]:
    checkers = [checker for name in options.checkers for checker in named_checkers(name, options, workspace)]
    defining = _DEFINING - {"prompts"} if options.reasons else _DEFINING  # A pack also holds the reasons.
    if any(c.scored_reasons and leaf.chain[0].stage == RETRIEVAL for c in checkers for leaf in c.leaves()):
        defining = defining - {"collection"}
    if clashing := sorted(name for name in defining & options.model_fields_set if getattr(options, name)):
        flags = " or ".join(map(flag_name, clashing))
        raise UsageError(f"--checker cannot be combined with {flags}, as a checker brings its own.")
    return checkers


def _from_strategies(options: CheckerOptions, kinds: Collection[Kind], workspace: Workspace) -> list[Checker]:
    only_pack(options)
    if len(options.models) > 1:
        raise UsageError("`check` takes one --model, but got several. To combine them, use `fairsay calibrate`.")
    checkers = make_checkers(options, kinds, workspace) if options.strategies else []
    served = {checker.kind for checker in checkers}
    usual = DEFAULT_STRATEGIES | ({"claim": RETRIEVING} if options.collection else {})
    if missing := [usual[kind] for kind in sorted(kinds) if kind not in served]:
        checkers += make_checkers(options.model_copy(update={"strategies": missing}), kinds, workspace)
    refuse_idle_options(options, checkers)
    # Where an NLI model judges the fact, its verdict takes the place of the language model's.
    entailing = [checker for checker in checkers if checker.chain[-1].stage == ENTAILMENT]
    entailed = {checker.strategy for checker in entailing}
    return [checker for checker in checkers if checker in entailing or checker.strategy not in entailed]
