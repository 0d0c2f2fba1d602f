"""Reading vLLM's log: how far it has got, and what to do about a failure."""

import re
from itertools import pairwise

GATED = (
    "{model} is gated: accept its terms at https://huggingface.co/{model}, "
    "then log in with `hf auth login` or set HF_TOKEN"
)
_MORE_ROOM = "use more GPUs, or a smaller or quantized model"
_ADVICE = {
    r"GatedRepoError|gated repo": GATED,
    r"Free memory on device .* is less than": (
        "another process holds the GPU's memory (see nvidia-smi); end it, choose other GPUs with "
        "CUDA_VISIBLE_DEVICES, or take less with --vllm-args '--gpu-memory-utilization 0.5'"
    ),
    r"estimated maximum model length is (\d+)": (
        "the GPU's memory has room for a context of only {0} tokens; pass --context-length {0}, or "
        + _MORE_ROOM
    ),
    r"No available memory for the cache|larger than the available KV cache|Cannot auto-fit": (
        "the weights leave no GPU memory for the KV cache; " + _MORE_ROOM
    ),
    r"(?i)out of memory|OutOfMemoryError": (
        "the GPU ran out of memory; try --vllm-args '--gpu-memory-utilization 0.8 --max-num-seqs 64', or "
        + _MORE_ROOM
    ),
    r"greater than the derived max_model_len \(\w+=(\d+)": "{model} takes a --context-length of at most {0}",
    r"`trust_remote_code=True`": (
        "{model} comes with code of its own; if you trust it, pass --vllm-args=--trust-remote-code"
    ),
    r"error: (unrecognized arguments: .*|argument .*)": "vLLM refuses its flags ({0}); check --vllm-args",
    r"No space left on device": "a disk is full; HF_HOME says where models are downloaded to",
    r"driver on your system is too old|CUDA driver version is insufficient": (
        "the NVIDIA driver is older than this build of vLLM needs; install the build for your CUDA version"
    ),
    r"Failed to infer device type|No CUDA GPUs are available": "vLLM finds no GPU that it can use",
}
_ROUTINE = re.compile(r"\b(DEBUG|INFO|WARNING) \d\d-\d\d ")
_PREFIX = re.compile(r"^(\([^()]*pid=\d+\))?\s*([A-Z]+ \d\d-\d\d \S+ \[\S+\])?\s*")
_ERROR = re.compile(r"\b\w*(?:Error|Exception): .*|^[\w.]*(?:Error|Exception)$")
FETCHING = "fetching the weights"
_STAGES = {
    r"Loading model from scratch|Starting to load model": FETCHING,
    r"Loading safetensors checkpoint shards: +(\d+)%": "loading the weights, {0}%",
    r"Model loading took": "compiling",
    r"Capturing CUDA graphs": "capturing CUDA graphs",
}


def advise(log: str, model: str) -> str:
    """A healthy start speaks of memory and of errors too, so routine lines are not read."""
    lines = [_PREFIX.sub("", line).rstrip() for line in log.splitlines() if not _ROUTINE.search(line)]
    lines = [line for line in lines if line.strip("^~ ")]
    for pattern, advice in _ADVICE.items():
        if found := re.search(pattern, "\n".join(lines)):
            return advice.format(*found.groups(), model=model)
    cause = _first_error(lines) or "".join(lines[-1:] or log.strip().splitlines()[-1:])
    return "".join(filter(str.isprintable, cause[:300])) or "it wrote nothing"


def _first_error(lines: list[str]) -> str | None:
    """A worker's error is the cause, and comes before the server's own report that a worker failed."""
    for before, line in pairwise(["", *lines]):
        if found := _ERROR.search(line):
            return found[0] if ":" in found[0] or not before else f"{found[0]} at `{before}`"
    return None


def stage_of(log: str) -> str | None:
    """The latest step of a start that this part of the log shows."""
    seen = [
        (found.start(), stage.format(*found.groups()))
        for pattern, stage in _STAGES.items()
        for found in re.finditer(pattern, log)
    ]
    return max(seen)[1] if seen else None
