"""Prometheus metrics: the state of the scraping key's tenant, and its latency on this node."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from turnlog.schemas.results import Status

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_GAUGES = {
    "lag": ("lag_records", "Log records that this node has yet to read or embed"),
    "turns": ("turns", "Turns held"),
    "pending": ("pending_turns", "Turns not yet extracted"),
    "failed": ("failed_turns", "Turns whose extraction failed"),
    "rejected": ("rejected_inputs", "Inputs that were not stored as turns"),
    "open_erasures": ("open_erasures", "Erasures whose receipt is not complete"),
}


class Metrics:
    def __init__(self) -> None:
        self._latencies: dict[str, Histogram] = {}

    def observe(self, tenant: str, route: str, status: int, seconds: float) -> None:
        """A tenant sees only its own traffic."""
        if tenant not in self._latencies:
            self._latencies[tenant] = Histogram(
                "turnlog_request_latency_seconds",
                "Time to answer a request",
                ["tenant", "route", "status"],
                buckets=_BUCKETS,
                registry=None,
            )
        self._latencies[tenant].labels(tenant, route, status).observe(seconds)

    def text(self, tenant: str, status: Status) -> bytes:
        own = CollectorRegistry()
        if tenant in self._latencies:
            own.register(self._latencies[tenant])
        for field, (name, meaning) in _GAUGES.items():
            gauge = Gauge(f"turnlog_{name}", meaning, ["tenant"], registry=own)
            gauge.labels(tenant).set(getattr(status, field))
        stopped = Gauge("turnlog_stopped", "1 while work is stopped", ["tenant"], registry=own)
        stopped.labels(tenant).set(status.stopped is not None)
        tokens = Counter("turnlog_tokens", "Model tokens", ["tenant", "direction"], registry=own)
        tokens.labels(tenant, "input").inc(status.input_tokens)
        tokens.labels(tenant, "output").inc(status.output_tokens)
        # The counter is made for each scrape, and a new creation time would read as a reset.
        lines = generate_latest(own).splitlines(keepends=True)
        return b"".join(line for line in lines if b"turnlog_tokens_created" not in line)
