import asyncio
import os

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from hypothesis import given, settings
from hypothesis import strategies as st

from prism_tui_engine.backends.connect import family_of
from prism_tui_engine.backends.vllm.checkpoint import Checkpoint
from prism_tui_engine.backends.vllm.launch import plan
from prism_tui_engine.backends.vllm.machine import GIB, Gpu, visible_gpus
from prism_tui_engine.backends.vllm.placement import place
from prism_tui_engine.backends.vllm.process import free_port
from prism_tui_engine.core.calls import RoleSpec
from prism_tui_engine.settings import Settings
from prism_tui_engine.settings.serving import ServerSettings
from prism_tui_storage.errors import BadInput
from tests.support.fake_vllm import install, starts, write_model

IDLE, BUSY = (81559, 81000), (81559, 9000)


def launches(roles=("generator",), **options):
    needs = [RoleSpec(role, Settings(**options)) for role in roles]
    return list(plan(needs).values())


def flag(launch, name):
    values = [value for word, value in zip(launch.flags, launch.flags[1:], strict=False) if word == name]
    return values[-1] if values else None


def layout(launch):
    return (
        " ".join(map(",".join, launch.servers)),
        int(flag(launch, "--tensor-parallel-size")),
        int(flag(launch, "--data-parallel-size") or 1),
    )


@pytest.mark.parametrize(
    ("gib", "gpus", "expected"),
    [
        (13, [IDLE], ("0", 1, 1)),
        (13, [IDLE] * 7 + [BUSY], ("0 1 2 3 4 5 6", 1, 1)),
        (61, [IDLE], ("0", 1, 1)),
        (61, [IDLE, BUSY] + [IDLE] * 4, ("0,2 3,4", 2, 1)),
        (130, [IDLE] * 3, ("0,1", 2, 1)),
        (13, [BUSY, IDLE], ("1", 1, 1)),
        (13, [("[N/A]", "[N/A]")], ("0", 1, 1)),
    ],
)
def test_a_model_is_split_only_as_far_as_it_needs_and_copied_to_the_rest(home, gib, gpus, expected):
    install(home, gpus)
    assert layout(*launches(model=write_model(home / "m", gib))) == expected


def test_a_verifier_model_gets_its_own_gpus_or_its_part_of_the_only_one(home):
    models = {"model": write_model(home / "m", 8), "verifier_model": write_model(home / "v", 28)}
    roles = ("generator", "iterator", "verifier")
    generator, iterator, verifier = launches(roles, **models)
    parts = [float(flag(launch, "--gpu-memory-utilization")) for launch in (generator, verifier)]
    assert generator == iterator and 8 / 80 < parts[0] < parts[1] and sum(parts) <= 0.9
    install(home, [IDLE] * 3)
    assert [launch.gpus for launch in launches(roles, **models)] == [("0", "1"), ("0", "1"), ("2",)]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 300), st.sampled_from([1, 9, 14, 28, 64])), min_size=1, max_size=4),
    st.lists(st.integers(20, 80), min_size=1, max_size=8),
)
def test_no_gpu_is_promised_more_memory_than_it_has_free(models, free):
    gpus = [Gpu(str(index), "", 80 * GIB, gib * GIB) for index, gib in enumerate(free)]
    shares = place([Checkpoint("m", gib * GIB, heads) for gib, heads in models], gpus, None)
    for (_, heads), share in zip(models, shares, strict=True):
        assert share.gpus and heads % share.tensor_parallel == len(share.gpus) % share.tensor_parallel == 0
    for gpu in gpus:
        assert sum(share.memory for share in shares if gpu in share.gpus) < gpu.free / gpu.total


@pytest.mark.parametrize(
    ("visible", "ids"),
    [("2,0", ["2", "0"]), ("", []), ("-1", []), ("1,7,0", ["1"]), ("GPU-2a", ["2"]), ("MIG-x", ["MIG-x"])],
)
def test_only_visible_gpus_are_used(home, monkeypatch, visible, ids):
    install(home, [IDLE] * 3)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.id for gpu in visible_gpus()] == ids


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("-pp 2", ("0,1 2,3", 1, 1)),
        ("-tp 2 -pcp 2", ("0,1,2,3", 2, 1)),
        ("-tp 4 -pp 2", ("0,1,2,3", 4, 1)),
        ("--distributed-executor-backend mp", ("0 1 2 3 4", 1, 1)),
        ("-dp 1", ("0,1,2,3,4", 1, 1)),
        ("--data_parallel_size=2", ("0,1,2,3,4", 1, 2)),
        ("--enable-expert-parallel", ("0,1,2,3,4", 1, 5)),
        ("--distributed-executor-backend=ray", ("0,1,2,3,4", 1, 5)),
    ],
)
def test_flags_that_span_the_gpus_get_one_server(home, extra, expected):
    install(home, [IDLE] * 5)
    assert layout(*launches(model=write_model(home / "m"), vllm_args=extra)) == expected


def test_gpus_that_are_not_listed_are_left_to_the_users_flags(home):
    install(home, gpus=())
    (launch,) = launches(model=write_model(home / "m"), vllm_args="--tensor-parallel-size 2 -dp 4")
    assert layout(launch) == ("", 2, 4) and launch.capacity == 4 * 256
    assert "CUDA_VISIBLE_DEVICES" not in launch.environment(0, "key")


def test_a_start_may_take_hours_and_copies_compile_apart(home, monkeypatch):
    install(home, [IDLE] * 3)
    monkeypatch.setenv("VLLM_CACHE_ROOT", "/scratch")
    (launch,) = launches(model=write_model(home / "m"))
    environments = [launch.environment(server, "key") for server in range(3)]
    assert [each["VLLM_CACHE_ROOT"] for each in environments] == [
        "/scratch",
        "/scratch/copy-1",
        "/scratch/copy-2",
    ]
    assert int(environments[0]["VLLM_ENGINE_READY_TIMEOUT_S"]) > 6 * 3600


def test_no_port_is_given_to_two_servers():
    assert len({free_port() for _ in range(600)}) == 600


def test_qwen_is_held_to_32k_unless_told_otherwise(home):
    model = write_model(home / "Qwen3", max_position_embeddings=262144)
    assert flag(*launches(model=model), "--max-model-len") == "32768"
    assert flag(*launches(model=model, context_length=50000), "--max-model-len") == "50000"


def test_the_users_flags_come_last_and_shape_the_rest(home):
    install(home, [IDLE] * 8)
    extra = "--tensor_parallel_size=4 --max-num-seqs 32 --hf-overrides '{\"a\": 1}'"
    (launch,) = launches(model=write_model(home / "m"), vllm_args=extra)
    assert layout(launch) == ("0,1,2,3 4,5,6,7", 4, 1) and launch.capacity == 32
    assert launch.flags[-2:] == ("--hf-overrides", '{"a": 1}')


def test_what_cannot_work_is_refused_before_the_launch(home, monkeypatch):
    model = write_model(home / "large", 140)
    for options, words in [
        ({"model": model}, "140 GiB of weights"),
        ({"model": "--trust-remote-code"}, "not a model's name"),
        ({"model": str(home / "missing")}, "there is no model"),
        ({"model": model, "vllm": str(home / "large")}, "holds bin/vllm"),
        ({"model": model, "vllm_args": "-tp two"}, "not a positive whole number"),
    ]:
        with pytest.raises(BadInput, match=words):
            launches(**options)


@pytest.mark.parametrize("extra", ["--host 0.0.0.0", "--api_key=secret", "--hf-token secret", "'open"])
def test_flags_that_hold_secrets_or_move_the_server_are_refused(extra):
    with pytest.raises(BadInput, match="--vllm-args") as caught:
        ServerSettings(vllm_args=extra).check()
    assert "secret" not in str(caught.value)


def test_vllm_is_chosen_where_there_is_no_server_and_a_gpu(home):
    def family(**options):
        return family_of(RoleSpec("generator", Settings(model="m", **options)))

    assert family() == "vllm"
    assert family(base_url=("http://localhost:8000/v1",)) == "server"
    assert family(backend="local") == family(device="cpu") == "local"
    install(home, gpus=())
    assert (family(), family(backend="vllm")) == ("local", "vllm")


@pytest.mark.parametrize(
    ("code", "words"), [("GatedRepo", "accept its terms"), ("RepoNotFound", "there is no model 'a/b'")]
)
async def test_the_hubs_refusal_is_advice_and_nothing_is_launched(home, cli, problems, code, words):
    async def refuse(request):
        return web.Response(status=401, headers={"X-Error-Code": code})

    async with RawTestServer(refuse) as hub:
        own = {
            "HF_ENDPOINT": str(hub.make_url("")),
            "HF_HOME": str(home),
            "HF_HUB_OFFLINE": "0",
            "HF_TOKEN": "",
        }
        done = await asyncio.to_thread(
            cli, "run", "--dataset", problems, "--model", "a/b", env=os.environ | own
        )
    assert done.returncode == 2 and words in done.stderr and starts(home) == []
