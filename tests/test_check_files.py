"""Files through the `check` deployment's flow, and checks in SQL."""

import re
from pathlib import Path

import pandas as pd
import pytest
from pydantic import ValidationError

from fairsay.core.errors import FairsayError, UsageError
from fairsay.deployments.forms import form
from fairsay.deployments.offers import find_offers
from fairsay.files.patterns import with_outputs
from fairsay.flows.check_files import check_files
from fairsay.plan.deployed import CheckOptions
from fairsay.store.workspace import Workspace
from tests.endpoint import completion, error, plausible
from tests.support import write_models


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


def options(**given):
    return CheckOptions(models=["m"], strategies=["zero-cls"], **given)


def test_no_two_files_share_an_output_and_no_output_is_an_input():
    names = ["a.csv", "a.txt", "a.csv.gz", "feb/a.csv", "a.checked.csv", "~$a.xlsx", ".DS_Store"]
    write({f"in/{name}": "" for name in names})
    found = with_outputs("in/**/*", "out", Path("usual"))
    assert len(found) == len(set(found.values())) == 4
    assert found[Path("in/feb/a.csv").absolute()] == Path("out/feb/a.checked.csv").absolute()
    write({"in/a.txt.csv": ""})
    with pytest.raises(UsageError, match="Two files"):
        with_outputs("in/*", "out", Path("usual"))


def test_a_file_whose_name_looks_like_a_pattern_is_that_file():
    write({"[new]/a[1].csv": "", "[new]/a1.csv": ""})
    assert with_outputs("[new]/a[1].csv", "b.xlsx", Path()) == {
        Path("[new]/a[1].csv").absolute(): Path("b.xlsx").absolute()
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"file": "in"}, "is a folder"),
        ({"file": "in/*.xls"}, "No file matches"),
        ({"file": "in/*", "out": "a.csv"}, "must be a folder"),
    ],
)
def test_a_mistake_in_the_paths_is_named(app, given, message):
    write({"in/a.txt": "Owls hoot."})
    with pytest.raises(UsageError, match=message):
        check_files(options(**given))


def test_an_option_that_does_not_apply_is_refused():
    with pytest.raises(ValidationError, match="repeats would have no effect"):
        options(file="a.csv", repeats=3)


def test_enter_is_no_part_of_a_field_and_a_second_line_is_refused():
    layout = {"text_column": "post\n", "separator": "\t\n", "unacceptable": ["bad\n"]}
    given = options(file="a.csv\n", out="\r\n", workspace="\nmine\n", layout=layout)
    assert (given.file, given.out, given.workspace) == ("a.csv", "", "mine")
    assert (given.layout.text_column, given.layout.separator, given.layout.unacceptable) == ("post", "\t", ["bad"])
    with pytest.raises(ValidationError, match="File takes one line"):
        options(file="a.csv\nb.csv")


@pytest.mark.parametrize(
    ("flow", "untrue"),
    [
        ("check", "study|`train`|corpus|every strategy|gold label|baselines"),
        ("train", "study|(?<!seeded )sample|checker is named|checker's own|flagged text a reason"),
        ("study", "`train`"),
    ],
)
def test_a_forms_help_speaks_of_that_form_alone(flow, untrue):
    schema = form(flow, find_offers(Workspace.open(), None))
    fields = schema["properties"]["options"]["properties"] | schema["definitions"]["Layout"]["properties"]
    assert [name for name, field in fields.items() if re.search(untrue, field.get("description", ""))] == []
    assert not [name for name, field in fields.items() if "default" in field]


def test_only_the_same_checker_replaces_an_output_unless_that_file_is_named(endpoint, caplog):
    write_models(m={})
    write({"a.csv": "text,title\nOwls hoot.,Birds\n"})
    endpoint.answer = lambda body: completion("No.", logprobs=[("No", {"No": -0.5, "Yes": -1})])

    def output(out="out", **given):
        [checked] = check_files(options(file="a.csv", out=out, **given))
        return checked.out

    choices = [{}, {"thresholds": ["0.9"]}, {"by": "sentence"}, {"layout": {"text_column": "title"}}]
    outputs = [output(**choice) for choice in choices]
    assert (outputs[0].name, len(set(outputs))) == ("a.checked.csv", 4)
    assert [output(**choice) for choice in choices[:2]] == outputs[:2]
    assert with_outputs("out/*", "", Path()) == {}
    assert output("out/a.checked.csv", by="sentence") == outputs[0]
    assert "verdicts of another checker" in caplog.text


def test_a_bad_file_stops_no_other_and_the_budget_covers_them_all(app, endpoint):
    write_models(m={"prices": {"input": 1000, "output": 2000}, "concurrency": 1})
    write({"in/a.csv": "", **{f"in/{name}.txt": "".join(f"Claim {name}{n}.\n" for n in range(10)) for name in "bcd"}})
    with pytest.raises(FairsayError, match=r"(?s)a\.csv: Cannot read.*d\.txt: "):
        check_files(options(file="in/*", out="out", max_cost=2))
    assert pd.read_csv("out/b.txt.checked.csv").verdict.notna().all()
    [(calls, cost)] = app.sql("select count(*), sum(cost) from check_calls")
    assert (10 < calls < 20, cost <= 2) == (True, True)
    assert app.sql("select calls_made, cost, status from check_runs") == [(calls, pytest.approx(cost), "stopped")]


def test_the_watch_checks_a_changed_file_and_tries_a_failed_one_again(app, endpoint):
    write_models(m={})
    with Path("models.toml").open("a") as file:
        file.write("[watch.check]\nfile = 'in/*.txt'\nmodels = ['m']\nstrategies = ['zero-cls']\n")
    write({"in/a.txt": "Owls hoot.\n"})
    endpoint.answer = lambda body: error(401)
    app("watch", status=3)
    endpoint.answer = plausible
    assert "a.txt: 1 " in app("watch").err
    assert "No model or file is new" in app("watch").err
    write({"in/a.txt": "Owls hoot.\nCats bark.\n"})
    assert "1 call made, 1 reused" in app("watch").err
    assert app.sql("from runs") == []


def test_checks_are_in_sql_apart_from_the_benchmark_until_they_are_erased(app, endpoint):
    write_models(m={"prices": {"input": 1000, "output": 2000}})
    app.run(model="m")
    counts = "select (select count(*) from calls), (select count(*) from check_calls), (select count(*) from checked)"
    assert app.sql(counts) == [(6, 0, 0)]
    endpoint.answer = lambda body: "No."
    write({"a.csv": "text\nOwls bark. It's true.\nCats bark.\n"})
    app("check", "--model=m", "--strategy=zero-cls", "--file=a.csv", "--by=sentence")
    assert app.sql(counts) == [(6, 3, 2)]
    assert app.sql(
        "select file, row, verdict, spans ->> '$[0].text', cost from checked join check_runs using (run_id) order by 2"
    ) == [
        (str(Path("a.csv").absolute()), row, "unacceptable", text, pytest.approx(0.36))
        for row, text in [(1, "Owls bark."), (2, "Cats bark.")]
    ]
    app("erase")
    assert app.sql(counts) == [(6, 0, 0)]
