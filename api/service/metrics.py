"""Prometheus metrics: this node's latency, and the state of the scraping key's tenant."""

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
        self._registry = CollectorRegistry()
        self._latency = Histogram(
            "turnlog_request_latency_seconds",
            "Time to answer a request",
            ["route", "status"],
            buckets=_BUCKETS,
            registry=self._registry,
        )

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._latency.labels(route, status).observe(seconds)

    def text(self, tenant: str, status: Status) -> bytes:
        own = CollectorRegistry()
        for field, (name, meaning) in _GAUGES.items():
            gauge = Gauge(f"turnlog_{name}", meaning, ["tenant"], registry=own)
            gauge.labels(tenant).set(getattr(status, field))
        stopped = Gauge("turnlog_stopped", "1 while work is stopped", ["tenant"], registry=own)
        stopped.labels(tenant).set(status.stopped is not None)
        tokens = Counter("turnlog_tokens", "Model tokens", ["tenant", "direction"], registry=own)
        tokens.labels(tenant, "input").inc(status.input_tokens)
        tokens.labels(tenant, "output").inc(status.output_tokens)
        return generate_latest(own) + generate_latest(self._registry)
