"""Real servers for the opt-in tests. Each is installed under build/ when first needed.

python -m tests.support.real_servers      # installs both ahead of time
"""

import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
import venv
from contextlib import contextmanager, suppress
from importlib.metadata import distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory

from prism_tui_engine.backends.vllm.process import free_port

BUILD = Path(__file__).parents[2] / "build"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VLLM_ENVIRONMENT = {"VLLM_TARGET_DEVICE": "cpu", "CUDA_VISIBLE_DEVICES": "", "VLLM_NO_USAGE_STATS": "1"}
_NEEDS_A_GPU = re.compile(
    r"torch|PyNv|flashinfer|tilelang|nvidia|nvtx|fastsafetensors|instanttensor|quack|tokenspeed|humming"
)


def install_llama():
    """conda-forge's CPU build of llama-server, and SmolLM2 as a GGUF file. Needs micromamba."""
    return _install("llama/bin/llama-server", "llama.cpp=9222=cpu*")


def _install(program, package):
    program, weights = BUILD / program, BUILD / "smollm2-135m.gguf"
    if not program.exists():
        subprocess.run(
            ["micromamba", "create", "-yq", "-p", program.parents[1], "-c", "conda-forge", package],
            check=True,
        )
    if not weights.exists():
        from tests.support.write_gguf import write_gguf

        write_gguf(SMALL_MODEL, weights.with_suffix(".part"))
        weights.with_suffix(".part").rename(weights)
    return program, weights


def install_vllm():
    """vLLM without its GPU libraries: enough for its argument parser and its render server."""
    home = BUILD / "vllm"
    if not (home / "ready").exists():
        venv.create(home, with_pip=True, symlinks=True)
        install = [home / "bin/pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*install, "--no-deps", "vllm==0.36.*"], check=True)
        (vllm,) = distributions(name="vllm", path=[str(path) for path in home.glob("lib/*/site-packages")])
        needed = [each for each in vllm.requires if "extra ==" not in each and not _NEEDS_A_GPU.match(each)]
        torch = f"torch=={version('torch').partition('+')[0]}"
        subprocess.run([*install, "--no-warn-conflicts", torch, "triton", *needed], check=True)
        (home / "ready").touch()
    return home


@contextmanager
def llama_server(*flags):
    program, weights = install_llama()
    command = [program, "--model", weights, "--alias", "smollm2", "--metrics", "--threads", "1", *flags]
    with serving("llama", command, {}) as url:
        yield url


@contextmanager
def vllm_render_server(model, *flags):
    command = [install_vllm() / "bin/vllm", "launch", "render", model, *flags]
    with serving("vllm", command, VLLM_ENVIRONMENT) as url:
        yield url


@contextmanager
def ollama_server():
    program, weights = _install("ollama/bin/ollama", "ollama=0.24=cpu*")
    port = free_port()
    with TemporaryDirectory() as home:
        own = {
            "HOME": home,
            "OLLAMA_HOST": f"127.0.0.1:{port}",
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_CONTEXT_LENGTH": "256",
        }
        Path(home, "Modelfile").write_text(f"FROM {weights}\nPARAMETER num_thread 1\n")
        with serving("ollama", [program, "serve"], own, port) as url:
            subprocess.run([program, "create", "smollm2"], cwd=home, env=os.environ | own, check=True)
            yield url


@contextmanager
def serving(name, command, environment, port=None):
    """A server that is given a `port` here knows it already."""
    page = "" if port else "health"
    if port is None:
        command = [*command, "--host", "127.0.0.1", "--port", str(port := free_port())]
    log = BUILD / f"{name}-server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            env=os.environ | environment,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        while not _is_healthy(port, page):
            assert process.poll() is None, log.read_text()[-3000:]
            time.sleep(0.3)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _is_healthy(port, page):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/{page}", timeout=5):
            return True
    except OSError:
        return False


if __name__ == "__main__":
    print(*install_llama(), install_vllm(), sep="\n", file=sys.stderr)
