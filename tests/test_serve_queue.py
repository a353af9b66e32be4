"""How the server shares its model among requests. No test is timed: each holds the model until it has seen enough."""

import asyncio
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import httpx
import openai
import pytest

from fairsay.checking.loaded import LoadedModels
from fairsay.core.vocabulary import Request
from fairsay.deployments.server import address, free_port
from fairsay.models import passes
from fairsay.plan.options import RunOptions
from fairsay.service import server, workers
from fairsay.service.calls import CallQueue
from tests import tiny
from tests.endpoint import claim, completion
from tests.heads import write_head
from tests.serving import PATIENCE, SECRET, Served, rounded, serving
from tests.support import answers, running, until, write_models


class HeldModel:
    """Notes the texts of each batch, fails on "Fault.", and holds the first batch until `release`."""

    def __init__(self, monkeypatch):
        self.batches, self._released, call = [], threading.Event(), LoadedModels.call
        self.release = self._released.set

        def held(models, step, requests, on_reply):
            self.batches.append([request.messages[0]["content"] for request in requests])
            assert self._released.wait(PATIENCE)
            if "Fault." in self.batches[-1]:
                raise ValueError(SECRET)
            call(models, step, requests, on_reply)

        monkeypatch.setattr(LoadedModels, "call", held)


@pytest.fixture
def busy(serve, monkeypatch):
    """An encoder's server with room for six requests, whose model is busy with a first one."""
    served = serve(checkers=write_head(tiny.encoder("encoder")), by="sentence", max_queue=6)
    served.model = HeldModel(monkeypatch)
    served.later("First.")
    until(lambda: served.model.batches)
    yield served
    served.model.release()


def test_requests_share_a_batch_and_those_past_the_queue_get_429(busy):
    texts = ["One.", "Two.", "Three.", "Four.", "One."]
    accepted = list(map(busy.later, texts))
    busy.wait_for_queue(6)
    with pytest.raises(openai.RateLimitError) as refusal:
        busy.openai().moderations.create(input="Too many.")
    assert int(refusal.value.response.headers["Retry-After"]) >= 1
    busy.model.release()
    together = [response.result().json()["results"] for response in accepted]
    assert [sorted(batch) for batch in busy.model.batches] == [["First."], sorted(set(texts))]
    assert together == rounded(list(map(busy.results, texts)))
    assert (busy.metric("queue_length"), busy.metric("requests_total", status="429")) == (0, 1)


def test_one_requests_failure_fails_no_other_in_its_batch(busy, caplog):
    responses = list(map(busy.later, ["One.", "Fault.", "Two."]))
    busy.wait_for_queue(4)
    busy.model.release()
    assert [response.result().status_code for response in responses] == [200, 500, 200]
    assert len(busy.model.batches[1]) == 3
    assert ("ValueError" in caplog.text, SECRET in caplog.text) == (True, False)


def test_the_work_of_a_client_that_has_gone_is_dropped(busy):
    with busy.open_request("Gone."):
        busy.wait_for_queue(2)
    busy.wait_for_queue(1)
    busy.model.release()
    busy.results("Next.")
    assert (busy.model.batches, busy.metric("requests_total", status="499")) == ([["First."], ["Next."]], 1)


def test_long_texts_take_turns_and_short_ones_have_batches_of_their_own(endpoint):
    with closing(LoadedModels(RunOptions.of(models="openai:m"))) as models:
        step = models.checkers["claim"].last
    step, queue = replace(step, max_tokens=0), CallQueue()

    async def batches():
        counts = {"long": 100, "short": 1, "longer": 130, "brief": 2}
        asks = [
            asyncio.create_task(queue.ask(step, [Request(name, [], trace=number) for number in range(count)]))
            for name, count in counts.items()
        ]
        await asyncio.sleep(0)
        taken = list(iter(lambda: queue.take(64), []))
        for ask in asks:
            ask.cancel()
        return [[(requests[0].identity, len(requests)) for _, requests in batch] for batch in taken]

    assert asyncio.run(batches()) == [
        [("long", 64)],
        [("short", 1), ("brief", 2)],
        [("longer", 64)],
        [("long", 36), ("longer", 28)],
        [("longer", 38)],
    ]


class Passes:
    """Counts the passes of the next batch that is not short, and holds each until `allow` has let it go."""

    def __init__(self, monkeypatch):
        self.count, self._allowed, batches = 0, 1, []
        call = workers.Workers._call

        def counted(hook):
            self.count += 1
            until(lambda: self.count <= self._allowed)
            hook()

        def counting(worker, batch):
            if batches or not batch[0].ask.size_class:
                return call(worker, batch)
            batches.append(batch)
            with passes.calling_between_passes(partial(counted, passes._hook.get())):
                return call(worker, batch)

        monkeypatch.setattr(workers.Workers, "_call", counting)

    def allow(self, count):
        self._allowed = count


LONG_WORK = {
    "one long prompt": (tiny.language_model, "Owls hunt. " * 150, {}, {}),
    "many sentences": (tiny.encoder, " ".join(f"Owl {n} hunts." for n in range(60)), {"by": "sentence"}, {}),
    "an explanation": (tiny.language_model, "Owls hunt.", {}, {"explain": "all"}),
    "a padded explanation": (lambda name: tiny.language_model(name, "gpt2"), "Owls hunt.", {}, {"explain": "all"}),
}


@pytest.mark.parametrize("name", LONG_WORK)
def test_a_short_text_cuts_in_on_long_work_and_changes_nothing_in_it(serve, monkeypatch, name):
    model, text, options, fields = LONG_WORK[name]
    write_models(writer={"model": model("model"), "dtype": "float32"})
    served = serve(checkers=write_head("writer"), **options)
    alone = [served.results(text, **fields), served.results("Short.")]
    held = Passes(monkeypatch)
    long = served.later(text, **fields)
    until(lambda: held.count == 2)
    short = served.later("Short.")
    served.wait_for_queue(2)
    held.allow(2)
    assert (short.result().json()["results"], long.done()) == (rounded(alone[1]), False)
    held.allow(10_000)
    assert long.result().json()["results"] == rounded(alone[0])


def test_long_work_stops_at_the_next_pass_once_its_client_has_gone(serve, monkeypatch):
    served = serve(checkers=write_head(tiny.language_model("model")))
    held = Passes(monkeypatch)
    with served.open_request("Bats fly far. " * 150):
        until(lambda: held.count == 2)
    served.wait_for_queue(0)
    held.allow(10_000)
    assert served.post("Bats fly near. " * 150).status_code == 200
    assert held.count == 2


def held_endpoint(endpoint, is_held):
    """Have the endpoint hold some texts until the event that is returned is set."""
    released = threading.Event()

    async def answer(body):
        while is_held(claim(body)) and not released.is_set():
            await asyncio.sleep(0.01)
        return "Yes."

    endpoint.answer = answer
    return released


@pytest.mark.parametrize("budget", [{}, {"max_cost": 100}])
def test_an_endpoint_is_called_concurrently_up_to_its_limit(endpoint, serve, budget):
    write_models(m={"prices": {"input": 1, "output": 1}})
    released = held_endpoint(endpoint, lambda text: text != "Quick.")
    served = serve(models="m", concurrency=4, **budget)
    slow = [served.later(["One.", "Two."]), served.later("Three.")]
    until(lambda: endpoint.in_flight == 3)
    assert served.post("Quick.").status_code == 200
    slow.append(served.later(["Four.", "Five.", "Six."]))
    until(lambda: endpoint.in_flight == 4)
    released.set()
    assert [response.result().status_code for response in slow] == [200] * 3
    assert endpoint.most_in_flight == 4


def test_a_stated_rate_limit_holds_across_requests(endpoint, serve, monkeypatch):
    waits = []
    monkeypatch.setattr(workers, "time", SimpleNamespace(monotonic=lambda: 0, sleep=waits.append))
    write_models(m={"requests_per_minute": 6})
    served = serve(models="m")
    for text in ("One.", "Two.", "Three."):
        served.results(text)
    assert waits == [0, 10, 20]


def test_concurrent_clients_cannot_spend_more_than_the_budget(endpoint, serve):
    write_models(m={"prices": {"input": 0, "output": 1000}})
    endpoint.answer = lambda body: completion("Yes.", usage={"prompt_tokens": 1, "completion_tokens": 100})
    served = serve(models="m", max_cost=1)
    responses = [response.result() for response in [served.later(f"Text {number}.") for number in range(16)]]
    refusals = [response for response in responses if response.status_code != 200]
    assert {(each.status_code, "--max-cost 1" in each.json()["error"]["message"]) for each in refusals} == {(503, True)}
    assert 0.7 < served.metric("cost") == pytest.approx(0.1 * endpoint.calls)
    assert len(responses) - len(refusals) == endpoint.calls <= 10


@pytest.mark.slow
@pytest.mark.parametrize("way", ["command", "python"])
def test_sigterm_finishes_what_was_accepted(endpoint, way):
    released, port = held_endpoint(endpoint, lambda text: True), free_port()
    arguments = {
        "command": ["-m", "fairsay", "serve", "--model=openai:m", "--concurrency=1", f"--port={port}"],
        "python": ["-c", f"import fairsay; fairsay.serve(model='openai:m', concurrency=1, port={port})"],
    }
    with (
        running([sys.executable, *arguments[way]], f"{address(port)}/health") as process,
        httpx.Client(base_url=address(port), timeout=PATIENCE) as client,
        ThreadPoolExecutor() as pool,
    ):
        served = Served(address(port), client, pool)
        accepted = [served.later("One."), served.later("Two.")]
        served.wait_for_queue(2)
        process.send_signal(signal.SIGTERM)
        until(lambda: not answers(f"{served.url}/health"))
        released.set()
        assert [response.result().status_code for response in accepted] == [200, 200]
        assert process.wait(PATIENCE) == 0


def test_a_client_that_never_reads_does_not_keep_the_server_from_ending(endpoint, monkeypatch):
    monkeypatch.setattr(server, "SENDING_SECONDS", 0.3)
    endpoint.answer = lambda body: "No. " + "Why. " * 20_000

    def serve_and_stop():
        with serving(models="openai:m") as served:
            connections.append(served.open_request(["Hi."] * 256))
            until(lambda: served.metric("requests_total", route="check"))

    connections, stopping = [], threading.Thread(target=serve_and_stop, daemon=True)
    stopping.start()
    stopping.join(PATIENCE)
    connections[0].close()
    assert not stopping.is_alive()
