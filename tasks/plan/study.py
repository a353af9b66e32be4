"""From options to checkers and corpora. Every mistake that can be seen ahead is refused here, before a model loads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairsay.tasks.files.layout import HUB
from fairsay.tasks.ingest.catalogue import catalogue
from fairsay.tasks.ingest.sources import data_folder
from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.errors import UsageError, unknown
from fairsay.tasks.plan.checkers import STUDIES, make_checkers
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.store.workspace import Workspace


@dataclass(frozen=True)
class Plan:
    workspace: Workspace
    data: Path | None
    corpora: list[str]
    checkers: list[Checker]

    def by_model(self) -> dict[str, list[Checker]]:
        names = dict.fromkeys(checker.model for checker in self.checkers)
        return {name: [checker for checker in self.checkers if checker.model == name] for name in names}


def make_plan(options: RunOptions) -> Plan:
    corpora = find_corpora(options.corpora or STUDIES[options.study].corpora)
    kinds = {kind for c in corpora for kind in (catalogue()[c] if c in catalogue() else catalogue()["sample"]).kinds}
    data = data_folder(options.data)
    workspace = Workspace.open(options.workspace)
    return Plan(workspace, data, corpora, make_checkers(options, kinds, workspace))


def find_corpora(names: Sequence[str]) -> list[str]:
    paths = {name: Path(name).resolve() for name in names if name not in catalogue() and not name.startswith(HUB)}
    for name, path in paths.items():
        if not path.is_file():
            raise unknown("corpus", name, [*catalogue(), "the path of a labelled file", f"{HUB}OWNER/NAME:SPLIT"])
    corpora = list(dict.fromkeys(str(paths.get(name, name)) for name in names))
    files = [path.name for path in set(paths.values())]
    if len(set(files)) < len(files):
        raise UsageError("Two corpus files have the same name, and a corpus goes by its file's name. Rename one.")
    return corpora
