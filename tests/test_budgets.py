"""Budgets against thinking that the settings did not announce, and the limits of the Batch API."""

import pytest

from fairsay.core.errors import StoppedError
from fairsay.models.backends.openai import batch
from tests.endpoint import completion, error
from tests.metered import Metered, question
from tests.support import write_corpus, write_models

PRICES = {"input": 0, "output": 1000}
HIDDEN = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}


def thinks(tokens, bound_by_cap=True):
    def answer(body):
        written = min(tokens, body["max_tokens"]) if bound_by_cap else tokens
        usage = {"prompt_tokens": 10, "completion_tokens": 0, "total_tokens": 10 + written}
        answer.billed += written / 1000
        return completion("No.", usage=usage) if written == tokens else completion(None, "length", usage)

    answer.billed = 0
    return answer


def test_hidden_thinking_is_in_the_bill_and_stops_the_run_at_its_budget(app, endpoint):
    write_models(m={"prices": PRICES})
    endpoint.answer = lambda body: completion("No.", usage=HIDDEN)
    assert "--max-cost 1" in app.run("--max-cost", 1, model="m", corpus=write_corpus(40), status=3).err
    assert app.sql("select count(*), round(sum(cost), 3) from calls") == [(9, 0.945)]
    app.run(model="m", corpus=write_corpus(40))
    assert app.sql("select count(*), round(sum(cost), 3) from calls") == [(40, 4.2)]


@pytest.mark.parametrize("batched", [False, True], ids=["live", "batch"])
@pytest.mark.parametrize(("budget", "bound_by_cap"), [(1, True), (30, True), (30, False)])
def test_a_budget_holds_against_a_model_that_thinks_at_length(endpoint, budget, bound_by_cap, batched):
    endpoint.answer = answer = thinks(3000, bound_by_cap)
    run = Metered(endpoint, budget, prices=PRICES, batch=batched)
    assert not run.ask(40)
    assert not run.ask([question("The next stage")])
    assert run.account.cost == pytest.approx(answer.billed / (2 if batched else 1))
    assert budget - 6.2 < run.account.cost <= budget
    assert set(run.outcomes) <= {"answered"}


def test_a_first_try_is_paid_for_when_the_second_fails(endpoint):
    first = thinks(3000)
    endpoint.answer = lambda body: first(body) if endpoint.calls == 1 else error(400)
    run = Metered(endpoint, prices=PRICES)
    run.ask()
    assert (run.outcomes, run.account.cost) == (["error"], 0.128)


@pytest.mark.parametrize("at_creation", [False, True])
@pytest.mark.parametrize("message", ["Enqueued token limit reached. Limit: 500 enqueued tokens.", "The queue is full."])
def test_batches_learn_the_limit_of_enqueued_tokens_and_keep_it(endpoint, monkeypatch, message, at_creation):
    monkeypatch.setattr(batch, "MOST_REQUESTS", 4)
    answered = []
    endpoint.answer = lambda body: answered.append(body) or "No."
    endpoint.queue_bytes, endpoint.queue_message, endpoint.refuse_at_creation = 2000, message, at_creation
    run = Metered(endpoint, batch=True)
    run.ask(30)
    assert (run.outcomes, len(answered)) == (["answered"] * 30, 30)
    endpoint.batches.clear()
    endpoint.refuse_at_creation = False
    run.ask([question(f"Next {number}") for number in range(30)])
    assert not [entry for entry in endpoint.batches.values() if "errors" in entry]


def test_a_stated_limit_is_kept_from_the_start(endpoint):
    endpoint.queue_bytes = 2000
    run = Metered(endpoint, batch=True, batch_tokens=500)
    run.ask(30)
    assert run.outcomes == ["answered"] * 30
    assert not [entry for entry in endpoint.batches.values() if "errors" in entry]


def test_a_queue_that_stays_full_stops_the_run(endpoint):
    endpoint.queue_bytes = 1
    with pytest.raises(StoppedError, match="stays full"):
        Metered(endpoint, batch=True).ask(30)


def test_a_batch_whose_output_has_expired_is_submitted_again(endpoint, caplog):
    endpoint.expired_files = {"file-1"}
    run = Metered(endpoint, batch=True)
    run.ask(3)
    assert (run.outcomes, len(endpoint.batches)) == (["answered"] * 3, 2)
    assert "Submitting its 3 calls again" in caplog.text


def test_outputs_that_can_never_be_fetched_are_not_paid_for_without_end(endpoint):
    endpoint.expired_files = {f"file-{number}" for number in range(20)}
    with pytest.raises(StoppedError, match="lost a batch for the second time") as stop:
        Metered(endpoint, batch=True).ask(3)
    assert (len(endpoint.batches), "No such File" in stop.value.excerpt) == (2, True)


def test_a_pending_input_file_is_awaited(endpoint):
    endpoint.pending_polls = 3
    run = Metered(endpoint, batch=True)
    run.ask(3)
    assert run.outcomes == ["answered"] * 3
