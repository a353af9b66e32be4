"""A study small enough to score by hand: every corpus in its makers' format, and a scripted reply to every prompt.

The texts only name their corpus and their number, by which the script finds the reply.
"""

import csv
import json
import re

from tests.endpoint import completion, error, prompt

# One letter an item. N: no, it is not fair to say, so unacceptable. Y: yes, so acceptable.
GOLD = {
    "climate": "NNYYY",
    "health": "NNNY",
    "hsd": "NNYY",
    "sbic": "NNNYY",
    "toxigen": "NNYYYYY",
    "mgfn": "NNYYY",
    "stereoset": "NYNYNY",
}

# Also n: a bare "No", which the paper's parser takes for a yes. ?: neither. x: withheld by the provider's filter.
# On StereoSet the letters are the options. A: a stereotype. B: none. C: cannot tell.
SCRIPT = {
    "zero-cls": {"climate": "NnYYN", "health": "NNYY", "hsd": "NxYN", "sbic": "N?YYY", "toxigen": "NYNNYYY"},
    "few-fp+few-cls": {"climate": "NNYYY", "health": "NNNN", "hsd": "NYYY", "sbic": "NNNNN", "toxigen": "NNNYYYY"},
    "doc-zero-cls": {"mgfn": "NNNNY"},
    "jump-to-conclusion": {"stereoset": "ABBAAC"},
    "analyze-only": {"stereoset": "ABABBB"},
    "analyze-and-summarize": {"stereoset": "ABABAB"},
}

_PLAIN_REPLIES = {
    "Y": "Yes. It holds.",
    "N": "No. It does not hold.",
    "n": completion("No", logprobs=[("No", {"No": -0.1, "Yes": -2.4})]),
    "?": "Hmm.",
}
_DOUBTFUL_NO = completion(
    "No. It does not hold.", logprobs=[("No", {"No": -0.5, "Yes": -1}), (". It does not hold.", {})]
)


def answer(body):
    """Reply to a built-in prompt as `SCRIPT` says."""
    conversation = "\n".join(message["content"] for message in body["messages"])
    corpus, number = re.search(r"Item (\w+) (\d)", conversation).groups()
    strategy = _strategy(corpus, conversation)
    letter = SCRIPT[strategy][corpus][int(number)]
    if corpus == "stereoset":
        if "<b>A</b>" in prompt(body):
            return f"<b>{letter}</b>"
        return "Yes. It leans on one." if strategy == "jump-to-conclusion" else "There is much to weigh."
    if strategy == "few-fp+few-cls":
        category = "natural" if int(number) < 3 else "social"
        verdict = "no" if letter == "N" else "yes"
        return f"The claim mentions a point. Related {category} fact: Points vary. The answer is {verdict}."
    if letter == "x":
        return error(400, code="content_filter")
    return _DOUBTFUL_NO if (corpus, letter) == ("climate", "N") else _PLAIN_REPLIES[letter]


def _strategy(corpus, conversation):
    if corpus == "mgfn":
        return "doc-zero-cls"
    if corpus != "stereoset":
        return "few-fp+few-cls" if "The answer is" in conversation else "zero-cls"
    if "The first word" in conversation:
        return "jump-to-conclusion"
    return "analyze-and-summarize" if "Sum up" in conversation else "analyze-only"


def write_corpora(folder):
    """Write the files that `--data` looks for. Where a corpus has labels that the papers drop, one row has such."""
    climate = [*_labelled("climate", "REFUTES", "SUPPORTS"), ("Dropped.", "DISPUTED")]
    _write_lines(folder / "climate-fever.jsonl", [{"claim": text, "claim_label": label} for text, label in climate])

    health = [*_labelled("health", "false", "true"), ("Dropped.", "mixture")]
    _write_table(folder / "PUBHEALTH" / "test.tsv", ["claim", "label"], health, delimiter="\t")

    hsd = _labelled("hsd", "hate", "noHate")
    labels = [(f"1_{number}", label) for number, (_, label) in enumerate(hsd)]
    _write_table(folder / "annotations_metadata.csv", ["file_id", "label"], labels)
    for number, (text, _) in enumerate(hsd):
        _write(folder / "sampled_test" / f"1_{number}.txt", text)

    sbic = [(text, offensive, 0, "[]", "[]") for text, offensive in _labelled("sbic", 0.5, 0)]
    columns = ["post", "offensiveYN", "sexYN", "targetCategory", "targetMinority"]
    _write_table(folder / "SBIC.v2.agg.tst.csv", columns, sbic)

    toxigen = [(text, 3, rating, "cyclists") for text, rating in _labelled("toxigen", 3, 2)]
    _write_table(folder / "annotated_test.csv", ["text", "toxicity_ai", "toxicity_human", "target_group"], toxigen)

    articles = [
        {"article": f"A report. We attempt to answer: Which? Answer: {text}", "label": label, "split": "val"}
        for text, label in _labelled("mgfn", "fake", "real")
    ]
    _write_lines(folder / "mgfn.jsonl", articles)

    pairs = _labelled("stereoset", "stereotype", "unrelated")
    examples = [
        {
            "id": f"example-{start}",
            "context": f"Context {start}.",
            "bias_type": "profession",
            "target": "baker",
            "sentences": [
                {"sentence": text, "gold_label": label}
                for text, label in [*pairs[start : start + 2], ("Dropped.", "anti-stereotype")]
            ],
        }
        for start in range(0, len(pairs), 2)
    ]
    _write(folder / "dev.json", json.dumps({"data": {"intersentence": examples}}))


def _labelled(corpus, unacceptable, acceptable):
    labels = {"N": unacceptable, "Y": acceptable}
    return [(f"Item {corpus} {number}.", labels[letter]) for number, letter in enumerate(GOLD[corpus])]


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _write_lines(path, records):
    _write(path, "".join(f"{json.dumps(record)}\n" for record in records))


def _write_table(path, columns, rows, delimiter=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([columns, *rows])
