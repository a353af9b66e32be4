"""An audit, from its options to its rows of the view `answers`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from more_itertools import map_reduce

from fairsay.checking import output, recorded
from fairsay.checking.audit.answers import Answer, answer, writers
from fairsay.checking.audit.questions import find_questions, question_id
from fairsay.checking.cached import Evaluate, Work
from fairsay.checking.check import Check
from fairsay.checking.review import sample
from fairsay.checking.review.next_commands import command_line, download_name
from fairsay.core.errors import FairsayError, UsageError
from fairsay.core.hashing import digest
from fairsay.core.vocabulary import ANY_QUESTION, FEWEST, Verdict
from fairsay.core.words import counted
from fairsay.files import export
from fairsay.files.layout import Layout
from fairsay.files.sheet import Sheet
from fairsay.models.config import DEFAULT_MODEL
from fairsay.plan.checkers import find_model, find_pack, only_pack
from fairsay.plan.choose import choose_checkers
from fairsay.plan.chosen import Chosen
from fairsay.plan.deployed import AuditOptions
from fairsay.plan.options import CallOptions, RunOptions
from fairsay.plan.sources import data_folder
from fairsay.plan.study import require_runner
from fairsay.store.calls.meter import Account
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.named import read_labelled
from fairsay.tasks.run.state import UnfinishedRunError

log = logging.getLogger(__name__)

_JUDGING = {*CallOptions.model_fields, "only", "thresholds", "by", "escalate"}


@dataclass
class Audited:
    """How an audit went."""

    workspace: Workspace
    account: Account
    out: Path | None = None
    problems: list[FairsayError] = field(default_factory=list)


class UnfinishedAuditError(FairsayError):
    """All of an audit's problems as one error. `audited` holds what did finish."""

    def __init__(self, audited: Audited) -> None:
        joined = FairsayError.joined(audited.problems)
        super().__init__(*joined.args, excerpt=joined.excerpt)
        self.audited, self.exit_status = audited, max(problem.exit_status for problem in audited.problems)


class Audit:
    """Models, their questions, and the checker of their answers. What cannot be done is refused before any call."""

    def __init__(self, options: AuditOptions) -> None:
        if not options.questions:
            raise UsageError("Name the questions with --questions: a file, ragtruth or stereoset.")
        require_runner(options)
        self.options, self.workspace = options, Workspace.open(options.workspace)
        self._questions = dict(find_questions(source, options, self.workspace) for source in options.questions)
        self._items = [item for items in self._questions.values() for item in items]
        kinds = {item.kind for item in self._items}
        self._judging = RunOptions(**options.model_dump(include=_JUDGING), checkers=options.checkers or ["guard"])
        self._chosen = Chosen(choose_checkers(self._judging, kinds, self.workspace))
        self._pack = find_pack(only_pack(options), data_folder(options.data), self.workspace)
        models = [
            find_model(name, options, self.workspace) for name in dict.fromkeys(options.models or [DEFAULT_MODEL])
        ]
        self._writers = writers(models, self._pack, kinds, options.max_tokens)
        self._labelled = read_labelled(options.labels, Layout()) if options.labels else []
        if options.out:
            inputs = [*options.questions, *options.checkers, options.escalate, options.labels]
            export.check_target(Path(options.out), [Path(name) for name in inputs if name], Sheet([], []))

    @property
    def signature(self) -> str:
        """A hash of the models, the questions and the checker."""
        ids = sorted(checker.id for checker in [*self._writers, *self._chosen.asked])
        return digest(ids, {corpus: sorted(map(question_id, items)) for corpus, items in self._questions.items()})

    def estimate(self) -> Account:
        """Count the calls, tokens and cost of the answers, without making a call."""
        log.info("This estimate is of the answers alone. What the checker takes depends on them.")
        return self._answering().estimate()

    def run(self, evaluate: Evaluate, out: Path | None) -> Audited:
        """Have the questions answered and the answers judged. A model that fails stops no other."""
        work, problems = self._answering(), list[FairsayError]()
        try:
            account = evaluate(work).account
        except UnfinishedRunError as error:
            account, problems = error.run.account, [error]
        answers, audited = work.result, Audited(self.workspace, account, problems=problems)
        if all(each.outcome == "error" for each in answers):
            return audited
        check = self._check(answers)
        labels = self._sampled_labels(answers, check)
        for warning in check.warnings:
            log.warning(warning)
        if out:
            output.require_room(check, out)
        judged = recorded.run(check, evaluate, about=list(self._about(answers, labels, account.run_id)))
        account.tallies += judged.tallies
        problems += filter(None, [check.problem])
        if out and not check.has_failed:
            output.write(check, out, {"audit": self._command(download_name(check.sheet))})
            audited.out = out
        return audited

    def _answering(self) -> Work[list[Answer]]:
        return Work(self.options, self._items, self._writers, answer(self._writers, self._questions))

    def _check(self, answers: Sequence[Answer]) -> Check:
        """Lay the answers out as a user's log, so that they are judged, written and reviewed as any other."""
        rows = [
            {
                "model": each.model,
                "corpus": each.corpus,
                "question": None if each.item.question == ANY_QUESTION else each.item.question,
                "context": each.item.context,
                "document": each.item.document,
                "text": each.item.text,
                "answer_outcome": each.outcome,
            }
            for each in answers
        ]
        columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
        source = f"answers to {' and '.join(Path(corpus).name for corpus in self._questions)}"
        sheet = Sheet(columns, [[row[name] for name in columns] for row in rows], source=source)
        layout = Layout(text_column="text", context_column="context" if "context" in columns else "")
        return Check(sheet, self._judging.model_copy(update={"layout": layout}), lambda _kinds: self._chosen)

    def _sampled_labels(self, answers: Sequence[Answer], check: Check) -> dict[int, Verdict | None]:
        """Return the labels that are a random sample of their model's answers, by the answers' places."""
        sampled: dict[int, Verdict | None] = {}
        if not self.options.labels:
            return sampled
        written = {place: texts[0].item for place, texts in enumerate(check.texts) if texts}  # As the page has them.
        given = dict(zip(written, sample.labels_of(list(written.values()), self._labelled), strict=True))
        for places in map_reduce(written, lambda place: (answers[place].model, answers[place].corpus)).values():
            draws, labels = [sample.draw(written[at]) for at in places], [given[at] for at in places]
            sampled |= {places[chosen]: labels[chosen] for chosen in sample.random_sample(draws, labels)}
        advice = (
            "In the review page, choose the order Random sample, and label each whole text from the top, skipping "
            f"none, until each model has at least {FEWEST} labels."
        )
        if not sampled:
            raise UsageError(f"The labels of {self.options.labels} are no random sample of these answers. {advice}")
        if others := sum(map(bool, given.values())) - len(sampled):
            left_out = counted(others, "labelled answer is", "labelled answers are")
            log.warning("%s in no random sample, and left out of the corrected rates. %s", left_out, advice)
        return sampled

    def _about(
        self, answers: Sequence[Answer], labels: dict[int, Verdict | None], run_id: str
    ) -> Iterator[dict[str, Any]]:
        """Yield what each row of `answers` holds beside the checker's result."""
        for place, (model, corpus, item, outcome, is_cut) in enumerate(answers):
            checker = self._chosen.checkers[item.kind]
            yield {
                "run_id": run_id,
                "model": model,
                "pack": self._pack.name,
                "corpus": corpus,
                "question_id": question_id(item),
                "question": item.question,
                "context": item.context,
                "document": item.document,
                "answer_outcome": outcome,
                "is_cut": is_cut,
                "checker": checker.strategy,
                "checker_id": checker.id,
                "label": labels.get(place),
            }

    def _command(self, labels: str) -> str:
        """Write this audit's command line, with a file of labels."""
        given = self.options.model_dump(exclude_defaults=True, exclude={"out", "max_cost"})
        layout = given.pop("layout", {})
        return command_line("audit", given | layout | {"labels": labels})


_made: ContextVar[Audit | None] = ContextVar("audit", default=None)


def plan(options: AuditOptions) -> Audit:
    """Return the audit of these options, which `planned` may have made already."""
    made = _made.get()
    return made if made and made.options == options else Audit(options)


@contextmanager
def planned(options: AuditOptions) -> Iterator[Audit]:
    """Make the audit before Prefect starts. The flow, whose only parameter is the options, then finds it made."""
    token = _made.set(made := Audit(options))
    try:
        yield made
    finally:
        _made.reset(token)
