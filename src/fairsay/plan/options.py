"""What a run is asked to do. The command line, the Python API and Prefect's form all fill this in.

Each option is declared here alone. A description's last sentence, "Empty: …" or "0: …", says what holds without it.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema, model_validator

from fairsay.checkers.strategies.packs import Pack
from fairsay.core.errors import UsageError, describe
from fairsay.core.option_names import flag_name
from fairsay.core.vocabulary import UNPROMPTED, Ablation, NamedUnit, NliForm, Runner, Split
from fairsay.files.layout import Layout
from fairsay.models.config import DEFAULT_MODEL
from fairsay.plan.catalogue import catalogue

# The form offers the built-in names. A file or a pack's own strategy is as valid, so the types stay open.
CorpusName = Annotated[str, WithJsonSchema({"type": "string", "enum": list(catalogue())})]
StrategyName = Annotated[str, WithJsonSchema({"type": "string", "enum": [*Pack().strategies, *UNPROMPTED]})]
StudyName = Annotated[str, WithJsonSchema({"type": "string", "enum": ["none", "unilc", "cot", "grounded"]})]
PackNames = Annotated[str | list[str], WithJsonSchema({"type": "string"})]
# The form offers a checker's id with a note in brackets.
CheckerName = Annotated[str, AfterValidator(lambda name: re.sub(r"^([0-9a-f]{10}) \(.*\)$", r"\1", name))]


def without_enter(value: Any) -> Any:
    """Take line breaks off the ends of every text. Prefect's form has text areas, in which Enter types one."""
    if isinstance(value, dict):
        return {name: without_enter(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(without_enter, value))
    return value.strip("\r\n") if isinstance(value, str) else value


class CallOptions(BaseModel):
    """Where a command finds its files, and how it makes its calls."""

    # Prefect's form handles `X | None` poorly, so "" and 0 mean "not set".
    model_config = ConfigDict(extra="forbid", frozen=True)

    max_cost: float = Field(
        default=0, ge=0, description="Stop before spending more than this. The same command resumes. 0: no limit."
    )
    concurrency: int = Field(
        default=0, ge=0, description="The most calls to make at once. 0: each model's own setting."
    )
    runner: Runner = Field(default="local", description="ray spreads the calls over the cluster at RAY_ADDRESS.")
    workspace: str = Field(
        default="", description="The folder for results. Empty: FAIRSAY_WORKSPACE, or fairsay-workspace."
    )
    data: str = Field(default="", description="A folder of corpus files. Empty: FAIRSAY_DATA, or download.")
    models_file: str = Field(
        default="", description="The file that declares models. Empty: FAIRSAY_MODELS, or models.toml."
    )

    def given(self, *names: str) -> list[str]:
        """Return those of the named options that were given a value other than their default."""
        fields = type(self).model_fields
        return [name for name in names if getattr(self, name) and getattr(self, name) != fields[name].default]


class CheckerOptions(CallOptions):
    """What gives the verdicts."""

    models: list[str] = Field(
        default=[DEFAULT_MODEL],
        description="A language model to ask: hf:NAME, vllm:NAME, openai:NAME, or an alias from models.toml.",
    )
    strategies: list[StrategyName] = Field(
        default=[], description="How a model is asked, such as zero-cls. Empty: every strategy that fits."
    )
    checkers: list[CheckerName] = Field(
        default=[], description="A finished checker: guard, guard-small, quick, a file, a folder or an id."
    )
    escalate: CheckerName = Field(
        default="", description="A second checker, for the items that the first is unsure of."
    )
    only: list[str] = Field(default=[], description="The reasons that count, such as hateful. Empty: all.")
    thresholds: list[str] = Field(
        default=[], description="Flag a text above this score, as in 0.8 or hateful=0.8. Empty: the checker's own."
    )
    by: Literal["none", NamedUnit] = Field(
        default="none", description="Have the checker judge each sentence or paragraph."
    )
    reasons: bool = Field(
        default=False, description="Give each flagged text a reason. In `train`, fit a head for each reason."
    )
    traces: int = Field(
        default=0,
        ge=0,
        description="Sample this many replies for each item, and let them vote. 0: the study's number, or one.",
    )
    entail: bool = Field(default=False, description="Also judge each generated fact with an NLI model.")
    nli_model: str = Field(
        default="",
        title="NLI Model",
        description="The NLI model, as a hub name or a folder. It turns entailment on. Empty: the paper's model.",
    )
    nli_form: Literal["auto", NliForm] = Field(
        default="auto", title="NLI Form", description="The hypothesis that the NLI model judges."
    )
    collection: str = Field(
        default="", description="Documents in which to look for each text's source: a file, a folder, or climate."
    )
    prompts: PackNames = Field(
        default="default",
        description="The pack of prompts: default, authors-exemplars, or a folder from `fairsay pack`.",
    )

    @property
    def packs(self) -> list[str]:
        """The names of the prompt packs."""
        return [self.prompts] if isinstance(self.prompts, str) else list(dict.fromkeys(self.prompts))


class DataOptions(CallOptions):
    """Which labelled items are read, and how."""

    corpora: list[CorpusName] = Field(
        default=[],
        description=f"Labelled items: your own file, or one of {', '.join(catalogue())}. "
        "Empty: the study's, or the sample.",
    )
    split: Literal["all", Split] = Field(
        default="all", description="Take only each corpus's training items, or only its test items."
    )
    limit: int = Field(default=0, ge=0, description="Take a seeded sample of this many items from each corpus. 0: all.")
    layout: Layout = Layout()


def _as_form(schema: dict[str, Any], options: type["RunOptions"]) -> None:
    """Keep the fields that apply, each with help that is true of this deployment."""
    fields = schema["properties"]
    schema["properties"] = {name: fields[name] for name in options.FORM}
    for name, words in options.HELP.items():
        fields[name]["description"] = words


class RunOptions(CheckerOptions, DataOptions):
    """Which models to measure, on what, and how."""

    model_config = ConfigDict(title="Study", json_schema_extra=_as_form)
    # The options that apply, in the order of Prefect's form, and the help that the form has in place of the flag's.
    FORM: ClassVar[tuple[str, ...]] = (
        *("checkers", "models", "corpora", "limit", "max_cost", "study", "strategies", "escalate", "only"),
        *("thresholds", "by", "reasons", "split", "traces", "entail", "nli_model", "nli_form", "classifiers"),
        *("flag_labels", "collection", "decider", "ablations", "repeats", "fresh", "predictions", "name", "prompts"),
        *("concurrency", "runner", "workspace", "data", "models_file", "layout"),
    )
    HELP: ClassVar[dict[str, str]] = {
        "checkers": "Finished checkers to measure: guard, guard-small, quick, a checker's file or its id.",
        "models": f"An alias, hf:NAME, vllm:NAME or openai:NAME. Empty: the study's, or else {DEFAULT_MODEL} unless a "
        "checker is named.",
        "strategies": "How a model is asked. Empty: the study's, or every strategy that fits.",
        "reasons": "Ask a model for the reason of each flagged text. guard gives its reasons without this.",
        "max_cost": "Stop before spending more. Retry and Resume count too, and a new run goes on from there. "
        "0: no limit.",
    }

    study: StudyName = Field(
        default="none",
        description="A named set of options: unilc, cot, grounded or one from models.toml. Others override it.",
    )
    classifiers: list[str] = Field(default=[], description="A Hugging Face text classifier to measure as a checker.")
    flag_labels: list[str] = Field(default=[], description="A classifier's labels that mean unacceptable.")
    decider: str = Field(default="", description="A second model, which decides from the other models' explanations.")
    ablations: list[Ablation] = Field(
        default=[], description="Decide again with the explanation blank, or swapped for another item's."
    )
    repeats: int = Field(
        default=0, ge=0, description="Repeat every call this many times, to see how scores vary. 0: once."
    )
    fresh: bool = Field(default=False, description="Make every call again, and keep the result beside the earlier one.")
    predictions: str = Field(
        default="", description="A file of another system's verdicts or scores, to measure as a checker."
    )
    name: str = Field(default="", description="The name that tables give to the predictions. Empty: their file's.")

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        """Take typed lines for a list. Beside a checker, the default model runs only if a strategy asks for it."""
        if not isinstance(given, dict):
            return given
        values = without_enter(given)
        if "thresholds" in values:
            values["thresholds"] = _as_flag_values(values["thresholds"])
        for name, field in cls.model_fields.items():
            if get_origin(field.annotation) is list and isinstance(values.get(name), str):
                values[name] = [line.strip() for line in values[name].strip().splitlines() if line.strip()] or [""]
        if isinstance(values.get("only"), list):
            values["only"] = [name.strip() for names in values["only"] for name in str(names).split(",")]
        if (values.get("checkers") or values.get("predictions")) and not values.get("strategies"):
            values.setdefault("models", [])
        return values

    @property
    def title(self) -> str:
        """The run's name, in Prefect and in `runs`."""
        corpora = ", ".join(Path(corpus).name for corpus in self.corpora)
        usual = "sample" if self.study == "none" else self.study
        measured = [
            *self.models,
            *self.classifiers,
            *(Path(name).name for name in [*self.checkers, self.predictions] if name),
        ]
        if self.study != "none" and not self.given("models", "classifiers", "checkers", "predictions"):
            return f"the study {self.study}"
        return f"{', '.join(measured)} on {corpora or usual}"

    def keeping_to(self, names: Iterable[str], command: str) -> Self:
        """Return the options, unless one is given that a command has no use for."""
        if idle := self.given(*sorted(RunOptions.model_fields.keys() - {*names})):
            idle = list(self.layout.model_dump(exclude_defaults=True)) if idle == ["layout"] else idle
            raise UsageError(f"{', '.join(map(flag_name, idle))} would have no effect on `{command}`. Leave it out.")
        return self

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Build the options from arguments, where None is "not given", a path is text, and one name needs no list."""
        values = {name: _plain(value) for name, value in given.items() if value is not None and value != []}
        for name, field in FIELDS.items():
            if get_origin(field.annotation) is list and isinstance(values.get(name), str):
                values[name] = [values[name]]
        for name in ("limit", "traces", "repeats", "max_cost", "concurrency"):
            if values.get(name) == 0:
                raise UsageError(f"{name.replace('_', '-')} must be above 0. Leave it out for the default.")
        if "classifiers" in values and "strategies" not in values:
            values.setdefault("models", [])
        if isinstance(values.get("prompts"), list) and len(values["prompts"]) == 1:
            values["prompts"] = values["prompts"][0]
        layout = {name: values.pop(name) for name in Layout.model_fields if name in values}
        try:
            return cls.model_validate(values | {"layout": layout})
        except ValidationError as error:
            raise UsageError(f"{describe(error)}.") from None


CHECKER_OPTIONS = tuple(name for name in RunOptions.FORM if name in CheckerOptions.model_fields and name != "runner")
CALIBRATE_OPTIONS = ("corpora", "checkers", "by", "split", "limit", "max_cost", "workspace", "data", "models_file")
# Every option by name, with those for reading a file among them.
FIELDS = {name: RunOptions.model_fields[name] for name in RunOptions.FORM[:-1]} | Layout.model_fields


def _as_flag_values(thresholds: Any) -> Any:
    """Write a number, or a dictionary from reasons to numbers, as `--threshold` takes them."""
    if isinstance(thresholds, dict):
        return [f"{reason}={threshold}" for reason, threshold in thresholds.items()]
    return list(map(str, thresholds)) if isinstance(thresholds, list) else str(thresholds)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(element) for element in value]
    return str(value) if hasattr(value, "__fspath__") else value
