"""What `/metrics` reports. No label comes from a client."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from fairsay.checking.check import Result, status
from fairsay.service.answers import reasons_of

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    """One server's metrics, in a registry of their own."""

    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("fairsay_requests", "Requests, by HTTP status.", ["route", "status"], registry=registry)
        self.latency = Histogram(
            "fairsay_request_seconds",
            "Time to answer an accepted request.",
            ["route"],
            registry=registry,
            buckets=SECONDS,
        )
        self.texts = Counter("fairsay_texts", "Texts, by verdict or else by outcome.", ["result"], registry=registry)
        self.flagged = Counter("fairsay_flagged", "Texts, by each reason that applies.", ["reason"], registry=registry)
        self.queue_length = Gauge("fairsay_queue_length", "Requests accepted and not yet answered.", registry=registry)
        self.batch_size = Histogram(
            "fairsay_batch_size", "Calls in a batch of a local model.", registry=registry, buckets=BATCH_SIZES
        )
        self.cost = Gauge("fairsay_cost", "What the calls have cost, at the prices in models.toml.", registry=registry)

    def count(self, results: Sequence[Result]) -> None:
        """Count a request's texts."""
        for result in results:
            self.texts.labels(status(result)).inc()
            if result["verdict"] == "unacceptable":
                for reason, applies in reasons_of(result).items():
                    self.flagged.labels(reason).inc(applies)

    def render(self) -> bytes:
        """Write the metrics in Prometheus's text format."""
        return generate_latest(self._registry)
