"""Lists the training texts that are in another corpus's test set: `python -m benchmarks.overlap`."""

from fairsay.core.atomic import write_json
from fairsay.plan import sources
from fairsay.plan.catalogue import catalogue
from fairsay.tasks.ingest import splits, stage
from tests.support import SHARED


def hashes(name, entry, split):
    path = sources.find(SHARED / "data", entry.files)
    return {splits.text_hash(item.text) for item in stage.read_built_in(name, path, split)} if path else set()


if __name__ == "__main__":
    tested = {name: hashes(name, entry, "test") for name, entry in catalogue().items()}
    overlap = set()
    for name, entry in catalogue().items():
        if entry.train:
            elsewhere = set().union(*tested.values()) - tested[name]
            overlap |= hashes(name, entry.training_data(), "train") & elsewhere
    write_json(splits.OVERLAP, sorted(overlap))
    print(f"{len(overlap)} texts")
