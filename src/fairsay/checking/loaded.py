"""Judging with models that stay in memory. No call is stored, and no text is written."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from fairsay.checkers.strategies.steps import Step
from fairsay.core.backend import Backend, OnReply
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Explain, Reply, Request
from fairsay.models import backends
from fairsay.models.resident import IN_PROCESS
from fairsay.models.threads import in_model_thread
from fairsay.plan.choose import choose_checkers
from fairsay.plan.chosen import Chosen
from fairsay.plan.options import RunOptions
from fairsay.store.calls.meter import Account, Meter
from fairsay.store.migrations import MARKER
from fairsay.store.workspace import Workspace, default_root


class LoadedModels:
    """A checker for each kind of item, with its models loaded. Any number of threads may call `ask`."""

    def __init__(self, options: RunOptions, explain: Explain = "none", explainer: str | None = None) -> None:
        if options.runner != "local":
            raise UsageError("A loaded checker runs in this process, so it cannot take --runner ray.")
        self.account = Account(max_cost=options.max_cost or None)
        self._backends: dict[str, Backend] | None = {}
        # What a workspace pins of a model goes to a temporary folder, unless there is a workspace already.
        self._folder = tempfile.TemporaryDirectory(prefix="fairsay-")
        root = Path(options.workspace or default_root()).expanduser()
        self._workspace = Workspace.open(root, create=False) if (root / MARKER).exists() else self._empty_workspace()
        plain = Chosen(choose_checkers(options, None, self._workspace, explainer))
        self.options, self.checkers = options, plain.checkers
        self.chosen = cache(
            lambda which: plain if which == "none" else plain.explained(which, explainer, options, self._workspace)
        )
        try:
            for step in (step for checker in self.chosen(explain).asked for step in checker.steps):
                self._backend(step)
        except BaseException:
            self.close()
            raise

    def ask(self, step: Step, requests: Sequence[Request]) -> Mapping[str, Reply]:
        """Make the calls within the budget, and return the replies by key."""
        replies: dict[str, Reply] = {}
        self.call(step, requests, lambda request, reply: replies.update({request.key: reply}))
        return replies

    def call(self, step: Step, requests: Sequence[Request], on_reply: OnReply) -> None:
        """Make the calls within the budget, and hand each reply on as it arrives."""

        def make_calls() -> None:
            meter = Meter(step.model, None, self.account, self.account.tally(step.model.name, step.stage))
            meter.ask(self._backend(step).generate, iter(requests), len(requests), on_reply)

        if step.model.spec.backend == "openai":  # An endpoint serves all threads at once.
            make_calls()
        else:
            in_model_thread(make_calls)

    def close(self) -> None:
        """Free the models."""
        with IN_PROCESS:
            loaded, self._backends = self._backends or {}, None
            for backend in loaded.values():
                backend.close()
        self._folder.cleanup()

    def _empty_workspace(self) -> Workspace:
        return replace(Workspace.open(self._folder.name), for_reading=True)

    def _backend(self, step: Step) -> Backend:
        if (backend := (self._backends or {}).get(step.model.identity)) is not None:
            return backend
        if step.model.spec.batch:
            raise UsageError(f"{step.model.name} has `batch = true`, but a loaded checker must answer at once.")
        return in_model_thread(lambda: self._load(step))

    def _load(self, step: Step) -> Backend:
        if self._backends is None:
            raise UsageError("This checker has been closed. Load it again with `fairsay.load`.")
        if step.model.identity not in self._backends:
            # A backend writes its notes, which may hold a prompt, only to a folder that exists.
            model = replace(step.model, notes=Path(self._folder.name, "none"))
            backend = self._backends[model.identity] = backends.build(model)
            if hasattr(backend, "prepare_for_many"):
                backend.prepare_for_many()
        return self._backends[step.model.identity]
