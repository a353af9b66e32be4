"""The format of a prompt file: sections under `[role]` lines, with `{name}` placeholders."""

import re
from collections.abc import Callable, Collection, Iterator

from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Message

Prompt = tuple[tuple[str, str], ...]  # (role, template) pairs

_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|\{(\w+)\}")
_HEADER = re.compile(r"\[([a-z]+)\]\s*")


def parse_prompt(source: str, where: str, roles: Collection[str], names: Collection[str]) -> Prompt:
    """Split a prompt file into its sections, and refuse a role or a placeholder that is not listed.

    `where` names the file in messages.
    """
    sections: list[tuple[str, list[str]]] = []
    for number, line in enumerate(source.split("\n"), start=1):
        if header := _HEADER.fullmatch(line):
            if header[1] not in roles:
                raise UsageError(f"{where}:{number}: unknown section [{header[1]}]. Choose from: {', '.join(roles)}.")
            sections.append((header[1], []))
        elif sections:
            for name in placeholders(line):
                if name not in names:
                    choices = ", ".join(f"{{{choice}}}" for choice in names)
                    raise UsageError(f"{where}:{number}: unknown placeholder {{{name}}}. Choose from: {choices}.")
            sections[-1][1].append(line)
        elif line.strip():
            raise UsageError(f"{where}:{number}: text comes before the first section, such as [{[*roles][1]}].")
    return tuple((role, "\n".join(lines).rstrip("\n")) for role, lines in sections)


def placeholders(template: str) -> Iterator[str]:
    """List the names of a template's placeholders. `{{name}}` is none: it stands for the text `{name}`."""
    return (found[2] for found in _PLACEHOLDER.finditer(template) if found[2])


def with_literal(prompt: Prompt, name: str, text: str) -> Prompt:
    """Put fixed text in the place of `{name}`, escaped so that braces in it stay text."""
    escaped = re.sub(r"\{\w+\}", r"{\g<0>}", text)
    return tuple(
        (role, _PLACEHOLDER.sub(lambda found: escaped if found[2] == name else found[0], template))
        for role, template in prompt
    )


def render(prompt: Prompt, value: Callable[[str], str]) -> list[Message]:
    """Fill in each placeholder with `value(name)`, in one pass, so that nothing in a value is read as a placeholder."""
    return [
        {"role": role, "content": _PLACEHOLDER.sub(lambda found: found[1] or value(found[2]), template)}
        for role, template in prompt
    ]
