"""From the names that a user gives to corpora: built in, declared in models.toml, imported, or a file."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from fairsay.core.errors import UsageError, describe, unknown
from fairsay.files.layout import HUB, Layout, NamedCorpus
from fairsay.models.config import config_path, read_config
from fairsay.plan.catalogue import catalogue
from fairsay.plan.options import CallOptions, DataOptions
from fairsay.store.migrations import MARKER
from fairsay.store.selection import is_imported
from fairsay.store.workspace import Workspace, default_root


def find_corpora(names: Sequence[str], options: DataOptions) -> dict[str, Layout]:
    """Return each corpus once, with how it is read. A file goes by its full path, and any other by its name."""
    declared = named_corpora(options)
    found: dict[str, Layout] = {}
    for name in names:
        if name in declared:
            found[name] = declared[name]
        elif name in catalogue() or name.startswith(HUB):
            found[name] = options.layout
        elif Path(name).is_file():
            found[str(Path(name).resolve())] = options.layout
        elif _has_imported(options, name):
            found[name] = options.layout
        else:
            others = ["the path of a labelled file", f"{HUB}OWNER/NAME:SPLIT"]
            raise unknown("corpus", name, [*catalogue(), *declared, *others])
    return found


def named_corpora(options: CallOptions) -> dict[str, NamedCorpus]:
    """Read the `[corpora.NAME]` tables of models.toml. Their paths start from that file's folder."""
    config = config_path(options.models_file)
    corpora = {}
    for name, table in read_config(config).get("corpora", {}).items():
        if name in catalogue() or not re.fullmatch(r"[\w-]+", name):
            raise UsageError(f"{config}: a corpus's name is one word, and not that of a built-in one: {name!r}.")
        try:
            corpus = NamedCorpus.model_validate(table)
        except ValidationError as error:
            raise UsageError(f"[corpora.{name}] in {config}: {describe(error)}.") from None
        corpora[name] = corpus.relative_to(config.parent if config else Path())
    return corpora


def _has_imported(options: CallOptions, name: str) -> bool:
    root = Path(options.workspace or default_root()).expanduser()
    return (root / MARKER).exists() and is_imported(Workspace.open(root), name)
