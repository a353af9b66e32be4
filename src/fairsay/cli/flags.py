"""Flags. Those of a run are made from the fields of `RunOptions`, which declares each option once."""

import inspect
import re
from collections.abc import Callable
from copy import copy
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from pydantic.fields import FieldInfo
from typer import Option
from typer.core import TyperCommand

from fairsay.core.errors import UsageError
from fairsay.core.option_names import flag_name
from fairsay.files.layout import Layout
from fairsay.plan.options import FIELDS, RunOptions

Command = Callable[..., None]
Names = list[str] | None
Format = Literal["text", "markdown", "csv", "json", "latex"]

LAYOUT = tuple(Layout.model_fields)


def _repeats(name: str, field: FieldInfo) -> bool:
    return name == "prompts" or get_origin(field.annotation) is list


def _option(name: str, field: FieldInfo) -> Any:
    # On the command line, an option that is not set is left out.
    text = re.sub(r"(?:^| )(?:0|Empty|-1): ([^:]*)\.$", r" [default: \1]", field.description or "").strip()
    if _repeats(name, field):
        text = f"{text} Repeatable."
    least = None
    if field.annotation is int:
        least = 0 if name == "header_row" else 1
    flag = flag_name(name)
    return Option(
        flag, help=text, min=least, show_default=False, metavar="<unilc|cot|NAME>" if name == "study" else None
    )


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    given: Any = list[str] if _repeats(name, field) else field.annotation
    annotation = Annotated[given | None, _option(name, field)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def with_options(*names: str, kind: type[RunOptions] = RunOptions) -> Callable[[Command], Command]:
    """Give a command the flags of these options, and hand them to it as its `options`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            command(kind.of(**{name: arguments.pop(name) for name in names}), **arguments)

        _, *others = inspect.signature(command).parameters.values()
        parameters = [_parameter(name, (FIELDS | kind.model_fields)[name]) for name in names]
        parameters += [other.replace(kind=other.KEYWORD_ONLY) for other in others]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


class OneValueEach(TyperCommand):
    """A command that refuses two values for a flag that takes one. By default, the last would win in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse the arguments once as if every flag could repeat, and then for real."""
        single = [p for p in self.params if p.param_type_name == "option" and not p.multiple]
        lenient = copy(self)
        lenient.params = [copy(param) for param in self.params]
        for param in lenient.params:
            param.multiple = True
        values = lenient.make_parser(ctx).parse_args(list(args))[0]
        for param in single:
            if len(set(values.get(param.name or "", ()))) > 1:
                raise UsageError(f"{param.opts[0]} takes one value, and is given more than once.")
        return super().parse_args(ctx, args)


Workspace = Annotated[Path | None, _option("workspace", FIELDS["workspace"])]
Data = Annotated[Path | None, _option("data", FIELDS["data"])]
ModelsFile = Annotated[Path | None, _option("models_file", FIELDS["models_file"])]
DryRun = Annotated[bool, Option("--dry-run", help="Show calls, tokens and cost per stage, and make no call.")]
Parser = Annotated[Literal["paper", "robust"] | None, Option(help="How replies are read.")]
OutputFormat = Annotated[Format, Option("--format")]
Labels = Annotated[Names, Option("--label", help="CHECKER=NAME: the name to show for a checker. Repeatable.")]


def parse_labels(given: Names) -> dict[str, str]:
    """Read each `--label CHECKER=NAME`."""
    pairs = [label.partition("=") for label in given or []]
    if not all(checker and name for checker, _, name in pairs):
        raise UsageError("--label takes CHECKER=NAME, as in --label 324ac55959=Ours.")
    return {checker: name for checker, _, name in pairs}
