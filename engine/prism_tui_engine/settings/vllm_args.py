"""What the flags in --vllm-args mean for an experiment. vLLM takes any unambiguous start of a flag's name."""

import re
import shlex

from prism_tui_engine.settings.secrets import names_secret, secrets_in

_ENGINES_OWN = ("--host", "--port", "--uds", "--api-key", "--model", "--served-model-name")
_SHAPE_REPLIES = (
    "--quantization", "-q", "--dtype", "--kv-cache-dtype", "--revision", "--code-revision", "--load-format",
    "--tokenizer", "--tokenizer-revision", "--chat-template", "--default-chat-template-kwargs",
    "--hf-overrides", "--hf-config-path", "--rope-scaling", "--rope-theta", "--lora-modules",
    "--generation-config", "--override-generation-config", "--logits-processors", "--config",
)  # fmt: skip
_TOKENS = re.compile(r"(\d+(?:\.\d+)?)([kK]?)")


def _flags(vllm_args: str) -> list[tuple[str, list[str]]]:
    """Each flag with its values. Raises ValueError if the quotes do not match."""
    flags: list[tuple[str, list[str]]] = [("", [])]
    for word in shlex.split(vllm_args):
        if re.match(r"--?[A-Za-z]", word):
            name, equals, value = word.partition("=")
            flags.append((name.replace("_", "-"), [value] if equals else []))
        else:
            flags[-1][1].append(word)
    return flags


def _meant(flag: str, names: tuple[str, ...]) -> str | None:
    flag = flag.partition(".")[0]
    starting = (name for name in names if flag.startswith("--") and name.startswith(flag))
    return flag if flag in names else next(starting, None)


def refusal(vllm_args: str) -> str:
    """Why they cannot be used, or blank. It never repeats a value."""
    try:
        flags = _flags(vllm_args)
    except ValueError as error:
        return f"--vllm-args cannot be split into flags: {error}"
    for flag, values in flags:
        if own := _meant(flag, _ENGINES_OWN):
            return f"--vllm-args cannot hold {own}, which is the engine's to choose"
        if _meant(flag, ("--hf-token",)):
            return "--vllm-args is stored with the experiment; put the token in HF_TOKEN"
        if (values and names_secret(flag)) or any(any(secrets_in(value)) for value in values):
            return (
                f"--vllm-args is stored with the experiment, and {flag or 'it'} holds a key or a password; "
                "give that to vLLM in its environment"
            )
    return ""


def shaping(vllm_args: str) -> str:
    """Those that make another model of the same weights, in one spelling. The rest only change its speed."""
    chosen = {
        "--quantization" if name == "-q" else name + "".join(flag.partition(".")[1:]): values
        for flag, values in _flags(vllm_args)
        if (name := _meant(flag, _SHAPE_REPLIES)) and values != ["auto"]
    }
    return shlex.join(word for name in sorted(chosen) for word in (name, *chosen[name]))


def stated_context(vllm_args: str) -> int | None:
    stated = ["".join(values) for flag, values in _flags(vllm_args) if _meant(flag, ("--max-model-len",))]
    found = _TOKENS.fullmatch(stated[-1]) if stated else None
    return round(float(found[1]) * {"": 1, "k": 1000, "K": 1024}[found[2]]) if found else None
