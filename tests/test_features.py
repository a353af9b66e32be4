"""The features of a sentence encoder, and of a language model's layer."""

import copy
import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import save_file

from fairsay.checkers.replies import vectors
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Request
from fairsay.models import first_layers, identity
from fairsay.models.backends import build
from fairsay.models.chat import Chat
from fairsay.models.engine import packed
from fairsay.plan import named
from fairsay.plan.features import feature_checkers
from fairsay.plan.options import RunOptions
from fairsay.store.checker_records import StepRecord
from fairsay.store.workspace import Workspace
from tests import tiny
from tests.support import write_models

TEXTS = ["Owls Hunt.", "Some cats purr all night."]


def step_for(name, layer=None):
    """The step that `train` would take its features from."""
    write_models(m={"model": name, "dtype": "float32", "device": "cpu"})
    return feature_checkers(RunOptions(models=["m"]), layer, Workspace.open())[0].last


def reopened(record):
    """The model of a step in a checker's file."""
    return named._fitted_model(record, {}, RunOptions(), Workspace.open())


def request(text):
    return Request("", [{"role": "user", "content": text}])


def replies(backend, texts=TEXTS):
    found = {}
    backend.generate(map(request, texts), lambda asked, reply: found.update({asked.key: reply}))
    return [found[request(text).key] for text in texts]


def assert_features(backend, expected):
    for reply, text in zip(replies(backend), TEXTS, strict=True):
        with torch.no_grad():
            assert vectors.decode(reply.text) == pytest.approx(expected(text).numpy(), rel=2e-3, abs=2e-3)


def encoder(pooling, *more, architecture="bert", **files):
    kinds = {"": "Transformer", "1_Pooling": "Pooling"} | {f"2_{kind}": kind for kind in more}
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in kinds.items()]
    files = {f"{name}.json": content for name, content in files.items()}
    return tiny.encoder("tiny", architecture, {"modules.json": modules, "1_Pooling/config.json": pooling} | files)


def states(text):
    return transformers.AutoModel.from_pretrained("tiny")(torch.tensor([tiny.tokenizer().encode(text)]))[0][0]


def weighted(states):
    weights = torch.arange(1.0, len(states) + 1)
    return weights @ states / weights.sum()


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda s: s[0]),
        ({"pooling_mode_mean_tokens": True}, lambda s: s.mean(0)),
        ({"pooling_mode_lasttoken": True}, lambda s: s[-1]),
        ({"pooling_mode_weightedmean_tokens": True}, weighted),
        ({"pooling_mode": "mean_sqrt_len_tokens"}, lambda s: s.sum(0) / len(s) ** 0.5),
        (
            {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True},
            lambda s: torch.cat([s.amax(0), s.mean(0)]),
        ),
        ({"pooling_mode": ["mean", "cls"]}, lambda s: torch.cat([s.mean(0), s[0]])),
    ],
)
def test_an_encoder_is_pooled_as_its_config_says(pooling, pool):
    assert_features(build(step_for(encoder(pooling, "Normalize")).model), lambda text: pool(states(text)))


@pytest.mark.parametrize(("include_prompt", "skipped"), [(True, 0), (False, len("^Query: "))])
def test_an_encoder_gets_its_default_prompt_in_its_own_case(include_prompt, skipped):
    name = encoder(
        {"include_prompt": include_prompt},
        config_sentence_transformers={"prompts": {"a": "Other: ", "b": "Query: "}, "default_prompt_name": "b"},
        sentence_bert_config={"do_lower_case": True},
    )
    model = reopened(StepRecord.of(step_for(name)))
    assert_features(build(model), lambda text: states(f"query: {text.lower()}")[skipped:].mean(0))


def test_an_encoders_dense_layer_is_applied_and_may_not_change():
    name = encoder({"pooling_mode": "cls"}, "Dense", **{"2_Dense/config": {"activation_function": "torch.nn.Tanh"}})
    weight, bias = torch.randn(8, 32) / 8, torch.randn(8)
    save_file({"linear.weight": weight, "linear.bias": bias}, "tiny/2_Dense/model.safetensors")
    model = reopened(StepRecord.of(step_for(name)))
    assert_features(build(model), lambda text: torch.tanh(weight @ states(text)[0] + bias))
    save_file({"linear.weight": -weight}, "tiny/2_Dense/model.safetensors")
    with pytest.raises(UsageError, match="has changed"):
        build(model)


def test_an_encoder_with_a_language_models_architecture_is_run_as_an_encoder():
    name = encoder({"pooling_mode": "lasttoken"})
    tiny.language_model("tiny", "qwen3", head_dim=8)
    assert_features(build(step_for(name).model), lambda text: states(text)[-1])
    assert step_for(name, layer=1).model.facts["layer"] == 1


def test_the_encoding_half_of_t5_is_an_encoder():
    name = encoder({})
    network = transformers.T5EncoderModel(transformers.T5Config(vocab_size=260, d_model=16, d_ff=16, num_layers=1))
    network.eval().save_pretrained("tiny")
    ids = {text: torch.tensor([tiny.tokenizer().encode(text)]) for text in TEXTS}
    assert_features(build(step_for(name).model), lambda text: network(ids[text])[0][0].mean(0))


@pytest.mark.parametrize(
    ("pooling", "more", "part"),
    [({"pooling_mode": "median"}, [], "median"), ({"pooling_mode_new": True}, [], "new"), ({}, ["LSTM"], "LSTM")],
)
def test_an_encoder_that_cannot_be_run_as_it_says_is_refused(pooling, more, part):
    with pytest.raises(UsageError, match=f"tiny cannot be run as it was trained.*{part}"):
        step_for(encoder(pooling, *more))


def test_an_encoder_that_reads_a_text_as_a_chat_is_refused():
    with pytest.raises(UsageError, match="chat template"):
        step_for(encoder({}, sentence_bert_config={"modality_config": {"text": {}, "message": {}}}))


def test_a_longer_text_than_the_encoder_takes_is_not_cut_and_an_earlier_head_keeps_its_features():
    step = step_for(encoder({"pooling_mode": "cls"}, sentence_bert_config={"max_seq_length": 16}))
    record = StepRecord.of(step)
    for model in (step.model, reopened(record)):
        assert [reply.outcome for reply in replies(build(model))] == ["answered", "too_long"]
    spec = {key: value for key, value in record.spec.items() if key != "context_tokens"}
    earlier = record.model_copy(update={"facts": record.facts | {"pooling": "mean"}, "spec": spec})
    assert_features(build(reopened(earlier)), lambda text: states(text).mean(0))


def test_minilm_keeps_its_identity_and_its_config_is_pinned(monkeypatch):
    model = step_for("hf:sentence-transformers/all-MiniLM-L6-v2").model
    assert model.facts == {"backend": "hf", "weights": model.spec.revision, "dtype": "float32", "pooling": "mean"}
    assert model.spec.context_tokens == 256
    monkeypatch.setattr(identity, "read_model_config", lambda spec: {})
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    assert step_for(model.spec.model).model == model


PER_LAYER = {"vocab_size_per_layer_input": 260, "hidden_size_per_layer_input": 8, "head_dim": 8}
SHARING = PER_LAYER | {"num_kv_shared_layers": 2, "layer_types": ["sliding_attention", "full_attention"] * 2}
EXPERTS = {"num_local_experts": 2, "intermediate_size_mlp": 32, "head_dim": 8}
MAMBA = {"mamba_num_heads": 8, "mamba_head_dim": 8, "n_groups": 1, "ssm_state_size": 8, "chunk_size": 8}
ARCHITECTURES = {
    **{name: {"head_dim": 8} for name in (*first_layers.PLAIN, "gemma2", "gemma3_text", "phi3", "olmo2")},
    **{name: {} for name in ("gpt2", "gpt_neox", "bloom", "mpt", "mamba")},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "minicpm3": {"num_key_value_heads": 4, "kv_lora_rank": 8, "q_lora_rank": 8},
    "nemotron_h": MAMBA | {"layers_block_type": ["mamba", "attention"] * 2, "head_dim": 8},
    "gemma3n_text": SHARING,
    "gemma4_text": SHARING,
    "llama4_text": EXPERTS,
}


def assert_state_of_the_whole(name, layer):
    model = step_for(name, layer).model
    whole = transformers.AutoModelForCausalLM.from_pretrained("tiny")
    layers, kept = first_layers._layers(whole), []
    # The whole model runs, but what its last layer passes on is what the chosen one gave.
    layers[layer - 1].register_forward_hook(lambda _, inputs, output: kept.append(copy.deepcopy(output)))
    layers[-1].register_forward_hook(lambda *_: kept.pop())
    reader, chat = build(model), Chat(model)
    assert (len(layers), len(first_layers._layers(reader._network))) == (4, layer)
    ids = {text: torch.tensor([chat.encode(request(text)).ids]) for text in TEXTS}
    assert_features(reader, lambda text: first_layers.last_states(whole, ids[text])[0, -1])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_state_at_a_layer_is_the_whole_models_and_no_later_layer_is_loaded(architecture):
    name = tiny.language_model("tiny", architecture, num_hidden_layers=4, **ARCHITECTURES[architecture])
    assert step_for(name).model.facts["layer"] == 2
    assert_state_of_the_whole(name, 3)


@pytest.mark.parametrize(("architecture", "text"), [("llama4", EXPERTS), ("gemma3", {"head_dim": 8})])
def test_a_model_that_also_reads_images_is_cut_in_its_text_layers(architecture, text):
    text = tiny._config(f"{architecture}_text", num_hidden_layers=4, num_key_value_heads=2, **text).to_dict()
    vision = {"hidden_size": 64, "intermediate_size": 256, "num_hidden_layers": 4, "num_attention_heads": 2}
    vision |= dict.fromkeys(["vision_output_dim", "projector_input_dim", "projector_output_dim"], 64)
    config = transformers.AutoConfig.for_model(architecture, text_config=text, vision_config=vision)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained("tiny")
    tiny.tokenizer().save_pretrained("tiny")
    assert_state_of_the_whole("hf:tiny", 2)


def test_the_packed_engine_reads_the_number_of_layers_from_a_config_that_was_lowered():
    assert set(packed.ARCHITECTURES) <= set(first_layers.PLAIN)


def test_a_model_that_cannot_be_cut_is_refused_by_name():
    with pytest.raises(UsageError, match=r"m \(dory\) cannot be stopped after one of its layers"):
        build(step_for(tiny.language_model("tiny", "dory", head_dim=8, num_hidden_layers=8), 3).model)
    Path("tiny/config.json").write_text(
        json.dumps({"architectures": ["T5ForConditionalGeneration"], "model_type": "t5", "is_encoder_decoder": True})
    )
    with pytest.raises(UsageError, match=r"m is an encoder-decoder \(t5\)"):
        step_for("hf:tiny")


def test_only_features_that_an_earlier_release_got_wrong_have_a_new_identity():
    assert step_for(tiny.language_model("plain", "gemma2")).model.facts.keys() == {
        "backend",
        "weights",
        "dtype",
        "layer",
    }
    step = step_for(tiny.language_model("tiny", "minicpm3", **ARCHITECTURES["minicpm3"]))
    assert reopened(StepRecord.of(step)).facts["exact_cut"]
    earlier = {name: fact for name, fact in step.model.facts.items() if name != "exact_cut"}
    with pytest.raises(UsageError, match="Fit it again"):
        build(replace(step.model, facts=earlier))
