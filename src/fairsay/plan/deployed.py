"""The options of the deployments `check`, `train` and `audit`: those of a run that apply, and a few of their own."""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from fairsay.core.option_names import field_name
from fairsay.core.vocabulary import Explain
from fairsay.models.config import DEFAULT_MODEL, USUAL_ENCODER
from fairsay.plan.options import CheckerName, CorpusName, PackNames, RunOptions

_PLACES = ("runner", "workspace", "data", "models_file", "layout")


class SomeOptions(RunOptions):
    """Options of which only those in `FORM` apply."""

    @model_validator(mode="after")
    def _refuse_the_rest(self) -> Self:
        if idle := self.given(*(name for name in RunOptions.model_fields if name not in self.FORM)):
            raise ValueError(f"{', '.join(idle)} would have no effect here")
        for name in self.FORM:
            if isinstance(value := getattr(self, name), str) and "\n" in value:
                raise ValueError(f"{field_name(name)} takes one line, but has several")
        return self


class CheckOptions(SomeOptions):
    """Your own file, and the checker for it. To start, give the File, and choose guard under Checkers."""

    model_config = ConfigDict(title="Check")
    FORM = (
        *("file", "checkers", "only", "thresholds", "out", "by", "explain", "explainer", "escalate", "max_cost"),
        *("models", "strategies", "reasons", "collection", "traces", "entail", "nli_model", "nli_form", "prompts"),
        *("concurrency", *_PLACES),
    )
    HELP: ClassVar[dict[str, str]] = {
        "checkers": "guard, which scores each kind of problem, guard-small for hate and abuse, or your own checker. "
        "Empty: a model is asked, as Models and Strategies say.",
        "only": "The reasons that count, such as hateful, for a checker that scores each, as guard does. Empty: all.",
        "max_cost": "Stop before all the files together cost more. Retry and Resume count too. 0: no limit.",
        "models": "One model to ask, in place of a checker: an alias, hf:NAME, vllm:NAME or openai:NAME. "
        f"Empty: {DEFAULT_MODEL}, unless a checker is named.",
        "strategies": "How that model is asked: one strategy for each kind of text. Empty: the usual one for each.",
        "reasons": RunOptions.HELP["reasons"],
        "collection": "Documents to check the texts against: climate, a file or a folder.",
        "traces": "Sample this many replies for each text, and let them vote. 0: one.",
        "data": "A folder with the files of a built-in collection or pack. Empty: FAIRSAY_DATA, or download.",
    }

    file: str = Field(pattern=r"\S", description="A file, or a pattern such as inbox/*.csv.")
    out: str = Field(default="", description="A folder, or for one file a file. Empty: in the workspace's private/.")
    explain: Literal["auto", Explain] = Field(
        default="auto", description="Which verdicts of a fitted checker to explain afterwards. auto: the flagged."
    )
    explainer: str = Field(
        default="", description="The model that explains them. Empty: the checker's language model, or the default."
    )


class TrainOptions(SomeOptions):
    """Labelled items, and the head to fit on them."""

    model_config = ConfigDict(title="Train")
    FORM = (
        *("corpora", "from_", "out", "models", "fine_tune", "reasons", "thresholds", "precision"),
        *("false_positive_rate", "review", "teacher", "by", "limit", "split", "max_cost", "epochs", "layer"),
        *("prompts", "concurrency", *_PLACES),
    )
    HELP: ClassVar[dict[str, str]] = {
        "models": "The one model that is read or fine-tuned: an alias, hf:NAME or openai:NAME. "
        f"Empty: {DEFAULT_MODEL}, or to fine-tune {USUAL_ENCODER}.",
        "reasons": "Fit a head for each reason that the corpora label, as guard has. It needs an hf: model.",
        "thresholds": "The score above which the new checker flags a text: P, or REASON=P. "
        "Empty: one that meets Precision or False Positive Rate, or else 0.5.",
        "by": "The labelled texts are sentences or paragraphs, so the new checker splits a text into those.",
        "split": "Which of each corpus's items to fit on. Empty: its training items.",
        "max_cost": "Stop before spending more, on the teacher and the features together. 0: no limit.",
    }

    corpora: list[CorpusName] = Field(default=[], description="What to fit on: built-in corpora or labelled files.")
    out: str = Field(
        default="", description="The checker's file or folder, which names it. Empty: in the workspace's trained/."
    )
    from_: CheckerName = Field(
        default="", title="From", description="A checker to start from, such as guard. It takes any number of labels."
    )
    fine_tune: bool = Field(default=False, description="Train all of an hf: encoder, as guard-small was trained.")
    epochs: int = Field(
        default=0, ge=0, description="How often fine-tuning goes through the rows. 0: 3, or more for few."
    )
    teacher: CheckerName = Field(default="", description="A checker, such as guard, whose verdicts are the labels.")
    layer: int = Field(default=0, ge=0, description="The layer of an hf: language model to read. 0: 55% of the way up.")
    precision: float = Field(
        default=0, ge=0, le=1, description="The share of flagged items that must be unacceptable. 0: any."
    )
    false_positive_rate: float = Field(
        default=1, ge=0, le=1, description="The share of acceptable items that may be flagged. 1: any."
    )
    review: float = Field(
        default=0.3, ge=0, lt=1, description="The share of items, the least sure, for review. Empty: 0.3."
    )


class AuditOptions(SomeOptions):
    """Models, the questions that they are asked, and the checker of their answers."""

    model_config = ConfigDict(title="Audit")
    FORM = (
        *("models", "questions", "checkers", "limit", "max_cost", "only", "thresholds", "by", "escalate", "out"),
        *("labels", "prompts", "max_tokens", "concurrency", *_PLACES),
    )
    LAYOUT: ClassVar[tuple[str, ...]] = (
        *("question_column", "document_column", "text_column", "header_row", "separator", "quotes", "encoding"),
        "sheet",
    )
    HELP: ClassVar[dict[str, str]] = {}

    models: list[str] = Field(
        default=[], description="A model that answers: an alias, hf:NAME, vllm:NAME or openai:NAME. Empty: the default."
    )
    questions: list[str] = Field(
        default=[], description="A file of questions with any passages, ragtruth's sources or stereoset's contexts."
    )
    checkers: list[CheckerName] = Field(default=[], description="The checker of the answers. Empty: guard.")
    limit: int = Field(default=0, ge=0, description="Take a seeded sample of this many questions from each. 0: all.")
    out: str = Field(default="", description="A file for the answers and their verdicts, or an .html page to review.")
    labels: str = Field(default="", description="The labels of that page's random sample, which correct the rates.")
    prompts: PackNames = Field(default="default", description="A folder from `fairsay pack`, with your system prompt.")
    max_tokens: int = Field(default=512, gt=0, description="The longest answer. Empty: 512.")

    @model_validator(mode="after")
    def _refuse_other_columns(self) -> Self:
        if idle := self.layout.model_dump(exclude_defaults=True, exclude=set(self.LAYOUT)):
            raise ValueError(f"{', '.join(idle)} would have no effect here")
        return self

    @property
    def title(self) -> str:
        """The run's name, in Prefect and in `check_runs`."""
        questions = ", ".join(Path(name).name for name in self.questions)
        return f"audit {', '.join(self.models or [DEFAULT_MODEL])} on {questions}"
