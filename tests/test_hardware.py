"""The choice of device and number format, and the CPU's kernels."""

import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

from fairsay.core.errors import UsageError
from fairsay.core.model import ModelSpec
from fairsay.models import hardware
from fairsay.models.engine import int8, linear
from fairsay.models.engine.kernels import ENCODERS, with_fast_kernels
from fairsay.models.engine.quantize import INPUT_MAX, WEIGHT_MAX, Int8Weight
from tests import tiny

needs_onednn = pytest.mark.skipif(not hardware.has_onednn(), reason="needs an x86 processor")


@pytest.fixture
def assets(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


def in_int8(_name, weights):
    return int8.Int8Product(Int8Weight.of(weights))


@needs_onednn
def test_int8_stays_close_to_float_despite_outliers():
    torch.manual_seed(0)
    weight, inputs = torch.randn(64, 256), torch.randn(3, 7, 256)
    inputs[..., 0], weight[:, 0] = 100, 0
    exact = inputs @ weight.T
    assert (in_int8("", [weight])(inputs) - exact).norm() / exact.norm() < 0.1


@needs_onednn
@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize(("kernel", "tolerance"), [(in_int8, 0.05), (linear.float32, 1e-5)])
def test_a_rebuilt_model_stays_close_to_its_plain_self(kernel, tolerance, fuse):
    tiny.language_model("tiny", "qwen2", initializer_range=0.1)
    network, ids = AutoModelForCausalLM.from_pretrained("tiny"), torch.arange(40).view(2, 20)
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter)
    with torch.inference_mode():
        exact = network(ids).logits
        error = linear.rebuild(network, kernel, fuse)(ids).logits - exact
    assert not any(type(module) is torch.nn.Linear for module in network.modules())
    assert error.norm() / exact.norm() < tolerance


@needs_onednn
@pytest.mark.parametrize("features", [{"avx2": True}, {"avx512_bw": True}, {"avx512_bw": True, "avx512_vnni": True}])
@pytest.mark.parametrize("height", [1, 9, 64])
def test_the_integer_product_is_exact_at_the_largest_values(monkeypatch, features, height):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    torch.manual_seed(0)
    weight = (torch.randn(135, 256).sign() * WEIGHT_MAX).to(torch.int8)
    rows, scale = weight[:height].sign() * INPUT_MAX, 2.0 ** torch.randint(-4, 4, [135])
    product = int8.Int8Product(Int8Weight(weight, scale, weight.sum(1)))
    for _ in range(2):
        assert torch.equal(product.of_integers(rows), (rows.long() @ weight.long().T) * scale)
        product.pack()


@needs_onednn
@pytest.mark.parametrize("architecture", ENCODERS)
def test_an_encoder_gives_the_same_states_with_the_quicker_kernel(architecture):
    config = AutoConfig.for_model(architecture, hidden_size=48, intermediate_size=64, num_hidden_layers=2)
    network, ids = AutoModel.from_config(config).eval(), torch.arange(3, 43).view(2, 20)
    with torch.inference_mode():
        exact = network(ids).last_hidden_state
        quicker = with_fast_kernels(network, ModelSpec(model="hf:tiny", dtype="float32"))
        torch.testing.assert_close(quicker(ids).last_hidden_state, exact, atol=1e-4, rtol=0)
    assert not any(type(module) is torch.nn.Linear for module in quicker.modules())


def remove_operator(monkeypatch, namespace, name):
    """torch looks an operator up again after `delattr`, so its namespace is replaced."""
    operators = getattr(torch.ops, namespace)
    assert hasattr(operators, name)

    class Without:
        def __getattr__(self, wanted):
            if wanted == name:
                raise AttributeError(wanted)
            return getattr(operators, wanted)

    monkeypatch.setattr(torch.ops, namespace, Without())


def logits(dtype):
    spec = ModelSpec(model=f"hf:{Path('tiny').resolve()}", dtype=dtype)
    with torch.inference_mode():
        return with_fast_kernels(AutoModelForCausalLM.from_pretrained("tiny"), spec)(torch.arange(20)[None]).logits


@needs_onednn
def test_weights_are_converted_once_and_again_when_they_change_or_are_cut_short(monkeypatch, assets):
    tiny.language_model("tiny", initializer_range=0.1)
    first = logits("int8")
    with monkeypatch.context() as patch:
        patch.delattr(Int8Weight, "of")
        assert torch.equal(logits("int8"), first)
    kept = next(assets.rglob("lm_head.safetensors"))
    kept.write_bytes(kept.read_bytes()[:-1])
    assert torch.equal(logits("int8"), first)

    tiny.language_model("tiny", initializer_range=0.05)
    exact = logits("float32")
    assert (logits("int8") - exact).norm() / exact.norm() < 0.05
    assert len(list(assets.rglob("lm_head.safetensors"))) == 1


@needs_onednn
def test_int8_runs_where_its_weights_cannot_be_kept(assets, caplog):
    tiny.language_model("tiny")
    expected = logits("int8")
    shutil.rmtree(assets)
    assets.touch()
    assert torch.equal(logits("int8"), expected)
    assert caplog.text.count("cannot be kept") == 1


@needs_onednn
@pytest.mark.parametrize("operator", ["_reorder_linear_weight", "_linear_pointwise"])
def test_float32_runs_without_a_private_operator(monkeypatch, operator):
    tiny.language_model("tiny")
    expected = logits("float32")
    remove_operator(monkeypatch, "mkldnn", operator)
    torch.testing.assert_close(logits("float32"), expected, atol=1e-4, rtol=0)


@needs_onednn
@pytest.mark.parametrize(
    ("feature", "operator"),
    [
        ("avx2", "qconv_prepack"),
        ("avx2", "qconv_pointwise"),
        ("avx512_bw", "qlinear_prepack"),
        ("avx512_bw", "qlinear_pointwise"),
    ],
)
def test_int8_runs_without_a_private_operator_and_is_no_longer_the_default(monkeypatch, caplog, feature, operator):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {feature: True})
    tiny.language_model("tiny")
    expected = logits("int8")
    assert hardware.pick_dtype("cpu") == "int8"
    remove_operator(monkeypatch, "onednn", operator)
    torch.testing.assert_close(logits("int8"), expected, atol=1e-4, rtol=0)
    assert "int8 is slow" in caplog.text
    assert hardware.pick_dtype("cpu") == "float32"


@pytest.mark.parametrize(
    ("bf16", "onednn", "dtype"),
    [(True, True, "int8"), (True, False, "bfloat16"), (False, True, "int8"), (False, False, "float32")],
)
def test_the_dtype_follows_the_processor(monkeypatch, bf16, onednn, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": bf16})
    monkeypatch.setattr(hardware, "has_onednn", lambda: onednn)
    monkeypatch.setattr(hardware, "has_int8_operators", lambda: onednn)
    assert hardware.pick_dtype("cpu") == dtype


def test_int8_is_refused_where_it_has_no_kernel(monkeypatch):
    monkeypatch.setattr(hardware, "has_onednn", lambda: False)
    with pytest.raises(UsageError, match="int8 needs an x86 processor"):
        hardware.pick_device(dtype="int8")


@pytest.mark.parametrize(("cuda", "mps", "device"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_the_best_device_is_picked(monkeypatch, cuda, mps, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert hardware.pick_device() == device


@pytest.mark.parametrize("device", ["cuda:99", "cuda:first", "cpu:", "gpu"])
def test_a_device_that_is_not_there_is_refused(monkeypatch, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert hardware.pick_device("cuda:1") == "cuda:1"
    with pytest.raises(UsageError, match=r"Choose from: .*cuda:1"):
        hardware.pick_device(device)
