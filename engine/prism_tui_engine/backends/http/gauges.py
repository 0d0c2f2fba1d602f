"""A server's load, from the Prometheus text at /metrics."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from prometheus_client.parser import text_string_to_metric_families

_GAUGES = {
    "vllm:num_requests_running": "running",
    "vllm:num_requests_waiting": "waiting",
    "vllm:kv_cache_usage_perc": "kv_cache",
    "sglang:num_running_reqs": "running",
    "sglang:num_queue_reqs": "waiting",
    "sglang:token_usage": "kv_cache",
    "llamacpp:requests_processing": "running",
    "llamacpp:requests_deferred": "waiting",
}
_SHARES = ("kv_cache", "gpu")


def read_metrics(text: str) -> dict[str, float]:
    """A server with data parallelism has a sample for each of its engines."""
    readings = []
    for line in text.splitlines():
        if line.startswith(tuple(_GAUGES)):  # most of the text is histograms, which are slow to parse
            with suppress(ValueError, OverflowError, KeyError):
                [family] = text_string_to_metric_families(line)
                readings += [{_GAUGES[each.name]: float(each.value)} for each in family.samples]
    return combine(readings)


def combine(readings: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Counts add up, and shares are averaged."""
    values = defaultdict(list)
    for reading in readings:
        for name, value in reading.items():
            if math.isfinite(value):
                values[name].append(value)
    return {name: sum(each) / (len(each) if name in _SHARES else 1) for name, each in values.items()}
