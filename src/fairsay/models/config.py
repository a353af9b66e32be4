"""`models.toml` and the presets."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fairsay import prompts
from fairsay.core.errors import UsageError, describe, unknown
from fairsay.core.model import ModelSpec
from fairsay.data import DATA

DEFAULT_MODEL = "hf:ibm-granite/granite-3.3-2b-instruct"
USUAL_ENCODER = "hf:sentence-transformers/all-MiniLM-L12-v2"  # For fine-tuning.
PAPER_NLI = "hf:luohy/ESP-deberta-large"
USUAL_NLI = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"  # For sources, and where the paper's cannot be had.

_PRESETS = DATA / "presets.toml"
_TEMPLATES = Path(prompts.__file__).parent / "chat_templates"
_BACKENDS = ("hf:", "vllm:", "openai:")


def config_path(given: Path | str | None = None) -> Path | None:
    """Find the models file: the one given, FAIRSAY_MODELS, or ./models.toml if it exists."""
    if named := given or os.environ.get("FAIRSAY_MODELS"):
        if not Path(named).is_file():
            raise UsageError(f"There is no models file at {named}.")
        return Path(named).resolve()
    return Path("models.toml").resolve() if Path("models.toml").is_file() else None


def read_config(path: Path | None) -> dict[str, Any]:
    """Read a models file, and refuse a table that is not known. With no file, there are no tables."""
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    if unknown_tables := set(config) - {"models", "corpora", "studies", "watch"}:
        name = min(unknown_tables)
        raise UsageError(f"{path}: unknown table [{name}]. A model is declared as [models.{name}].")
    for name in config.keys() - {"watch"}:
        if not isinstance(config[name], dict) or not all(isinstance(table, dict) for table in config[name].values()):
            raise UsageError(f"{path}: each entry of [{name}] is a table, such as [{name}.NAME].")
    return config


def find_spec(name: str, path: Path | None, *, bare_is_hub: bool = False) -> ModelSpec:
    """Look up a model's settings by its alias, as ALIAS:NAME, or as BACKEND:NAME.

    With `bare_is_hub`, a name with no backend is on the Hugging Face hub, as for models that only run locally.
    """
    presets = read_config(_PRESETS)["models"]
    aliases = presets | read_config(path).get("models", {})
    endpoint, _, served = name.partition(":")
    base = path.parent if path else Path()
    if name in aliases:
        table = aliases[name]
    elif served and not name.startswith(_BACKENDS) and _is_endpoint(aliases.get(endpoint)):
        # ALIAS:NAME is another model at the alias's endpoint, and must not share the alias's stated identity.
        table = aliases[endpoint] | {"model": f"openai:{served}"}
        if "identity" in table:
            table["identity"] = f"{table['identity']}:{served}"
    elif name.startswith(_BACKENDS) or bare_is_hub:
        table, base = {"model": name if name.startswith(_BACKENDS) else f"hf:{name}"}, Path()
    else:
        raise unknown("model", name, [*(f"{backend}NAME" for backend in _BACKENDS), *aliases])
    try:
        spec = ModelSpec.model_validate(table)
    except ValidationError as error:
        where = f" in {path}" if name in aliases else ""
        raise UsageError(f"Model {name!r}{where}: {describe(error)}.") from None
    if spec.backend == "openai":
        return spec
    preset: dict[str, Any] = next((p for p in presets.values() if p["model"] == f"hf:{spec.target}"), {})
    return _with_local_files(ModelSpec.model_validate(preset | table), base)


def _with_local_files(spec: ModelSpec, base: Path) -> ModelSpec:
    """Make a model's folder absolute, and read its chat template. Relative paths start at `base`."""
    folder = base / Path(spec.target).expanduser()
    is_folder = folder.is_dir() or spec.target.startswith((".", "~")) or Path(spec.target).is_absolute()
    return spec.model_copy(
        update={
            "model": f"{spec.backend}:{folder.resolve()}" if is_folder else spec.model,
            "chat_template": spec.chat_template and _template(spec.chat_template, base),
        }
    )


def _is_endpoint(table: object) -> bool:
    return isinstance(table, dict) and str(table.get("model")).startswith("openai:")


def _template(name: str, base: Path) -> str:
    for path in (_TEMPLATES / f"{name}.jinja", base / name):
        if path.is_file():
            return path.read_text(encoding="utf-8-sig")
    raise unknown("chat template", name, [*sorted(path.stem for path in _TEMPLATES.glob("*.jinja")), "a file's path"])
