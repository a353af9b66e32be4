"""The pack `authors-exemplars`: the UniLC authors' two exemplar files under our wording."""

from pathlib import Path

from fairsay.core.atomic import atomically
from fairsay.core.errors import UsageError
from fairsay.plan import sources
from fairsay.plan.catalogue import Download
from fairsay.store.workspace import Workspace

NAME = "authors-exemplars"
ORIGIN = "https://github.com/luohongyin/UniLC/raw/cad931059355d1ffb8e92c5b571d62e185269634/general_prompts"
FILES = {"facts.txt": "verify_prompts.txt", "verdicts.txt": "ent_cot.txt"}
SHA256 = {
    "verify_prompts.txt": "9040d9caa90946e7405be193db3137e1bb78ca56592c424dfd900728bb9744a4",
    "ent_cot.txt": "f838b8b302a935d082741d5ad2f30044d795100018c663c03f384299de738bf1",
}


def pack_folder(data: Path | None, workspace: Workspace) -> Path:
    """Put the pack together in the workspace, from the data folder or by download, and return its folder."""
    folder = workspace.root / "downloads" / NAME
    for ours, theirs in FILES.items():
        target = folder / "exemplars" / ours
        source = sources.find(data, [theirs])
        if source is None and not target.exists():
            try:
                source = sources.fetch(Download(url=f"{ORIGIN}/{theirs}", sha256=SHA256[theirs]), folder.parent)
            except UsageError as error:
                raise UsageError(f"Cannot get the pack {NAME!r}: {error}. Put {theirs} in the --data folder.") from None
        if source:
            with atomically(target) as draft:
                draft.write_bytes(source.read_bytes())
    return folder
