"""`fairsay serve`, with a real uvicorn on loopback, and a client of it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

from fairsay.deployments.server import HOST
from fairsay.plan.options import RunOptions
from fairsay.service import server
from fairsay.service.settings import Settings
from tests.support import until

SECRET = "Marmalade"  # In a text that must show nowhere but in its response.
PATIENCE = 120


class Served:
    """A running server, and a client of it."""

    def __init__(self, url, client, pool):
        self.url, self.client, self._pool = url, client, pool

    def post(self, text, route="check", **fields):
        return self.client.post(f"/v1/{route}", content=json.dumps({"input": text} | fields))

    def results(self, text, route="check", **fields):
        return self.post(text, route, **fields).raise_for_status().json()["results"]

    def later(self, text, **fields):
        return self._pool.submit(self.post, text, **fields)

    def open_request(self, text, length=None):
        """A client that may go away."""
        body, connection = json.dumps({"input": text}), socket.create_connection((HOST, self.client.base_url.port))
        connection.sendall(f"POST /v1/check HTTP/1.1\r\nContent-Length: {length or len(body)}\r\n\r\n{body}".encode())
        return connection

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == f"fairsay_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def wait_for_queue(self, length):
        until(lambda: self.metric("queue_length") == length)

    def openai(self, key="none"):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0)


@contextmanager
def serving(**options):
    settings = Settings(**{"port": 0} | {name: options.pop(name) for name in Settings.model_fields if name in options})
    with (
        server.started(RunOptions.of(**options), settings) as url,
        httpx.Client(base_url=url, timeout=PATIENCE) as client,
        ThreadPoolExecutor(16) as pool,
    ):
        yield Served(url, client, pool)


def rounded(value):
    """Scores depend a little on what shares their batch."""
    if isinstance(value, dict):
        return {key: rounded(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(rounded, value))
    return pytest.approx(value, abs=0.02) if isinstance(value, float) else value
