"""A checker with weights of its own: a folder, whose manifest says what it is. It names no host and no code."""

import shutil
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, TypeAdapter, ValidationError

from fairsay.checkers.decision import Cut, Cuts
from fairsay.core.atomic import atomically, write_json
from fairsay.core.errors import UsageError, describe
from fairsay.core.vocabulary import Unit
from fairsay.data import DATA

MANIFEST, NETWORK, TOKENIZER = "checker.json", "model.onnx", "tokenizer.json"


class Manifest(BaseModel):
    """What every manifest holds."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1]
    name: str = Field(min_length=1)  # Tables show this, so that the id does not depend on where the folder lies.
    reasons: dict[str, Cut] = Field(min_length=1)
    by: Unit | None = None  # What it splits a text into.
    fitted_items: tuple[str, ...] = ()


class ClassifierFolder(Manifest):
    """A Hugging Face text classifier, whose labels are the reasons."""

    type: Literal["classifier"]
    model: Path  # The classifier's folder, from the manifest's.


class Linear(BaseModel):
    """A head over the logits and the features that an encoder gives for a window."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    weights: tuple[float, ...]
    intercept: float


class Encoder(BaseModel):
    """All that decides the scores of a fine-tuned encoder."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    sha256: dict[str, str]  # Of its network and its tokenizer.
    outputs: list[str] = Field(min_length=1)
    window: int = Field(ge=16)  # In tokens.
    temperature: PositiveFloat = 1  # The logits are divided by this, which makes probabilities of them.
    languages: list[str] = Field(min_length=1)  # Those of its labelled texts. It gives no verdict on any other.
    adapted: dict[str, Linear] = {}  # The outputs that `train --from` has moved or added.


class FineTuned(Manifest):
    """What `train --fine-tune` writes. Its figures are those of a checker's file, on the rows that were held out."""

    type: Literal["onnx"]
    encoder: Encoder
    fitted_on: dict[str, Any]
    figures: list[dict[str, Any]]
    other_thresholds: list[dict[str, Any]]

    @property
    def cuts(self) -> Cuts:
        """The threshold and the band for review of each reason."""
        return self.reasons

    def write(self, folder: Path, source: Path) -> None:
        """Write the folder, with the encoder's files from `source`. Their hashes show if that was interrupted."""
        content = self.model_dump(exclude={"fitted_items"}) | {"fitted_items": self.fitted_items}  # The long list last.
        write_json(folder / MANIFEST, content)
        for name in self.encoder.sha256:
            with atomically(folder / name) as draft:
                shutil.copyfile(source / name, draft)


_MANIFESTS: TypeAdapter[ClassifierFolder | FineTuned] = TypeAdapter(
    Annotated[ClassifierFolder | FineTuned, Field(discriminator="type")]
)


def read_manifest(folder: Path) -> ClassifierFolder | FineTuned:
    """Read and check a folder's manifest."""
    path = folder / MANIFEST
    try:
        return _MANIFESTS.validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError as error:
        raise UsageError(f"{path} is not the manifest of a checker: {describe(error)[:200]}.") from None


def folder_of(target: str) -> Path:
    """Find a checker's folder by its full path, or by its name if it ships with fairsay."""
    return DATA / target
