"""Prometheus metrics. Labels come from fixed sets, never from a request's text."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    """In a registry of their own, so that a process can hold several services."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.requests = self._counter("requests", "Requests answered.", "operation", "code")
        self.queries = self._counter("queries", "Queries ended.", "state", "status")
        self.faults = self._counter("faults", "Failures of a solver or a worker.")
        self.query_seconds = Histogram(
            "anytime_mpe_query_seconds",
            "From the start of a query to the end of its search.",
            buckets=_SECONDS,
            registry=self.registry,
        )
        self.running = self._gauge("running_queries", "Queries in progress.")
        self.streams = self._gauge("open_streams", "Event streams in progress.")
        self.kept = self._gauge("kept_results", "Finished queries that can be fetched.")
        self.kept_bytes = self._gauge("kept_result_bytes", "Size of the kept results.")
        self.filters = self._gauge("filters", "Filters that clients hold.")
        self.monitors = self._gauge("monitors", "Monitors that clients hold.")
        self.models = self._gauge("models", "Models, from start-up and uploaded.")
        self.model_bytes = self._gauge("uploaded_model_bytes", "Memory of the uploaded models.")

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"anytime_mpe_{name}", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"anytime_mpe_{name}", meaning, registry=self.registry)
