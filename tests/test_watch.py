from pathlib import Path
from uuid import UUID

import pytest

from fairsay.core.errors import StoppedError
from fairsay.flows import watch as flows
from fairsay.models import identity
from fairsay.store.workspace import Workspace
from fairsay.tasks.watch.announce import News
from fairsay.tasks.watch.discovery import History, discover
from fairsay.tasks.watch.settings import WatchSettings
from tests.endpoint import claim, error, plausible
from tests.served import Api
from tests.support import until, write_models


def watch(settings="", **models):
    write_models(**(models or {"lab": {"model": "openai:chat-*"}}))
    with Path("models.toml").open("a") as file:
        file.write(f"\n[watch]\n{settings}\n[watch.study]\nstrategies = ['zero-cls']\n")


def called(endpoint):
    return sorted({body["model"] for body in endpoint.take()})


def events(name, model):
    return [payload for payload in Api().events(name) if model in payload["summary"]]


def test_only_new_and_changed_models_run(app, endpoint):
    endpoint.models = ["chat-1", "embedding-1"]
    watch()
    for change, expected in [(None, ["chat-1"]), (None, []), ("chat-2", ["chat-2"])]:
        endpoint.models += [change] if change else []
        app("watch")
        assert called(endpoint) == expected
    watch(lab={"model": "openai:chat-*"}, fixed={"extra_body": {"user": "a"}})
    app("watch")
    watch(lab={"model": "openai:chat-*"}, fixed={"extra_body": {"user": "b"}})
    app("watch")
    assert [(body["model"], body["user"]) for body in endpoint.take()[::6]] == [("m", "a"), ("m", "b")]


def test_a_new_hub_revision_is_due(monkeypatch):
    watch(hub={"model": "hf:owner/name", "dtype": "float32"})
    config, workspace = Path("models.toml").resolve(), Workspace.open()
    due = []
    for commit in ("first", "first", "second"):
        monkeypatch.setattr(identity, "hub_revision", lambda *_, commit=commit: commit)
        found = discover(WatchSettings.read(config), workspace, "", config).due
        due.append(len(found))
        for candidate in found:
            History(workspace).record(candidate, finished=True)
    assert due == [1, 0, 1]


def test_a_failing_model_is_tried_again_and_does_not_block_the_rest(app, endpoint):
    endpoint.models = ["chat-1", "chat-2", "chat-3"]
    endpoint.answer = lambda body: error(401) if body["model"] == "chat-1" else plausible(body)
    watch("max_models = 2")
    assert "lab:chat-1" in app("watch", status=3).err
    assert called(endpoint) == ["chat-1", "chat-2"]
    endpoint.answer = plausible
    app("watch")
    assert called(endpoint) == ["chat-1", "chat-3"]


def test_the_budget_is_for_the_whole_tick(app, endpoint):
    endpoint.models = ["chat-1", "chat-2"]
    watch("max_cost = 1.3", lab={"model": "openai:chat-*", "prices": {"input": 1000, "output": 2000}})
    assert "--max-cost" in app("watch", status=3).err
    assert 0.72 < app.sql("select sum(cost) from calls")[0][0] <= 1.3
    app("watch")
    assert len(endpoint.take()) == 12


def test_a_retried_tick_goes_on_with_the_next_model_and_the_rest_of_its_budget(app, endpoint, real_flows):
    endpoint.models = ["chat-1", "chat-2"]
    endpoint.answer = lambda body: error(402) if body["model"] == "chat-2" else plausible(body)
    watch("max_cost = 1.3", lab={"model": "openai:chat-*", "prices": {"input": 1000, "output": 2000}})
    app("watch", status=3)
    endpoint.answer, endpoint.bodies = plausible, []
    with pytest.raises(StoppedError, match="--max-cost"):
        Api().retry_here(flows.watch)
    assert called(endpoint) == ["chat-2"]
    assert 0.72 < app.sql("select sum(cost) from calls")[0][0] <= 1.3


def test_a_suspended_tick_leaves_no_study_running(app, endpoint, real_flows):
    from prefect._flow_run_suspension import mark_flow_run_suspension_requested
    from prefect.exceptions import Pause
    from prefect.states import Suspended

    def suspend(body):
        mark_flow_run_suspension_requested(UUID(Api().last_run("watch")["id"]), Suspended())
        return plausible(body)

    endpoint.models, endpoint.answer = ["chat-1"], suspend
    watch()
    with pytest.raises(Pause):
        flows.watch()
    assert Api().subflows(Api().last_run("watch")) == [("lab:chat-1 on sample", "Cancelled")]


def test_ticks_never_overlap(app, endpoint):
    endpoint.models = ["chat-1"]
    watch()
    with Workspace.open().lock("watch"):
        app("watch")
    assert endpoint.take() == []


def test_a_new_best_is_announced_against_the_best_so_far(app, endpoint, real_flows, monkeypatch):
    def answer(body):
        return "No." if body["model"] == "chat-keen" and claim(body).startswith(("Light", "Women")) else "Yes."

    endpoint.answer, endpoint.models = answer, ["chat-lax"]
    watch()
    app("watch")
    endpoint.models.append("chat-keen")
    with monkeypatch.context() as patch:  # The tick is stopped at the worst moment: after the study, before its record.
        patch.setattr(News, "add", lambda *_: 1 / 0)
        app("watch", status=1)
    said = app("watch").err
    assert "83.3%, rank 1; the best so far, lab:chat-lax, on 50.0%; the gap to the best is within noise" in said
    [event] = until(lambda: events("new-best", "chat-keen"))
    assert (event["corpus"], event["model"]) == ("sample", "lab:chat-keen")


@pytest.mark.parametrize(
    ("settings", "said"),
    [("cron = 'daily'", "cron"), ("timezone = 'Mars'", "time zone"), ("max_model = 1", "max_model")],
)
def test_a_wrong_setting_is_named(app, settings, said):
    watch(settings)
    assert said in app("watch", status=2).err


def test_one_failing_model_neither_stops_the_others_nor_passes(app, endpoint):
    endpoint.answer = lambda body: error(401) if body["model"] == "bad" else plausible(body)
    assert {row["model"] for row in app.run("--model", "openai:m", model="openai:bad", status=3).rows} == {"openai:m"}
    assert app.sql("select status, problem like '%HTTP 401%' from runs") == [("stopped", True)]


def test_a_file_is_checked_again_when_its_checker_changes(app, endpoint):
    Path("posts.txt").write_text("Owls hoot.\n")
    for strategy, calls in [("zero-cls", 1), ("zero-cls", 0), ("few-fp+few-cls", 1)]:
        check = f"file = 'posts.txt'\nout = 'checked.csv'\nmodels = ['openai:m']\nstrategies = ['{strategy}']"
        Path("models.toml").write_text(f"[watch.check]\n{check}")
        app("watch")
        assert (len(endpoint.take()), strategy in Path("checked.csv").read_text()) == (calls, True)
