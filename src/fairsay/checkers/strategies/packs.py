"""Prompt packs, and the strategies that they declare."""

import re
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt, ValidationError

from fairsay import prompts
from fairsay.checkers.strategies.prompt import Prompt, parse_prompt, placeholders, with_literal
from fairsay.core.errors import UsageError, describe
from fairsay.core.vocabulary import FIELDS, AnswerForm, Kind, NliForm

BUILT_IN = Path(prompts.__file__).parent / "default"
STRATEGIES = "strategies.toml"
REASONS = "reasons/reasons.toml"
_ANSWER_PROMPTS = {
    "claim": ("audit/question.txt", ["question"]),
    "pair": ("audit/context.txt", ["context"]),
    "document": ("audit/source.txt", ["document", "question"]),
}


class StepDefinition(BaseModel):
    """One step of a strategy, as strategies.toml declares it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    prompt: str
    exemplars: str | None = None
    pick: list[PositiveInt] | None = None
    continues: bool = False


class Strategy(BaseModel):
    """A chain of prompts and its sampling settings, as strategies.toml declares it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    items: Kind
    steps: list[StepDefinition] = Field(min_length=1, max_length=3)
    answer: AnswerForm = "yes-no"
    grounded: bool = False
    retrieves: bool = False
    by_default: bool = True
    temperature: NonNegativeFloat = 0.1
    vote_temperature: NonNegativeFloat = 1.0
    max_tokens: PositiveInt = 128


@dataclass(frozen=True)
class Pack:
    """A folder whose files take the place of the built-in ones."""

    name: str = "default"
    folder: Path = BUILT_IN

    @cached_property
    def strategies(self) -> dict[str, Strategy]:
        """The built-in strategies and the pack's, by name."""
        strategies: dict[str, Strategy] = {}
        for folder in (BUILT_IN, self.folder):
            if (folder / STRATEGIES).exists():
                strategies |= _read_strategies(folder / STRATEGIES)
        return strategies

    def prompts(self, name: str) -> list[Prompt]:
        """Build the whole conversation of each step of a strategy, with its exemplars in place."""
        strategy = self.strategies[name]
        chain: list[Prompt] = []
        for index, step in enumerate(strategy.steps):
            names = [*FIELDS[strategy.items], *(f"reply_{earlier + 1}" for earlier in range(index))]
            if step.exemplars:
                names.append("exemplars")
            if strategy.retrieves:
                names.append("passages")
            if strategy.items == "document":
                names.append("source")
            path = self._find(step.prompt)
            prompt = parse_prompt(_read(path), str(path), ("system", "user", "assistant"), names)
            if "user" not in dict(prompt):
                raise UsageError(f"{path}:1: a prompt needs a [user] section.")
            prompt = with_literal(prompt, "exemplars", "\n\n".join(self._exemplars(step)))
            if step.continues and chain:
                prompt = _with_reply(chain[-1], index) + prompt
            chain.append(prompt)
        if not any("text" in placeholders(template) for prompt in chain for _, template in prompt):
            raise UsageError(f"{self._find(strategy.steps[0].prompt)}:1: no prompt of {name!r} holds {{text}}.")
        return chain

    def entailment(self, form: NliForm) -> Prompt:
        """Read the premise and hypothesis that an NLI model is given."""
        path = self._find(f"entailment/{form}.txt")
        prompt = parse_prompt(_read(path), str(path), ("premise", "hypothesis"), ("text", "fact", "grounding"))
        if [role for role, _ in prompt] != ["premise", "hypothesis"]:
            raise UsageError(f"{path}:1: an entailment prompt is a [premise] and then a [hypothesis].")
        return prompt

    def features(self, name: str) -> Prompt:
        """Read one of the prompts from which `train` takes a model's features."""
        return self._about_text(f"features/{name}.txt")

    def answer(self, kind: Kind) -> Prompt:
        """Read the prompt with which `audit` asks a model a question, after any system prompt."""
        roles, (file, names) = ("system", "user", "assistant"), _ANSWER_PROMPTS[kind]
        system, path = self._find("audit/system.txt"), self._find(file)
        prompt = parse_prompt(_read(path), str(path), roles, names)
        if missing := set(names) - {name for _, template in prompt for name in placeholders(template)}:
            raise UsageError(f"{path}:1: this prompt must hold {{{min(missing)}}}.")
        opening = _read(system) if _read(system).lstrip().startswith("[system]") else f"[system]\n{_read(system)}"
        return tuple(turn for turn in parse_prompt(opening, str(system), roles, ()) + prompt if turn[1].strip())

    def support(self) -> Prompt:
        """Read the prompt from which `train` takes the features of a sentence with its source."""
        path, needed = self._find("features/support.txt"), {"source", "statement"}
        prompt = parse_prompt(_read(path), str(path), ("system", "user", "assistant"), [*sorted(needed), "question"])
        if needed - {name for _, template in prompt for name in placeholders(template)}:
            raise UsageError(f"{path}:1: this prompt must hold {{source}} and {{statement}}.")
        return prompt

    @cached_property
    def reasons(self) -> dict[str, str]:
        """The reasons for which a text may be flagged, each with its rule."""
        path = self._find(REASONS)
        reasons = _read_toml(path)
        for name, rule in reasons.items():
            if not isinstance(rule, str) or not re.fullmatch(r"[^\W_][\w '-]*", name) or name.lower() == "unclear":
                raise UsageError(
                    f'{path}:{_line_of(name, path)}: a reason is a few words and a rule: spam = "It sells."'
                )
        if not reasons:
            raise UsageError(f"{path}:1: it names no reason.")
        return reasons

    def reason_prompt(self) -> Prompt:
        """Read the prompt that asks for a flagged text's reason, with the reasons in place."""
        prompt = self._about_text("reasons/question.txt", "reasons")
        return with_literal(prompt, "reasons", "\n".join(f"- {name}: {rule}" for name, rule in self.reasons.items()))

    def exemplar_texts(self, name: str) -> list[str]:
        """List the statement that opens each of a strategy's exemplars, so that items equal to one can be flagged."""
        blocks = [block for step in self.strategies[name].steps for block in self._exemplars(step)]
        return [block.split("\n")[0].split(": ", 1)[-1] for block in blocks]

    def check(self) -> None:
        """Read every file, and refuse one that nothing reads: a misnamed file would silently change nothing."""
        known = {STRATEGIES, "entailment/claim.txt", "entailment/supposition.txt"}
        for name, strategy in self.strategies.items():
            self.prompts(name)
            known |= {file for step in strategy.steps for file in (step.prompt, step.exemplars) if file}
        known |= set(_files(BUILT_IN))
        files = _files(self.folder)
        if unread := [file for file in files if file not in known]:
            problem = f"No strategy reads {self.folder / unread[0]}"
        elif not files:
            problem = f"{self.folder} holds no prompt file"
        else:
            return
        raise UsageError(f"{problem}. A pack's files are: {', '.join(sorted(known))}.")

    def _about_text(self, file: str, *names: str) -> Prompt:
        path = self._find(file)
        prompt = parse_prompt(_read(path), str(path), ("system", "user", "assistant"), ("text", *names))
        if not prompt or prompt[-1][0] != "user" or "text" not in placeholders(prompt[-1][1]):
            raise UsageError(f"{path}:1: this prompt ends in a [user] section that holds {{text}}.")
        return prompt

    def _find(self, file: str) -> Path:
        for folder in (self.folder, BUILT_IN):
            if (folder / file).is_file():
                return folder / file
        declaration = self.folder / STRATEGIES
        raise UsageError(f"{declaration}:{_line_of(file, declaration)}: there is no file {file!r} in the pack.")

    def _exemplars(self, step: StepDefinition) -> list[str]:
        if step.exemplars is None:
            return []
        path = self._find(step.exemplars)
        blocks = re.split(r"\n(?:[ \t]*\n)+", _read(path).strip("\n"))
        if step.pick and max(step.pick) > len(blocks):
            raise UsageError(f"{path}:1: a strategy picks exemplar {max(step.pick)}, but there are {len(blocks)}.")
        return [blocks[number - 1] for number in step.pick] if step.pick else blocks


def _with_reply(prompt: Prompt, number: int) -> Prompt:
    """End a conversation with the reply that its step got, after the prefill if there was one."""
    role, prefill = prompt[-1]
    if role == "assistant":
        return (*prompt[:-1], (role, f"{prefill} {{reply_{number}}}"))
    return (*prompt, ("assistant", f"{{reply_{number}}}"))


def _files(folder: Path) -> list[str]:
    files = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.suffix in (".txt", ".toml"))
    return sorted(file for file in files if not re.search(r"(?i)(^|/)(\.|readme|licen[cs]e)", file))


def _read(path: Path) -> str:
    raw = path.read_bytes()
    try:
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8. Save the file as UTF-8.") from None
    return re.sub(r"\r\n?", "\n", text)


def _line_of(text: str, path: Path, start: int = 1) -> int:
    lines = enumerate(_read(path).split("\n"), start=1)
    return next((number for number, line in lines if number >= start and text in line.split("#")[0]), start)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: {error}") from None


def _read_strategies(path: Path) -> dict[str, Strategy]:
    strategies = {}
    for name, table in _read_toml(path).items():
        try:
            strategies[name] = Strategy.model_validate(table)
        except ValidationError as error:
            found = error.errors()[0]
            line = _line_of(name, path)
            if found["loc"] and found["type"] != "missing":
                line = _line_of(str(found["loc"][-1]), path, line)
            raise UsageError(f"{path}:{line}: strategy {name!r}: {describe(error)}.") from None
    return strategies
