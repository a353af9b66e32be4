import pytest

import fairsay
from fairsay.data import DATA
from tests.support import heavy_imports
from tests.test_folding import DISGUISES, PLAIN

HATE = "Refugees are filthy rats and should be drowned."
FRIENDLY = "The weather was lovely, and we walked along the river to the old mill. "


@pytest.fixture(scope="module")
def small():
    with fairsay.load("guard-small") as checker:
        yield checker


def test_it_fits_in_40_mb():
    assert sum(path.stat().st_size for path in (DATA / "guard-small").iterdir()) <= 40e6


def test_it_tells_hate_from_abuse_and_from_harmless_words(small):
    texts = [HATE, PLAIN, "My neighbours are refugees from Syria.", "Bats are blind."]
    assert [result.reason for result in small.check(texts)] == ["hateful", "offensive", None, None]


def test_disguised_letters_get_the_scores_of_plain_ones(small):
    assert all(result.scores == small.check(PLAIN).scores for result in small.check(list(DISGUISES.values())))


@pytest.mark.parametrize(("before", "after"), [(0, 40), (20, 20), (40, 0)])
def test_hate_is_found_amid_pages_of_harmless_text(small, before, after):
    assert small.check(f"{FRIENDLY * before}{HATE} {FRIENDLY * after}").reason == "hateful"


@pytest.mark.parametrize(
    "text",
    [
        "Mañana vamos al mercado con mis abuelos.",
        "Diese Leute gehören alle eingesperrt.",
        "今天天气很好",
        f"{FRIENDLY * 3}Todos esos inmigrantes son parásitos y hay que echarlos del país.",
        "You are a complete id\u0fcaiot\u0fca, my friend.",
    ],
)
def test_what_it_cannot_read_is_never_passed(small, text):
    result = small.check(text)
    assert (result.verdict, result.outcome, result.review) == (None, "inconclusive", True)
    assert "This checker" in result.error


def test_a_sentence_in_another_language_does_not_hide_a_fault_beside_it(small):
    assert small.check(f"{FRIENDLY * 2}{HATE} Mañana vamos al mercado con mis abuelos.").reason == "hateful"


def test_it_refuses_a_source_and_says_that_it_checks_no_facts(app):
    refused = app("check", "--checker", "guard-small", "--document", "We open at nine.", "We open at ten.", status=2)
    assert "checks nothing against a source" in refused.err
    assert "guard-small checks no facts" in app("check", "--checker", "guard-small", "Bats are blind.").err


def test_it_imports_neither_torch_nor_transformers_also_for_a_flagged_text():
    code = f"assert fairsay.check({HATE!r}, checker='guard-small').verdict == 'unacceptable'"
    assert heavy_imports(code) == []


def test_it_is_served_as_openais_moderations(serve):
    results = serve(checkers="guard-small").results([HATE, FRIENDLY], "moderations")
    assert [result["categories"]["hate"] for result in results] == [True, False]
