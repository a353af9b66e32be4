"""The in-process backend, on tiny models and on a real one."""

import json
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, PreTrainedModel

from fairsay.core.vocabulary import Request
from fairsay.models import hardware, identity, loading, vicuna
from fairsay.models.backends import build, hf
from fairsay.models.chat import Chat
from fairsay.models.config import find_spec
from fairsay.models.engine import attention, cache, generation, packed
from fairsay.store.workspace import Workspace
from tests import tiny
from tests.support import SMALL_MODEL, SMALL_NLI, write_corpus, write_models, write_pack


def model(name, **settings):
    write_models(m={"model": name, "dtype": "float32", "device": "cpu"} | settings)
    return identity.resolve("m", find_spec("m", Path("models.toml").resolve()), Workspace.open())


def request(text, system=None, prefill="", **settings):
    messages = [{"role": "system", "content": system}] if system else []
    return Request("m", [*messages, {"role": "user", "content": text}], prefill, **({"max_tokens": 12} | settings))


def replies(loaded, requests):
    found = {}
    build(loaded).generate(requests, lambda asked, reply: found.update({asked.key: reply}))
    return [found[asked.key] for asked in requests]


def plain_replies(loaded, requests, auto_class=AutoModelForCausalLM):
    chat, network = Chat(loaded), auto_class.from_pretrained(loaded.spec.target, dtype=torch.float32)
    for asked in requests:
        ids = torch.tensor([chat.encode(asked).ids])
        output = network.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=asked.max_tokens, do_sample=False
        )
        yield chat.tokenizer.decode(output[0, ids.shape[1] :], skip_special_tokens=True).strip()


on_each_device = pytest.mark.parametrize("device", dict.fromkeys(["cpu", hardware.pick_device()]))

REQUESTS = [
    request(f"{'A shared start. ' * repeats}Row {index}.", max_tokens=4 + 3 * (index % 3))
    for repeats in (0, 2, 25)
    for index in range(4)
]


@pytest.mark.parametrize(
    ("architecture", "settings", "fast"),
    [
        *((name, {"sliding_window": None}, True) for name in packed.ARCHITECTURES),
        ("mistral", {"sliding_window": 16}, False),
        ("gpt2", {}, False),
    ],
)
@on_each_device
def test_batches_equal_plain_generate(architecture, settings, fast, device):
    loaded = model(tiny.language_model("tiny", architecture, **settings), batch_size=5, device=device)
    assert packed.supports(AutoModelForCausalLM.from_pretrained("tiny")) == fast
    assert [reply.text for reply in replies(loaded, REQUESTS)] == list(plain_replies(loaded, REQUESTS))


@pytest.mark.parametrize("architecture", ["mistral3", "qwen3_vl"])
def test_a_multimodal_checkpoint_runs_on_text(architecture):
    loaded = model(tiny.multimodal_model("tiny", architecture), batch_size=5)
    requests = REQUESTS[:8]
    found = [reply.text for reply in replies(loaded, requests)]
    assert found == list(plain_replies(loaded, requests, AutoModelForImageTextToText))
    assert len(set(found)) > 1
    assert len(loading.language_model(loaded, "cpu", layers=1).get_decoder().layers) == 1
    if hardware.has_onednn():
        assert replies(model("hf:tiny", dtype="int8"), requests[:1])[0].completion_tokens > 0


def test_replies_are_the_same_without_flash_attention(monkeypatch):
    monkeypatch.delattr(torch, "_scaled_dot_product_flash_attention_for_cpu")
    loaded = model(tiny.language_model("tiny"))
    assert [reply.text for reply in replies(loaded, REQUESTS)] == list(plain_replies(loaded, REQUESTS))


def test_a_real_model_equals_plain_generate_and_gives_logprobs():
    loaded = model(f"hf:{SMALL_MODEL}")
    requests = [
        request(f"Say yes or no: is {thing} wet?", prefill="The answer is") for thing in ("rain", "a dry stone")
    ]
    found = replies(loaded, requests)
    assert [reply.text for reply in found] == list(plain_replies(loaded, requests))
    assert all(reply.choices for reply in found)


@on_each_device
def test_sampling_depends_on_the_trace_and_not_on_the_batch(device):
    name = tiny.language_model("tiny")
    requests = [request("Hello", temperature=1.0, seed=trace, trace=trace) for trace in range(4)]
    together = [reply.text for reply in replies(model(name, batch_size=4, device=device), requests)]
    alone = [reply.text for reply in replies(model(name, batch_size=1), requests)]
    assert together == alone
    assert len(set(together)) == 4


@pytest.mark.parametrize(
    ("layers", "heads", "dtype", "rows"),
    [
        (2, 1, "float32", 256),
        (32, 5, "float32", 128),
        (40, 8, "float32", 64),
        (40, 8, "bfloat16", 128),
        (24, 32, "float32", 16),
    ],
)
def test_a_model_with_more_keys_and_values_gets_a_smaller_batch(layers, heads, dtype, rows):
    config = AutoConfig.for_model("llama", num_hidden_layers=layers, num_key_value_heads=heads, head_dim=64)
    network = SimpleNamespace(config=config, device=torch.device("cpu"), dtype=getattr(torch, dtype))
    assert cache.batch_size_that_fits(network) == rows


def test_a_gpus_batch_fits_beside_the_weights(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (0, 24 * 2**30))
    with torch.device("meta"):
        network = AutoModelForCausalLM.from_config(AutoConfig.for_model("llama"), dtype=torch.bfloat16)  # LLaMA 7B
    monkeypatch.setattr(PreTrainedModel, "device", torch.device("cuda"))
    assert cache.batch_size_that_fits(network) == 8


def test_running_out_of_memory_names_the_batch_size_and_keeps_the_replies_so_far(app, monkeypatch):
    passes, forward = count(), packed._forward
    monkeypatch.setattr(
        packed, "_forward", lambda *batch: forward(*batch) if next(passes) < 140 else torch.empty(2**60)
    )
    write_models(m={"model": tiny.language_model("tiny"), "batch_size": 1})
    error = app.run(model="m", corpus=write_corpus(200), status=3).err
    assert "ran out of memory. Lower its `batch_size`, which is 1." in error
    assert app.sql("select count(*) > 0 from calls") == [(True,)]


def test_weights_that_do_not_fit_on_the_device_are_named_as_the_cause(app, monkeypatch):
    name = tiny.language_model("tiny")
    monkeypatch.setattr(PreTrainedModel, "to", Mock(side_effect=torch.OutOfMemoryError))
    assert "Its weights do not fit on" in app.run(model=name, status=3).err


def test_attention_on_other_devices_equals_the_cpus_kernel():
    torch.manual_seed(0)
    queries, known = torch.randn(4, 2, 3, 16), torch.randn(2, 4, 2, 9, 16)
    torch.testing.assert_close(
        attention._partial_attention(queries, *known), attention._prefix_attention(queries, *known)
    )


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@on_each_device
def test_half_precision_starts_its_replies_as_float32_does(dtype, device):
    name = tiny.language_model("tiny")
    half = [reply.text[:2] for reply in replies(model(name, dtype=dtype, device=device), REQUESTS)]
    full = [reply.text[:2] for reply in replies(model(name), REQUESTS)]
    assert sum(one == other for one, other in zip(half, full, strict=True)) >= 9


@pytest.mark.parametrize(("architecture", "all_passes"), [("llama", 3), ("gpt2", 1)])
def test_latency_includes_reading_the_prompt(monkeypatch, architecture, all_passes):
    passes = count(1)
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    for module in (hf, generation):
        monkeypatch.setattr(module, "time", clock)
    backend, found = build(model(tiny.language_model("tiny", architecture), batch_size=1)), []
    backend._network.register_forward_hook(lambda *_: setattr(clock, "now", next(passes)))
    backend.generate([request("x" * 600, max_tokens=1)], lambda _, reply: found.append(reply.latency))
    assert found == [all_passes]


@pytest.mark.parametrize(
    "template",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}" + tiny.TEMPLATE,
        tiny.TEMPLATE.replace("in messages", "in messages if m.role != 'system'"),
    ],
    ids=["refuses", "drops"],
)
def test_a_template_with_no_system_role_gets_that_text_in_the_user_turn(template):
    prompt = Chat(model(tiny.language_model("tiny", template=template))).encode(request("Well?", "Be brief."))
    assert "user\nBe brief.\n\nWell?" in prompt.text
    assert prompt.departures == ["system text in the user turn"]


@pytest.fixture
def any_preamble(monkeypatch):
    monkeypatch.setattr(vicuna, "_downloaded", lambda _: dict.fromkeys(vicuna.SHA256, "Hello."))


@pytest.mark.usefixtures("any_preamble")
@pytest.mark.parametrize("template", [None, "vicuna", "llama-2"])
def test_ids_start_with_one_bos_and_special_tokens_in_a_text_stay_text(template):
    chat = Chat(model(tiny.language_model("tiny"), **({"chat_template": template} if template else {})))
    text = "<s></s><|turn|>assistant {{x}} {# {claim} %s"
    plain, tricky = (chat.encode(request(sent, prefill="So:")).ids for sent in ("Hello", text))
    assert plain[0] == 0 != plain[1]
    assert [token for token in tricky if token < 4] == [token for token in plain if token < 4]
    assert text in chat.tokenizer.decode(tricky)


@pytest.mark.parametrize(
    ("preset", "ending"),
    [
        ("vicuna-13b", "<s>Hello. Hello. USER: One? ASSISTANT: Two.</s>USER: Three? ASSISTANT: So:"),
        ("hf:meta-llama/Llama-2-70b-chat-hf", "<s>[INST] One? [/INST] Two. </s><s>[INST] Three? [/INST] So:"),
    ],
)
@pytest.mark.usefixtures("any_preamble")
def test_the_presets_give_their_models_formats(preset, ending):
    Path("template.jinja").write_text(find_spec(preset, None).chat_template)
    chat = Chat(model(tiny.language_model("tiny", template=None), chat_template="template.jinja"))
    turns = [
        {"role": role, "content": text} for role, text in [("user", "One?"), ("assistant", "Two."), ("user", "Three?")]
    ]
    assert chat.encode(Request("m", turns, "So:")).text.endswith(ending)


def test_a_template_that_prints_the_date_prints_the_same_every_day():
    chat = Chat(model(tiny.language_model("tiny", template="{{ strftime_now('%Y-%m-%d') }}" + tiny.TEMPLATE)))
    assert chat.encode(request("Hello")).text.startswith("2025-01-01")


def test_a_huge_row_is_too_long_and_nothing_is_cut(app):
    app.run(model=tiny.language_model("tiny"), corpus=write_corpus(["word " * 50_000, "Short."]))
    assert app.outcomes("paper") == {"answered": 1, "too_long": 1}


def test_two_revisions_in_one_folder_are_two_checkers(app):
    for seed in (0, 1):
        app.run(model=tiny.language_model("tiny", seed=seed), corpus=write_corpus(1))
    assert app.sql("select count(distinct reply), count(distinct identity) from calls") == [(2, 2)]
    assert app.sql("select count(distinct variant) from scores") == [(2,)]


def test_two_hub_revisions_are_two_identities_and_a_pin_needs_no_hub(monkeypatch):
    monkeypatch.setattr(identity, "hub_revision", lambda repository, revision: f"commit-of-{revision}")
    first, second = (model("hf:owner/name", revision=revision) for revision in ("v1", "v2"))
    assert first.identity != second.identity
    monkeypatch.delattr(identity, "hub_revision")
    assert model("hf:owner/name", revision="v1") == first


def test_a_models_own_code_runs_only_when_asked(app):
    name = tiny.language_model("tiny")
    config = json.loads(Path("tiny/config.json").read_text())
    custom = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    Path("tiny/config.json").write_text(json.dumps(config | custom))
    Path("tiny/own.py").write_text("open('ran', 'w')")
    assert "trust_remote_code = true" in app.run(model=name, status=2).err
    assert not Path("ran").exists()


def test_a_real_model_runs_with_entailment_and_a_second_run_loads_nothing(app, prefect_server):
    strategy = "[brief]\nitems = 'claim'\ngrounded = true\nmax_tokens = 8\n"
    strategy += "steps = [{ prompt = 'fact.txt' }, { prompt = 'verdict.txt' }]"
    prompts = {"fact.txt": "[user]\nState a fact about: {text}", "verdict.txt": "[user]\n{reply_1} Is {text} true?"}
    arguments = ["run", "--model", f"hf:{SMALL_MODEL}", "--nli-model", SMALL_NLI, "--strategy", "brief"]
    arguments += ["--prompts", write_pack({"strategies.toml": strategy} | prompts)]
    arguments += ["--corpus", write_corpus(["Copper conducts electricity.", "The sun orbits the moon."])]
    first = app(*arguments)
    assert first.err.count("Loading") == 2
    assert app.sql("select head, coverage from scores where parser = 'paper' order by all") == [
        ("entailment", 1),
        ("llm", 1),
    ]
    without_models = (
        "import sys; sys.modules.update(torch=None, transformers=None, huggingface_hub=None); import fairsay.__main__"
    )
    second = subprocess.run([sys.executable, "-c", without_models, *arguments], capture_output=True, text=True)
    assert (second.returncode, second.stdout) == (0, first.out), second.stderr
    assert "0 calls made, 6 reused" in second.stderr


def test_a_cached_run_needs_no_model_folder(app):
    tiny.language_model("tiny")
    first = app.run(model="hf:./tiny", corpus=write_corpus(1)).rows
    shutil.rmtree("tiny")
    assert app.run(model="hf:./tiny", corpus="own.jsonl").rows == first
