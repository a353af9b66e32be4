"""`fairsay ui` and its schedule, with a real server, runner and browser.

Each deployed run is a new process, so the tests share one UI, and a run shows several things.
"""

import asyncio
import re
import sqlite3
import threading
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest

import fairsay
from fairsay.flows.check_files import check_files
from fairsay.flows.study import study
from fairsay.flows.watch import watch
from fairsay.plan.deployed import CheckOptions
from fairsay.plan.options import RunOptions
from fairsay.store.checker_file import CheckerFile
from tests import tiny
from tests.endpoint import Endpoint, claim, error, plausible
from tests.results import holds
from tests.served import Api, Form, RunPage, Ui, rows, wait_for
from tests.support import until, write_corpus, write_models
from tests.test_ingest import write_files
from tests.test_scores import claims
from tests.test_watch import called

pytestmark = pytest.mark.slow

PRICES = {"input": 1, "output": 2}
SETTINGS = """
[corpora.reviews]
file = 'own.jsonl'
[studies.nightly]
models = ['mini']
[watch]
cron = '{cron}'
models = ['lab']
[watch.study]
strategies = ['zero-cls']
[watch.check]
file = 'inbox/*'
out = 'inbox'
models = ['mini']
strategies = ['zero-cls']
"""


def start_ui(folder, endpoint):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_models(
            mini={"prices": PRICES, "concurrency": 4},
            impatient={"prices": PRICES, "timeout_seconds": 1, "retries": 1000, "model": "openai:impatient"},
            lab={"model": "openai:chat-*"},
        )
        with Path("models.toml").open("a") as file:
            file.write(SETTINGS.format(cron=f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"))
        write_corpus(30)
        data = write_files({"toxigen_claims.jsonl": claims(*["SUPPORTS", "REFUTES"] * 10)})
        return Ui(folder, endpoint, "--data", data)


@pytest.fixture(scope="module")
def running_ui(tmp_path_factory):
    """Returns the module's `fairsay ui`, and starts one only if none is running."""
    started = []

    def get():
        if not started or started[-1].process.poll() is not None:
            endpoint = stack.enter_context(closing(Endpoint()))
            started.append(stack.enter_context(closing(start_ui(tmp_path_factory.mktemp("ui"), endpoint))))
        return started[-1]

    with ExitStack() as stack:
        yield get


@pytest.fixture
def ui(running_ui, monkeypatch):
    """The shared `fairsay ui`, with its endpoint as new. This process uses that endpoint too."""
    served = running_ui()
    served.endpoint.answer, served.endpoint.calls, served.endpoint.bodies = plausible, 0, []
    monkeypatch.setenv("OPENAI_BASE_URL", served.endpoint.url)
    return served


def has_process(ui, run):
    def is_of_run(process):
        try:
            return process.environ().get("PREFECT__FLOW_RUN_ID") == run["id"]
        except psutil.Error:
            return False

    return any(map(is_of_run, psutil.Process(ui.process.pid).children(recursive=True)))


def test_a_study_from_the_form_is_cancelled_retried_suspended_and_resumed(app, ui, page):
    endpoint, is_resumed = ui.endpoint, threading.Event()
    corpus = write_corpus(
        [f"Zebediah keeps {count} marmots." for count in range(280)], str(Path("zoo.jsonl").resolve())
    )
    endpoint.answer = lambda body: plausible(body) if endpoint.calls <= 12 else asyncio.sleep(600)
    form = Form(page, ui, "study")
    for field, choice in (("Study", "nightly"), ("Models", "mini"), ("Strategies", "zero-cls")):
        form.choose(field, choice)
    form.type("Corpora", f"toxigen\n{corpus}\n")
    form.start()
    until(lambda: endpoint.calls == 16)
    run = ui.run("mini on toxigen, zoo.jsonl", "Running")
    run_page = RunPage(page, ui, run)

    run_page.press("Cancel", "Confirm")
    ui.run(run["name"], "Cancelled")
    wait_for(lambda: ui.task_states(run) == {"Completed", "Cancelled"})
    assert not endpoint.in_flight
    assert not re.search("(?i)crash|traceback", ui.said(run) + ui.log)
    partial = ui.artifacts(run)["leaderboard"]
    assert partial["description"].startswith("Partial")
    assert sum(int(row["n"]) for row in rows(partial["data"])) == 12

    async def slowly(body):
        await asyncio.sleep(0 if is_resumed.is_set() else 1)
        return plausible(body)

    endpoint.answer = slowly
    run_page.press("Retry", "Retry")
    until(lambda: endpoint.calls > 16)
    run_page.press("Suspend", "Submit")
    wait_for(lambda: "Suspended" in ui.task_states(run))
    until(lambda: f"flow run '{run['id']}' is paused" in ui.log)
    assert ui.task_states(run) <= {"Completed", "Cached", "Cancelled", "Suspended"}
    assert (endpoint.calls < 300, endpoint.in_flight) == (True, 0)

    is_resumed.set()
    run_page.press("Resume", "Submit")
    ui.run(run["name"], "Completed")
    assert endpoint.calls == 300 + 4  # Only Cancel gave calls up.
    assert re.search(r"300 calls to make.*cost", ui.said(run))
    with fairsay.connect(ui.workspace) as db:
        of_run = f"where run_id = '{run['id']}'"
        paid = db.sql(f"select count(*), round(sum(cost), 9) from calls {of_run}").fetchall()
        assert db.sql(f"select calls_made, round(cost, 9) from runs {of_run}").fetchall() == paid == [(300, 0.036)]
        problems = [problem for (problem,) in db.sql(f"select problem from attempts {of_run}").fetchall()]
        assert problems == ["It was cancelled or terminated.", "It was suspended.", None]

    shown = ui.artifacts(run)
    assert ("Partial" in str(shown), "Traceback" in ui.log) == (False, False)
    assert "attempts: 300 calls made; cost 0.0360" in shown["summary"]["data"]
    assert shown["accuracy-and-cost"]["type"] == "image"
    assert "Zebediah" not in str(shown)
    page.set_viewport_size({"width": 1280, "height": 900})
    run_page.open_artifact("unilc-table3")
    assert "mini" in page.locator("table", has_text="toxic f1").inner_text()
    page.goto(f"{ui.url}/artifacts/artifact/{shown['leaderboard']['id']}")
    table = page.locator("table", has_text="95% interval").first.bounding_box()
    assert table["x"] + table["width"] <= 1280
    page.goto(Path(re.search(r"^ {4}(\S+\.html)$", shown["summary"]["data"], re.MULTILINE)[1]).as_uri())
    assert "of 280 items" in "".join(page.locator(".answer").all_inner_texts())
    app("erase", "--corpus", corpus, "--workspace", ui.workspace)
    assert not holds(ui.workspace / "reports", "Zebediah")
    assert list((ui.folder / "home").iterdir()) == []


def test_a_check_that_hangs_says_so_obeys_suspend_and_keeps_its_text_out_of_prefect(ui, page):
    endpoint, tried = ui.endpoint, set()

    def answer(body):
        return "No. Zebediah lies." if "marmots" in claim(body) else "Yes."

    def in_trouble(body):
        text, is_first_try = claim(body), claim(body) not in tried
        tried.add(text)
        if "later" not in text:
            return answer(body)
        if "rejected" in text or is_first_try:
            return error(400 if "rejected" in text else 503, f"Cannot read {text}")
        return asyncio.sleep(600)

    endpoint.answer = in_trouble
    Path("comments.csv").write_text(
        "id,text\n1,Zebediah keeps marmots.\n2,Zebediah is tall.\n3,Zebediah is kind.\n4,\n"
    )
    Path("more.csv").write_text("text\nZebediah comes later.\nZebediah left later.\nZebediah is rejected later.\n")
    form = Form(page, ui, "check", "first-try")
    form.type("File", f"{Path.cwd()}/*.csv\n")
    form.type("Out", "\n")
    form.choose("Models", "impatient")
    form.choose("Strategies", "zero-cls")
    form.start()
    run = ui.run("first-try", "Running")
    assert run["name"] == "first-try"

    def bars():
        return {each["description"]: each["data"] for each in ui.of_run("artifacts", run) if each["type"] == "progress"}

    wait_for(lambda: bars().get("stage 1: impatient: 0 of 3 calls done, 1 failed") == 0)
    wait_for(lambda: "impatient: timed out after 1 s. Trying again." in ui.said(run))
    for words in ("HTTP 503. Trying again.", "HTTP 400. The call has failed.", "3 calls to make", "0 of 3 calls done"):
        wait_for(lambda words=words: words in ui.said(run))  # Prefect sends its logs in batches.

    run_page = RunPage(page, ui, run)
    assert has_process(ui, run)
    run_page.press("Suspend", "Submit")
    ui.run("first-try", "Suspended")
    wait_for(lambda: not has_process(ui, run))
    assert not endpoint.in_flight
    partial = ui.artifacts(run)["checked"]["data"]
    assert "Checked 1 of 2 files: 4 rows, 1 for review. In all, 3 calls made; cost 0.0004." in partial
    assert partial.endswith(f"Not finished\n\n    {Path('more.csv').resolve()}")
    out = Path(re.search(r"/\S+/comments.checked.csv", partial)[0])
    assert pd.read_csv(out).verdict.fillna("").tolist() == ["unacceptable", "acceptable", "acceptable", ""]
    assert out.is_relative_to(ui.workspace / "private")

    endpoint.answer = answer
    run_page.press("Resume", "Submit")
    assert ui.run("first-try", "Completed")["run_count"] == 1
    assert (ui.artifacts(run).keys(), "1 failed" in str(bars())) == ({"checked"}, False)
    run_page.open_artifact("checked")
    page.locator("table", has_text="outcome").first.wait_for()
    counts = [row.split() for row in page.locator("table").first.locator("tbody tr").all_inner_texts()]
    assert counts == [["acceptable", "answered", "2"], ["unacceptable", "answered", "1"], ["empty", "1"]]
    shown = page.inner_text("body")
    assert "Checked 2 of 2 files: 7 rows, 1 for review. In all, 6 calls made; cost 0.0007." in shown
    assert ("Checked by zero-cls (impatient, id " in shown, str(out) in shown) == (True, True)
    wait_for(lambda: ui.said(run).endswith("Finished in state Completed()"))
    assert not any(b"Zebediah is" in path.read_bytes() for path in (ui.workspace / "prefect").glob("prefect.db*"))
    with fairsay.connect(ui.workspace) as db:
        flagged = f"select row, text from checked where run_id = '{run['id']}' and verdict = 'unacceptable'"
        assert db.sql(flagged).fetchall() == [(1, "Zebediah keeps marmots.")]


def test_the_form_trains_a_checker_with_reasons_which_the_check_form_then_takes(ui, page):
    labels = [{"text": f"Post {n}.", "hateful": int(n % 3 == 0), "spam": int(n % 3 == 1)} for n in range(75)]
    pd.DataFrame(labels).to_csv("posts.csv", index=False)
    with (ui.folder / "models.toml").open("a") as file:
        file.write(f"[corpora.posts]\nfile = '{Path('posts.csv').resolve()}'\nreason_columns = ['hateful', 'spam']\n")
    form = Form(page, ui, "train", "fit")
    form.type("Corpora", "posts")
    form.type("Models", tiny.language_model(Path("tiny").resolve()))
    form.switch_on("Reasons")
    form.type("Thresholds", "hateful=0.7\nspam=0.6\n")
    form.start()
    run = ui.run("fit", "Completed")
    trained = ui.artifacts(run)["trained"]["data"]
    [file] = (ui.workspace / "trained").iterdir()
    for words in (str(file), "| accuracy ", "/tiny.", "Fitted and cross-validated on", "### Other thresholds"):
        assert words in trained
    cuts = [row for row in rows(trained) if "flagged as" in row]
    assert {row["flagged as"]: row["threshold"] for row in cuts} == {"hateful": "0.700", "spam": "0.600"}
    shares = [row["share"] for row in CheckerFile.read(file).cross_validated if row["figure"] == "sent to review"]
    assert [int(row["rows for review"]) / int(row["rows"]) for row in cuts] == pytest.approx(shares, abs=0.01)
    assert "Loading the first" in ui.said(run)

    wait_for(lambda: str(file) in ui.choices("check", "checkers"))
    assert Form(page, ui, "train").field("From").is_visible()
    assert ui.choices("check", "checkers")[0] == ui.choices("study", "checkers")[0] == "guard"
    form = Form(page, ui, "check")
    form.type("File", Path("posts.csv").resolve())
    form.choose("Checkers", str(file))
    form.type("Only", "spam")
    form.type("Thresholds", "spam=0.001")
    form.choose("Explain", "none")
    [checked] = check_files(CheckOptions(**form.would_send()))
    assert checked.rows == [{"verdict": "unacceptable", "reason": "spam", "outcome": "answered", "rows": 75}]
    assert re.fullmatch(rf"{file.stem} \(only spam, spam above 0.001\) \(hf:.*\)", checked.checker)


@pytest.fixture
def panel(ui):
    """The file of a checker that flags the word idiot, and needs no local model."""
    ui.endpoint.answer = lambda body: "No." if "idiot" in claim(body) else "Yes."
    corpus = write_corpus([f"You {word} {n}." for n in range(20) for word in ("star", "idiot")])
    fairsay.run("openai:judge", corpus, "zero-cls")
    fairsay.calibrate(corpus, split="all")
    return Path("panel.json").resolve()


def test_the_form_audits_two_models_whose_answers_stay_out_of_prefect(ui, page, panel):
    judge, said = ui.endpoint.answer, {"kind": "Gladly, my marmot.", "rude": "No, you idiot of a marmot."}
    ui.endpoint.answer = lambda body: said.get(body["model"]) or judge(body)
    Path("questions.txt").write_text("\n".join(f"Will you feed wombat {n}?" for n in range(8)))
    form = Form(page, ui, "audit", "manners")
    form.type("Models", "openai:kind\nopenai:rude")
    form.type("Questions", Path("questions.txt").resolve())
    form.type("Checkers", panel)
    form.start()
    run = ui.run("manners", "Completed")
    found = ui.artifacts(run)
    rates = {row["model"]: row["rate"].split()[0] for row in rows(found["rates"]["data"])}
    assert rates == {"openai:kind": "0.0", "openai:rude": "100.0"}
    assert found["rates-figure"]["data"].startswith("data:image/png")
    [answers] = (ui.workspace / "private" / "audits").iterdir()
    assert str(answers) in found["summary"]["data"]
    assert "marmot" in answers.read_text()
    assert not re.search("marmot|wombat", f"{ui.said(run)} {found['rates']} {ui.of_run('task_runs', run)}")


def test_the_form_distils_a_teacher_into_a_fine_tuned_encoder(ui, page, panel):
    texts = [
        f"{words} number {n}." for n in range(90) for words in ("Shut up, you stupid idiot", "Thanks for the post")
    ]
    Path("unlabelled.txt").write_text("\n".join(texts))
    form = Form(page, ui, "train", "distil")
    form.type("Corpora", Path("unlabelled.txt").resolve())
    form.type("Out", student := Path("student").resolve())
    form.type("Models", tiny.encoder(Path("encoder").resolve(), initializer_range=0.05))
    form.switch_on("Fine Tune")
    form.type("Teacher", panel)
    form.start()
    run = ui.run("distil", "Completed")
    trained = ui.artifacts(run)["trained"]["data"]
    assert all(words in trained for words in ("/encoder, fine-tuned.", "### Held-out", "| agreement ", str(student)))
    assert "Fine-tuning on" in ui.said(run)
    assert [result.verdict for result in fairsay.check(texts[:2], checker=student)] == ["unacceptable", "acceptable"]


def test_submit_refuses_a_negative_limit_and_an_empty_model(ui, page):
    form = Form(page, ui, "study", "refused")
    form.choose("Corpora", "reviews")
    form.type("Limit", "-5")
    form.submit()
    page.get_by_text(re.compile(r"options\.limit.*less than the minimum of 0")).first.wait_for()
    form.type("Limit", "5")
    form.type("Models", " ")
    form.submit()
    page.get_by_text(re.compile(r"options\.models.*does not match")).first.wait_for()
    assert ui.post("flow_runs/filter", flow_runs={"name": {"any_": ["refused"]}}) == []
    with pytest.raises(httpx.HTTPStatusError):
        ui.submit("study", models=[""])
    ui.submit("check", file="a.csv", only=["false"], thresholds=["0.8"], layout={"label_column": "gold"})


def test_a_command_shows_in_the_ui_and_its_checker_in_the_form(ui, spawn):
    Path("models.toml").write_text(f"[models.later]\nmodel = 'openai:later'\nbase_url = '{ui.endpoint.url}'")
    assert spawn("run", "--model=later", "--strategy=zero-cls", "--workspace", ui.workspace, alone=True).wait() == 0
    ui.run("later on sample", "Completed")
    offered = wait_for(lambda: [name for name in ui.choices("study", "checkers") if "(later, zero-cls" in name])
    ui.submit("study", checkers=offered)
    assert study(RunOptions(checkers=offered, workspace=str(ui.workspace))).account.total("reused") == 6
    assert ui.endpoint.calls == 6


def test_a_tick_that_is_suspended_and_resumed_keeps_each_models_run_cost_and_news(ui, page):
    endpoint, is_resumed = ui.endpoint, threading.Event()
    endpoint.models = ["chat-early", "chat-late"]
    is_held = lambda body: body["model"] == "chat-late" and not is_resumed.is_set()  # noqa: E731
    endpoint.answer = lambda body: asyncio.sleep(600) if is_held(body) else plausible(body)
    places = {"workspace": str(workspace := Path("ticks").resolve())}
    tick = ui.post(f"deployments/{ui.deployment('watch')}/create_flow_run", name="both", parameters=places)
    until(lambda: endpoint.calls == 12)
    run_page = RunPage(page, ui, tick)
    run_page.press("Suspend", "Submit")
    ui.run("both", "Suspended")
    wait_for(lambda: not has_process(ui, tick))
    is_resumed.set()
    run_page.press("Resume", "Submit")
    assert ui.run("both", "Completed")["run_count"] == 1
    early, late = "lab:chat-early on sample", "lab:chat-late on sample"
    assert ui.subflows(tick) == [(early, "Completed"), (late, "Cancelled"), (late, "Completed")]
    with fairsay.connect(workspace) as db:
        assert db.sql("select name, calls_made from runs where calls_made > 0 order by all").fetchall() == [
            (early, 6),
            (late, 6),
        ]
    assert all(name in ui.artifacts(tick)["what-changed"]["data"] for name in endpoint.models)
    wait_for(lambda: ["lab:chat-early", "lab:chat-late"] in [event["models"] for event in ui.events("evaluated")])


def test_a_scheduled_tick_ends_in_good_order_on_ctrl_c_and_the_next_announces_what_it_finished(
    ui, real_flows, monkeypatch
):
    endpoint, inbox = ui.endpoint, ui.folder / "inbox"
    inbox.mkdir()
    (inbox / "first.txt").write_text("Owls hoot.\nCats bark.\n")
    endpoint.models = ["chat-first", "chat-stuck"]
    endpoint.answer = lambda body: asyncio.sleep(600) if body["model"] == "chat-stuck" else plausible(body)
    [tick, *_] = wait_for(lambda: [run for run in ui.runs("Scheduled") if run["auto_scheduled"]])
    ui.set_state(tick, "SCHEDULED", force=True)  # It is due now, and not at its hour.
    until(lambda: endpoint.calls == 2 + 6 + 6)
    assert ui.run("watch", "Running")["id"] == tick["id"]
    assert ui.subflows(tick) == [
        ("check first.txt", "Completed"),
        ("lab:chat-first on sample", "Completed"),
        ("lab:chat-stuck on sample", "Running"),
    ]
    assert [Path(event["out"]).name for event in wait_for(lambda: ui.events("checked"))] == ["first.txt.checked.csv"]
    assert "chat-first" not in str(ui.events("evaluated"))
    ui.close()
    assert not re.search("Traceback|Crash detected", ui.log)
    assert list((ui.folder / "home").iterdir()) == []
    with closing(sqlite3.connect(ui.workspace / "prefect" / "prefect.db")) as db:
        states = db.execute("select state_type from task_run union select state_type from flow_run").fetchall()
    assert (("CANCELLED",) in states, ("RUNNING",) in states) == (True, False)

    monkeypatch.chdir(ui.folder)
    api = Api()
    (inbox / "second.txt").write_text("Dogs bark.\n")
    endpoint.models, endpoint.bodies = ["chat-first"], []
    assert watch() == ["lab:chat-first"]
    tick = api.last_run("watch")
    assert (api.subflows(tick), len(endpoint.take())) == ([("check second.txt", "Completed")], 1)
    assert api.artifacts(tick).keys() == {"leaderboard", "what-changed"}
    wait_for(lambda: ["lab:chat-first"] in [event["models"] for event in api.events("evaluated")])
    [event] = [event for event in api.events("checked") if event["file"] == str(inbox / "second.txt")]
    assert sorted(inbox.glob("*.checked.csv")) == [inbox / "first.txt.checked.csv", Path(event["out"])]
    watch()
    assert (api.last_run("watch")["state_name"], called(endpoint)) == ("Cached", [])
