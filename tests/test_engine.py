"""The packed engine does no work twice, and its shortcuts change no reply."""

import random
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from transformers import AutoModelForCausalLM

from fairsay.core.model import SAVED_PREFIX
from fairsay.models.backends import build, hf
from fairsay.models.chat import Encoded
from fairsay.models.engine import generation, packed, prefixes, recent
from tests import tiny
from tests.support import write_corpus
from tests.test_hf import model, on_each_device, plain_replies, replies, request


@pytest.fixture
def computed(monkeypatch):
    """What the packed engine has computed: a count of tokens, and the prefixes that sequences attended to."""
    work, forward = SimpleNamespace(tokens=0, prefixes=set()), packed._forward

    def counting(network, batch, on_logits):
        work.tokens += sum(segment.scheduled for segment in batch.segments)
        work.prefixes.update(prefix for group in batch.groups for prefix, _ in group.prefixes)
        forward(network, batch, on_logits)

    monkeypatch.setattr(packed, "_forward", counting)
    return work


def test_a_shared_prefix_is_computed_and_stored_once(computed):
    requests = [request(f"{'x' * 600} {index}", max_tokens=2) for index in range(10)]
    replies(model(tiny.language_model("tiny"), batch_size=3), requests)
    assert computed.tokens < 600 + 10 * 20
    assert len(computed.prefixes) == 1


def vary_the_engines_limits(monkeypatch, chance):
    for name in ("TOKENS_PER_PASS", "PREFIX_TOKENS_PER_SEQUENCE"):
        monkeypatch.setattr(packed, name, chance.choice([7, 40, 200]))
    monkeypatch.setattr(prefixes, "LONGEST_SUFFIX", chance.choice([7, 40, 200]))


def run_packed(network, prompts, kept=None):
    asked = request("?")
    generations = [generation.Generation(Encoded(asked, "", ids, 6), (), bool) for ids in prompts]
    with torch.inference_mode():
        list(packed.generate(network, [sorted(generations, key=lambda each: each.prompt.ids)], 5, recent=kept))
    return [each.prompt.ids + each.tokens for each in generations]


@pytest.mark.parametrize("seed", range(6))
@on_each_device
def test_prompts_that_continue_earlier_ones_equal_plain_generate(monkeypatch, seed, device):
    chance = random.Random(seed)
    vary_the_engines_limits(monkeypatch, chance)
    tiny.language_model("tiny")
    plain, network = (AutoModelForCausalLM.from_pretrained("tiny") for _ in range(2))
    plain.generation_config.update(eos_token_id=None, pad_token_id=None)
    kept, pieces = recent.RecentSequences(), [chance.choices(range(200), k=length) for length in (1, 3, 20, 45)]
    texts = [[]] * 8
    for _ in range(3):
        prompts = [text[: chance.choice([None, None, 2, 22])] + chance.choice(pieces) for text in texts]
        prompts += [prompts[0], texts[0] or [7]]
        texts = run_packed(network.to(device), prompts, kept)
        for ids, text in zip(prompts, texts, strict=True):
            assert [text] == plain.generate(torch.tensor([ids]), max_new_tokens=6, do_sample=False).tolist()


@pytest.mark.parametrize(("memory", "is_kept"), [(recent.MEMORY, True), (1000, False)])
@pytest.mark.parametrize("dtype", ["float32", "auto"])
def test_a_later_stage_computes_only_its_new_text_if_the_earlier_fits(monkeypatch, computed, dtype, memory, is_kept):
    monkeypatch.setattr(recent, "MEMORY", memory)
    backend = build(model(tiny.language_model("tiny"), dtype=dtype))
    texts = [f"{'x' * 300} {str(index) * 100}" for index in range(3)]
    backend.generate([request(text, max_tokens=1) for text in texts], Mock())
    computed.tokens = 0
    backend.generate([request(f"{text} And so?", max_tokens=1) for text in texts], Mock())
    assert (computed.tokens < 100) == is_kept


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "auto"])
def test_a_long_prefix_is_saved_for_the_next_command(computed, dtype):
    loaded = model(tiny.language_model("tiny"), dtype=dtype)
    replies(loaded, [request(f"{'x' * 400} on a worker with no workspace")])
    assert not loaded.notes.exists()
    loaded.notes.mkdir(parents=True)
    replies(loaded, [request(f"{'x' * 400} first")])
    saved = (loaded.notes / SAVED_PREFIX).read_bytes()
    computed.tokens = 0
    replies(loaded, [request(f"{'x' * 400} second", max_tokens=1)])
    assert computed.tokens < 40
    assert (loaded.notes / SAVED_PREFIX).read_bytes() == saved

    for most in (500, 40):  # Another prompt takes its place.
        computed.tokens = 0
        replies(loaded, [request(f"{'y' * 400} {most}", max_tokens=1)])
        assert computed.tokens < most


def test_a_saved_prefix_changes_no_reply_and_a_damaged_one_is_passed_over(computed):
    loaded, chance = model(tiny.language_model("tiny")), random.Random(0)
    loaded.notes.mkdir(parents=True)
    replies(loaded, [request(f"{'A long start. ' * 50} first")])
    path, asked = loaded.notes / SAVED_PREFIX, [request(f"{'A long start. ' * 50} second")]
    whole, [expected] = path.read_bytes(), plain_replies(loaded, asked)
    assert replies(loaded, asked)[0].text == expected
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for damaged in (b"", whole[:1000], flipped, chance.randbytes(1000)):
        path.write_bytes(damaged)
        computed.tokens = 0
        assert (replies(loaded, asked)[0].text, computed.tokens > 700) == (expected, True)


def test_a_saved_prefix_is_erased_with_the_text_that_it_holds(app):
    name = tiny.language_model("tiny", max_position_embeddings=4096)
    app("check", "--model", name, "A private text.")
    app.run(model=name, corpus=write_corpus(1), strategy="few-fp+few-cls")
    for files, arguments in ((2, []), (1, ["--corpus", "own.jsonl"])):
        assert len(list(app.workspace.rglob(SAVED_PREFIX))) == files
        app("erase", *arguments)
    assert list(app.workspace.rglob(SAVED_PREFIX)) == []


@pytest.mark.parametrize("seed", range(4))
@on_each_device
def test_any_mix_of_prompts_equals_plain_generate(monkeypatch, seed, device):
    chance = random.Random(seed)
    vary_the_engines_limits(monkeypatch, chance)
    monkeypatch.setattr(hf, "SORT_WINDOW", 9)
    pieces = ["a", "b", "A shared start. " * 3, "Another start. " * 5]
    texts = ["".join(chance.choices(pieces, k=chance.randint(1, 4))) for _ in range(24)]
    requests = [request(text, max_tokens=chance.choice([1, 5, 9]), trace=n) for n, text in enumerate(texts)]
    bare = "{{ messages[0].content }}"  # So that some prompts share nothing, and some are a single token.
    loaded = model(tiny.language_model("tiny", template=bare), batch_size=chance.choice([2, 11]), device=device)
    assert [reply.text for reply in replies(loaded, requests)] == list(plain_replies(loaded, requests))
