"""A loaded checker among threads and forked processes."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import fairsay
from fairsay.models.backends.encoder import SentenceEncoder
from tests import tiny
from tests.heads import write_head

FORKING = """
import os, signal, threading, fairsay
checker, is_over = fairsay.load("head.json"), threading.Event()
def check():
    while not is_over.is_set():
        checker.check([f"Text {number}." for number in range(64)])
threads = [threading.Thread(target=check) for _ in range(2)]
for thread in threads:
    thread.start()
statuses = []
for _ in range(10):
    score = checker.check("Hi.").score
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(int(abs(checker.check("Hi.").score - score) > 1e-4))
    statuses.append(os.waitpid(child, 0)[1])
    if any(statuses):
        break
is_over.set()
print(set(statuses))
"""


def test_one_thread_loads_and_runs_the_model_whoever_calls(monkeypatch):
    head, threads = write_head(tiny.encoder("tiny")), []
    for name in ("__init__", "generate"):

        def noted(*arguments, method=getattr(SentenceEncoder, name)):  # noqa: B008
            threads.append(threading.current_thread())
            return method(*arguments)

        monkeypatch.setattr(SentenceEncoder, name, noted)
    with fairsay.load(head) as checker, ThreadPoolExecutor(3) as pool:
        list(pool.map(checker.check, "abc"))
        checker.check("d")
    assert (len(threads), len(set(threads))) == (5, 1)


@pytest.mark.slow
def test_a_child_that_is_forked_during_a_check_can_check(monkeypatch):
    write_head(tiny.encoder("tiny"))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=300)
    assert done.stdout == "{0}\n", done.stderr
