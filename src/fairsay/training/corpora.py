"""The items that `train` and `calibrate` fit on: each corpus's training split, unless another is asked for."""

import logging
from dataclasses import replace
from pathlib import Path

from fairsay.checkers.seen import item_key
from fairsay.core.errors import UsageError
from fairsay.core.hashing import digest
from fairsay.files import columns
from fairsay.files.labels import has_labels
from fairsay.files.layout import HUB, Layout, NamedCorpus
from fairsay.files.read import read_sheet
from fairsay.plan.catalogue import catalogue
from fairsay.plan.options import DataOptions
from fairsay.plan.sources import data_folder
from fairsay.store.selection import read_items
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest import splits, stage
from fairsay.tasks.ingest.named import of_split, read_labelled
from fairsay.training.labelled import Corpus

log = logging.getLogger(__name__)


def read_corpus(source: str, layout: Layout, options: DataOptions, workspace: Workspace) -> Corpus:
    """Read a corpus's labelled items, and choose those to fit on. A user's file is not kept in the workspace."""
    split = options.split if "split" in options.model_fields_set else "train"
    if isinstance(layout, NamedCorpus) or is_file(source):
        items = read_labelled(source, layout)
        return Corpus(source, items, stage.first(of_split(items, split), options.limit))
    if source in catalogue() and catalogue()[source].train is None and "split" not in options.model_fields_set:
        log.warning("%s has no training split, so the fit takes its test items. Scores will leave them out.", source)
        split = "all"
    splits.ingest(workspace, source, data_folder(options.data), layout, split)
    items = list(read_items(splits.select(workspace, source, split, options.limit)).values())
    return Corpus(source, items, items)


def read_unlabelled(path: str, options: DataOptions) -> Corpus:
    """Read the texts of a file, without any labels. A limit takes a seeded sample."""
    if options.split != "all":
        raise UsageError("--split is for labelled items. Leave it out, to take the whole file or --limit of its rows.")
    items = [item for item in columns.items(read_sheet(path, options.layout), options.layout) if item]
    items.sort(key=lambda item: item_key(item.text, item.context))
    items = [replace(item, cluster=item.context and digest(item.context)) for item in items[: options.limit or None]]
    return Corpus(path, items, items)


def lacks_labels(source: str, options: DataOptions) -> bool:
    """Tell whether a corpus is a file of texts alone."""
    return is_file(source) and not has_labels(read_sheet(source, options.layout), options.layout)


def is_file(source: str) -> bool:
    """Tell whether a corpus is given as a user's file, and not by a name."""
    return Path(source).is_absolute() or source.startswith(HUB)
