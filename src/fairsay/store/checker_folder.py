"""A checker with weights of its own: a folder, whose manifest says what it is and names its files."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fairsay.checkers.decision import Cut
from fairsay.core.errors import UsageError, describe

MANIFEST = "checker.json"


class Manifest(BaseModel):
    """A text classifier, whose labels are the reasons. Like a checker's file, it names no host and no code."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    type: Literal["classifier"]
    format: Literal[1]
    name: str = Field(min_length=1)  # Tables show this, so that the id does not depend on where the folder lies.
    model: Path  # The classifier's folder, from the manifest's.
    reasons: dict[str, Cut] = Field(min_length=1)
    fitted_items: tuple[str, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """Read a folder's manifest, with the full path of its model."""
        path = folder / MANIFEST
        try:
            manifest = cls.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        except ValidationError as error:
            raise UsageError(f"{path} is not the manifest of a checker: {describe(error)[:200]}.") from None
        model = (folder / manifest.model).resolve()
        if not model.is_relative_to(folder.resolve()):
            raise UsageError(f"{path} names a model outside its folder. Move the model there.")
        return manifest.model_copy(update={"model": model})
