"""A model's 8-bit weights, converted once and kept in the Hugging Face cache, with a file for each product."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from fairsay.core.atomic import atomically
from fairsay.core.hashing import digest, file_sha256
from fairsay.core.model import ModelSpec
from fairsay.models.engine import memory, quantize
from fairsay.models.engine.quantize import Int8Weight

log = logging.getLogger(__name__)


class Converted:
    """The folder for one version of a model. Its name changes with the weights, and with the code that converts."""

    def __init__(self, spec: ModelSpec) -> None:
        source = Path(spec.target)
        files = sorted(source.iterdir()) if source.is_absolute() else []
        stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        version = digest(spec.revision, stamps, file_sha256(Path(quantize.__file__)))
        self._folder = Path(constants.HF_ASSETS_CACHE, "fairsay", f"{source.name}-{digest(spec.target)}", version)
        self._can_keep = True

    def weight(self, name: str, originals: Sequence[Tensor]) -> Int8Weight:
        """Map a product's weight into memory. The originals are read only if it has to be converted first."""
        path = self._folder / f"{name}.safetensors"
        with suppress(OSError, SafetensorError):
            return Int8Weight(**load_file(path))
        weight = Int8Weight.of(originals)
        for original in originals:
            memory.page_out(original)
        if self._can_keep:
            try:
                self._keep(weight, path)
                return Int8Weight(**load_file(path))
            except (OSError, SafetensorError) as error:
                log.warning("The 8-bit weights cannot be kept, and are converted at each start. %s", error)
                self._can_keep = False
        return weight

    def _keep(self, weight: Int8Weight, path: Path) -> None:
        if not self._folder.exists():
            log.info("Converting the weights to 8 bits, once. They are kept in %s.", self._folder.parent)
            for other in set(self._folder.parent.glob("*")) - {self._folder}:
                shutil.rmtree(other, ignore_errors=True)
        with atomically(path) as draft:
            save_file(weight._asdict(), draft)
