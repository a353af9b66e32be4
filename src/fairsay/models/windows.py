"""A text as a fine-tuned encoder reads it, in training and in use: whole, in overlapping windows of tokens."""

import math
import re

from tokenizers import Encoding, Tokenizer

from fairsay.core.folding import folded

Window = list[int]


def spelt_out(text: str) -> str:
    """Fold a text's letters, and write its emoji as words, since few vocabularies have them."""
    if text.isascii():
        return text
    import emoji

    return emoji.replace_emoji(folded(text), lambda _, data: re.sub("[:_]", " ", data["en"]))


class Windows:
    """Cuts texts into windows of at most `size` tokens, a quarter of which each shares with the next."""

    def __init__(self, tokenizer: Tokenizer, size: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # So that a typed "[SEP]" stays text.
        self.tokenizer, self.size = tokenizer, size
        self._room, self._overlap = size - tokenizer.num_special_tokens_to_add(False), size // 4

    def encode(self, text: str) -> Encoding:
        """Tokenize a text as it is spelt out."""
        return self.tokenizer.encode(spelt_out(text), add_special_tokens=False)

    def split(self, tokens: Encoding) -> list[Window]:
        """Cut the tokens into as few windows as will hold them, of equal length."""
        if len(tokens) > self._room:
            count = math.ceil((len(tokens) - self._overlap) / (self._room - self._overlap))
            tokens.truncate(math.ceil((len(tokens) - self._overlap) / count) + self._overlap, self._overlap)
        first = self.tokenizer.post_process(tokens)
        return [window.ids for window in [first, *first.overflowing]]
