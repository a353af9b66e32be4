"""Options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Names = list[str] | None
Format = Literal["text", "markdown", "csv", "json", "latex"]

Models = Annotated[Names, Option("--model", help="hf:NAME, vllm:NAME, openai:NAME or an alias. Repeatable.")]
Corpora = Annotated[
    Names,
    Option(
        "--corpus",
        help="sample, climate, health, hsd, sbic, toxigen, mgfn, stereoset or a labelled file. Repeatable.",
    ),
]
Strategies = Annotated[Names, Option("--strategy", help="Repeatable.")]
Entail = Annotated[bool, Option("--entail", help="Also judge each generated fact with an NLI model.")]
NliModel = Annotated[str | None, Option(help="A hub name or a folder. Implies --entail.")]
NliForm = Annotated[Literal["claim", "supposition"] | None, Option(help="The hypothesis that the NLI model judges.")]
Limit = Annotated[int | None, Option(min=1, help="Items a corpus: seeded, and in proportion by label.")]
Traces = Annotated[int | None, Option(min=1, help="Sample this many traces an item, and vote.")]
Prompts = Annotated[str | None, Option(help="default, authors-exemplars, or a pack's folder.")]
Concurrency = Annotated[int | None, Option(min=1, help="Calls in flight at most.")]
MaxCost = Annotated[float | None, Option(help="Stop, resumably, before this run spends more.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show calls, tokens and cost per stage, and make no call.")]
Runner = Annotated[Literal["local", "ray"] | None, Option(help="ray spreads the calls over a Ray cluster.")]
Workspace = Annotated[Path | None, Option(help="Where results go. [default: $FAIRSAY_WORKSPACE, fairsay-workspace]")]
Data = Annotated[Path | None, Option(help="Corpus files to use in place of downloads. [default: $FAIRSAY_DATA]")]
ModelsFile = Annotated[Path | None, Option(help="[default: $FAIRSAY_MODELS, models.toml]")]
Parser = Annotated[Literal["paper", "robust"] | None, Option(help="How replies are read.")]
OutputFormat = Annotated[Format, Option("--format")]

_LAYOUT = {
    "text_column": Annotated[str | None, Option(help="In your own file: a name, or a number from 1.")],
    "label_column": Annotated[str | None, Option()],
    "unacceptable": Annotated[Names, Option(help="A label that means unacceptable. Repeatable.")],
    "context_column": Annotated[str | None, Option(help="What each text continues, or `none`.")],
    "document_column": Annotated[str | None, Option(help="What each text is checked against, or `none`.")],
    "question_column": Annotated[str | None, Option(help="What each text answers about its document.")],
    "header_row": Annotated[int | None, Option(min=0, help="The header's line, or 0 if there is none.")],
    "separator": Annotated[str | None, Option(help="One character, `tab` or `none`.")],
    "quotes": Annotated[Literal["standard", "none"] | None, Option(help="Whether quotes enclose cells.")],
    "encoding": Annotated[str | None, Option()],
    "sheet": Annotated[str | None, Option(help="In a workbook.")],
}


def with_layout(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading a user's file, in the place of its `**layout`."""
    signature = inspect.signature(command)
    named = [parameter for parameter in signature.parameters.values() if parameter.name != "layout"]
    kind = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(name, kind, default=None, annotation=type_) for name, type_ in _LAYOUT.items()]
    command.__signature__ = signature.replace(parameters=named + added)  # type: ignore[attr-defined]
    command.__annotations__ |= _LAYOUT
    return command
