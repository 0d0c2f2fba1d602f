"""The ways in which models' files show that they think, and the parser that each should get."""

from typing import NamedTuple

TAGS = ("<think>", "</think>")
PLAIN = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% generation %}{{ m.content }}{% endgeneration %}"
    "<|im_end|>{% endfor %}<|im_start|>assistant\n"
)
STRIPS = PLAIN.replace("m.content", "m.content.split('</think>')[-1]")
OPENS = PLAIN + "<think>\n"
HYBRID = PLAIN + "{% if enable_thinking is false %}<think></think>{% endif %}"
ON_REQUEST = PLAIN + "{{ '<think>' if thinking else '</think>' }}"
UNDECIDED = HYBRID + "{% if enable_thinking %}<think>{% endif %}"


class Model(NamedTuple):
    name: str
    parser: str | None
    template: str | None
    kind: str = "LlamaForCausalLM"
    tokens: tuple[str, ...] = TAGS


def marked(name, parser, *tokens):
    return Model(name, parser, PLAIN + f"{{# {tokens[0]} #}}", tokens=tokens)


MODELS = [
    Model("hybrid", "qwen3", HYBRID),
    Model("distilled", "qwen3", OPENS),
    Model("Kimi-K2-Thinking", "qwen3", STRIPS),
    Model("DeepSeek-R1-0528", "qwen3", STRIPS),
    Model("on-request", "deepseek_v3", ON_REQUEST),
    Model("undecided", "deepseek_v3", UNDECIDED),
    Model("Qwen3-4B-Instruct-2507", None, STRIPS),
    Model("tuned-non-thinking", None, STRIPS),
    Model("tuned-for-reasoning", None, PLAIN),
    Model("Qwen3-4B-Base", None, HYBRID),
    Model("no-template", None, None),
    Model("spelled-tags", None, OPENS, tokens=()),
    Model("olmo", "olmo3", OPENS, "Olmo3ForCausalLM", ()),
    Model("olmo-instruct", None, PLAIN, "Olmo3ForCausalLM", ()),
    Model("hunyuan", "hunyuan_a13b", HYBRID, "HunYuanMoEV1ForCausalLM", ()),
    Model("ernie", "ernie45", OPENS, "Ernie4_5_MoeForCausalLM"),
    Model("Magistral-Small", "mistral", None, tokens=("[THINK]", "[/THINK]", "[TOOL_CALLS]")),
    Model("Mistral-Small", None, None, tokens=("[THINK]", "[/THINK]", "[TOOL_CALLS]")),
    Model("tuned", "openai_gptoss", None, "GptOssForCausalLM"),
    Model("v4", "deepseek_v4", None, "DeepseekV4ForCausalLM"),
    Model("v4.1", "deepseek_v41", None, "DeepseekV41ForCausalLM"),
    marked("seed", "seed_oss", "<seed:think>", "</seed:think>"),
    marked("minimax", "minimax_m3", "<mm:think>", "</mm:think>"),
    marked("gemma", "gemma4", "<|channel>", "<channel|>"),
]
