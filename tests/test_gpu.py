"""What only a real CUDA device shows. The equality tests in test_hf.py and test_engine.py run on it too."""

import pytest
import torch

from fairsay.models import loading
from tests import tiny
from tests.support import write_corpus, write_models

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

LABELS = ["entailment", "neutral", "contradiction"]


@pytest.fixture
def limit_memory():
    """Leave this process so many more megabytes on the device."""

    def limit(megabytes):
        loading.release()
        allowed = torch.cuda.memory_reserved() + megabytes * 2**20
        torch.cuda.set_per_process_memory_fraction(min(1.0, allowed / torch.cuda.mem_get_info()[1]))

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


def test_a_run_takes_the_gpu_and_gives_its_memory_back(app):
    nli = tiny.classifier("nli", LABELS, [2, 0, 1])
    held = []
    for seed in (0, 1):  # The first run leaves cuBLAS's workspace.
        name = tiny.language_model(f"tiny{seed}", seed=seed)
        log = app.run("--nli-model", nli, model=name, corpus=write_corpus(3), strategy="few-fp+zero-cls").err
        held.append(torch.cuda.memory_allocated())
    assert f"{name} on cuda in" in log
    assert f"{nli} on cuda" in log
    assert app.sql("select distinct verdict from verdicts where head = 'entailment'") == [("acceptable",)]
    assert held[1] == held[0]


def test_weights_that_do_not_fit_are_named_as_the_cause(app, limit_memory):
    name = tiny.language_model("tiny", intermediate_size=2**18)
    limit_memory(16)
    assert "weights do not fit on cuda" in app.run(model=name, corpus=write_corpus(1), status=3).err


def test_a_batch_that_does_not_fit_stops_the_run_and_a_smaller_one_finishes_it(app, limit_memory):
    name, corpus = tiny.language_model("tiny", head_dim=2048), write_corpus(64)
    limit_memory(256)
    write_models(m={"model": name, "batch_size": 64})
    assert "Lower its `batch_size`" in app.run(model="m", corpus=corpus, status=3).err
    write_models(m={"model": name, "batch_size": 2})
    app.run(model="m", corpus=corpus)
    assert app.sql("select count(*) from calls where outcome = 'answered'") == [(64,)]
