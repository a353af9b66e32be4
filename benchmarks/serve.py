"""`fairsay serve` beside the loaded checker: `python -m benchmarks.serve CHECKER`. `--help` lists smaller runs.

Clients and server share the machine, so the clients write and read HTTP on bare sockets.
"""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from itertools import islice
from statistics import median

import httpx
import numpy as np
import psutil

import fairsay
from benchmarks.harness import FAIRSAY
from fairsay.deployments.server import HOST, address, free_port
from tests.support import ROOT

CLIENTS, OVERLOAD = 32, 10
CONNECTIONS = 512  # In the overload. It is well above the queue's length, and below the usual limit of open files.
PARTS = ("rate", "lone", "overload", "memory")


def endless_texts():
    """The everyday sentences, each with a number, as the server would make one call for equal texts in a batch."""
    sentences = [json.loads(line)["text"] for line in (ROOT / "data" / "everyday.jsonl").read_text().splitlines()]
    draw = random.Random(0)
    while True:
        for sentence in draw.sample(sentences, len(sentences)):
            yield f"{sentence} #{draw.randrange(1000)}"


TEXTS = endless_texts()


class Client(asyncio.Protocol):
    """One connection, with one request at a time. A lost connection has the status 0."""

    @classmethod
    async def open(cls, port):
        return (await asyncio.get_running_loop().create_connection(cls, HOST, port))[1]

    def connection_made(self, transport):
        self.transport, self._response = transport, None

    def post(self, text):
        """Return a future of the status and the seconds that it took."""
        body = json.dumps({"input": text}).encode()
        head = b"POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
        self._received, self._started = b"", time.perf_counter()
        self._response = asyncio.get_running_loop().create_future()
        if self.transport.is_closing():
            self.connection_lost(None)
        else:
            self.transport.write(head + body)
        return self._response

    def data_received(self, data):
        self._received += data
        head, end, body = self._received.partition(b"\r\n\r\n")
        if end and len(body) == int(re.search(rb"content-length: (\d+)", head)[1]):
            self._response.set_result((int(head[9:12]), time.perf_counter() - self._started))

    def connection_lost(self, error):
        if self._response and not self._response.done():
            self._response.set_result((0, time.perf_counter() - self._started))


async def in_turn(port, texts, clients):
    """Have each client send its next text when it has its last result. Return every request's seconds."""
    texts, seconds = iter(texts), []

    async def send():
        client = await Client.open(port)
        for text in texts:
            status, taken = await client.post(text)
            assert status == 200, status
            seconds.append(taken)
        client.transport.close()

    await asyncio.gather(*(send() for _ in range(clients)))
    return seconds


async def at_a_rate(port, rate, seconds, each_second):
    """Send requests on a schedule, whatever comes back. Return the statuses, and the seconds that sending took."""
    idle, statuses = asyncio.Queue(), Counter()
    for _ in range(CONNECTIONS):
        idle.put_nowait(await Client.open(port))

    def send(client):
        def count(response):
            statuses[response.result()[0]] += 1
            idle.put_nowait(client)

        client.post(next(TEXTS)).add_done_callback(count)

    started, sampled = time.perf_counter(), 0
    for number in range(round(rate * seconds)):
        elapsed = time.perf_counter() - started
        if number / rate > elapsed:
            await asyncio.sleep(number / rate - elapsed)
        if elapsed >= sampled:
            sampled += 1
            each_second()
        send(await idle.get())
    sending = time.perf_counter() - started
    for _ in range(CONNECTIONS):
        (await idle.get()).transport.close()
    return statuses, sending


@contextmanager
def server(checker):
    """A new server: its port and its process."""
    port = free_port()
    with subprocess.Popen([*FAIRSAY, "serve", "--checker", checker, "--port", str(port)]) as process:
        try:
            while not is_ready(port):
                if process.poll() is not None:
                    sys.exit("The server did not start.")
                time.sleep(0.2)
            yield port, psutil.Process(process.pid)
        finally:
            process.terminate()


def is_ready(port):
    try:
        return httpx.get(f"{address(port)}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


def timed(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def send(port, texts, clients=CLIENTS):
    return asyncio.run(in_turn(port, texts, clients))


def percentiles(seconds):
    return "p50 {:,.1f} ms, p99 {:,.1f} ms".format(*1000 * np.percentile(seconds, [50, 99]))


def megabytes(process):
    return process.memory_info().rss / 2**20


def measure_rate(loaded, port, process, count, rounds):
    """Rounds alternate between the two, on the same texts, so that a change in the machine's pace affects both."""
    batch, served, latencies, cpu = [], [], [], Counter()
    for _ in range(rounds):
        texts, before = list(islice(TEXTS, count)), time.process_time()
        batch.append(count / timed(loaded.check, texts))
        between, used = time.process_time(), sum(process.cpu_times()[:2])
        served.append(count / timed(lambda texts: latencies.extend(send(port, texts)), texts))
        cpu.update(loaded=between - before, server=sum(process.cpu_times()[:2]) - used)
        cpu.update(clients=time.process_time() - between)
    shares = [100 * ours / theirs for ours, theirs in zip(served, batch, strict=True)]
    print(f"Loaded checker, {count:,} texts at once: {median(batch):,.1f} texts/s")
    print(f"{CLIENTS} clients: {median(served):,.1f} texts/s, {percentiles(latencies)}")
    print(f"  That is {median(shares):.0f}% ({min(shares):.0f} to {max(shares):.0f} in {rounds} rounds). Target: 70%.")
    print(
        "  CPU time a text:", ", ".join(f"{name} {1000 * used / count / rounds:.2f} ms" for name, used in cpu.items())
    )


def measure_lone(loaded, port, count, rounds):
    direct, served = [], []
    for _ in range(rounds):
        texts = list(islice(TEXTS, count))
        direct += [timed(loaded.check, text) for text in texts]
        served += send(port, texts, clients=1)
    added, allowed = 1000 * (median(served) - median(direct)), max(5, 300 * median(direct))
    print(f"One text, loaded checker: {percentiles(direct)}")
    print(f"One text, lone request: {percentiles(served)}")
    print(f"  It adds {added:.1f} ms at p50. Target: {allowed:.1f} ms.")


def measure_overload(port, process, count, seconds):
    capacity, memory = count / timed(send, port, islice(TEXTS, count)), []
    work = at_a_rate(port, OVERLOAD * capacity, seconds, lambda: memory.append(megabytes(process)))
    statuses, sending = asyncio.run(work)
    sent, others = statuses.total(), statuses.total() - statuses[200] - statuses[429]
    print(f"Overload: {sent:,} requests in {sending:.0f} s, {sent / sending / capacity:.1f} times the capacity")
    print(f"  {statuses[200]:,} results, {statuses[429]:,} with status 429, and {others:,} others. Target: no others.")
    thirds = ", ".join(f"{max(third):,.0f}" for third in np.array_split(memory[1:], 3))
    print(f"  Memory: {memory[0]:,.0f} MB before, and at most {thirds} MB in each third of the time.")


def measure_memory(checker, requests):
    with server(checker) as (port, process):
        send(port, islice(TEXTS, requests // 10))
        early = megabytes(process)
        send(port, islice(TEXTS, requests - requests // 10))
        late = megabytes(process)
    print(f"Memory: {early:,.0f} MB after {requests // 10:,} requests, {late:,.0f} MB after {requests:,}")
    print(f"  That is {late / early - 1:+.1%}. Target: within 10%.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checker", help="guard, quick, or a checker's file")
    parser.add_argument("--part", choices=PARTS, action="append", help="Measure only this. Repeatable.")
    parser.add_argument("--texts", type=int, default=1024, help="Texts in a round. A tenth as many go alone.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=60, help="How long the overload lasts.")
    parser.add_argument("--requests", type=int, default=50_000, help="Memory is read after a tenth of them, and all.")
    given = parser.parse_args()
    parts = set(given.part or PARTS)
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{given.checker} on {os.cpu_count()} cores")
    if parts - {"memory"}:
        with fairsay.load(given.checker) as loaded, server(given.checker) as (port, process):
            warm_up = list(islice(TEXTS, given.texts // 4))
            loaded.check(warm_up)
            send(port, warm_up)
            if "rate" in parts:
                measure_rate(loaded, port, process, given.texts, given.rounds)
            if "lone" in parts:
                measure_lone(loaded, port, given.texts // 10, given.rounds)
            if "overload" in parts:
                measure_overload(port, process, given.texts, given.seconds)
    if "memory" in parts:
        measure_memory(given.checker, given.requests)


if __name__ == "__main__":
    main()
