"""The two sentences with which Vicuna's prompts begin. They are its makers', and are read from their FastChat.

The template in prompts/ has a gap for each. They are needed only to load the model, and not to find its stored calls.
"""

import hashlib
import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fairsay.core.atomic import atomically
from fairsay.core.errors import UsageError, first_line
from fairsay.core.hashing import digest
from fairsay.core.model import Model, ModelSpec

log = logging.getLogger(__name__)

FILE = "conversation.py"
URL = f"https://github.com/lm-sys/FastChat/raw/2e7855bb9d9817a586721ea93c28cbf86de99c05/fastchat/{FILE}"
SHA256 = {
    "<FASTCHAT SENTENCE 1>": "8f736d62efe242f52bd9bf492bffe47d562105546ab4ca5a6561a60fedf410de",
    "<FASTCHAT SENTENCE 2>": "a16727d568cce332acc5fab60f8b6a26e955efed9b4a18469f8a18203d7f854b",
}
_DIGEST_WITH_GAPS, _DIGEST_WHEN_WHOLE = "b6bc23b363900568", "7ae4f287664e77f5"


def template_digest(template: str) -> str:
    """Hash a chat template. Vicuna's has the hash of its whole text, whether or not its gaps are filled yet."""
    found = digest(template)
    return _DIGEST_WHEN_WHOLE if found == _DIGEST_WITH_GAPS else found


def with_local_sentences(spec: ModelSpec, data: Path | None) -> ModelSpec:
    """Fill the gaps of a model's template, if it has any and the data folder holds FastChat's file."""
    if data and spec.chat_template and _has_gaps(spec.chat_template) and (sentences := _in_files(data.rglob(FILE))):
        return spec.model_copy(update={"chat_template": _filled(spec.chat_template, sentences)})
    return spec


def whole_template(model: Model) -> str | None:
    """Return the model's stated template with no gaps. The sentences are downloaded once, and kept in its notes."""
    template, kept = model.spec.chat_template, model.notes / "preamble.txt"
    if not (template and _has_gaps(template)):
        return template
    sentences = _in_files([kept])
    if not sentences:
        sentences = _downloaded(model)
        with suppress(OSError), atomically(kept) as draft:  # A workspace may be read-only.
            draft.write_text("".join(f'"{sentence}"\n' for sentence in sentences.values()), encoding="utf-8")
    return _filled(template, sentences)


def _downloaded(model: Model) -> dict[str, str]:
    import httpx

    log.info("Downloading %s.", URL)
    try:
        if sentences := _in_source(httpx.get(URL, follow_redirects=True, timeout=30).raise_for_status().text):
            return sentences
        cause = "gave a file without them"
    except httpx.HTTPError as error:
        cause = f"failed ({first_line(error)[:120]})"
    raise UsageError(
        f"The chat template of {model.name} needs two sentences from FastChat, but {URL} {cause}. "
        f"Put FastChat's fastchat/{FILE} in the --data folder."
    )


def _in_files(paths: Iterable[Path]) -> dict[str, str]:
    sources = (path.read_text(encoding="utf-8", errors="replace") for path in paths if path.is_file())
    return next(filter(None, map(_in_source, sources)), {})


def _in_source(source: str) -> dict[str, str]:
    """Find the sentence for every gap by its hash, among the strings of Python source that is never run. Or none."""
    strings = (string.strip() for string in re.findall(r'"([^"\n]+)"', source))
    by_hash = {hashlib.sha256(string.encode()).hexdigest(): string for string in strings}
    return {gap: by_hash[sha256] for gap, sha256 in SHA256.items()} if by_hash.keys() >= {*SHA256.values()} else {}


def _has_gaps(template: str) -> bool:
    return any(gap in template for gap in SHA256)


def _filled(template: str, sentences: dict[str, str]) -> str:
    for gap, sentence in sentences.items():
        template = template.replace(gap, sentence)
    return template
