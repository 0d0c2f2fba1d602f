"""Finding the final answer of a reply. Only an answer that the model marked as one counts."""

import re

from prism_tui_engine.answers.notation import MAX_ANSWER, WITHDRAWN, closing_brace, tidy
from prism_tui_engine.core.replies import split_reasoning

_BOXES = ("\\boxed", "\\fbox")
_BARE_BOX = re.compile(r"[ ]+([^\s$]+)")
_SPECIAL_TOKEN = re.compile(r"<\|\w{1,40}\|>|</s>")
_OTHER_SPACE = re.compile(r"[\xa0\u2009\u202f]")
_LAST_LINE = re.compile(r"(?:(?:.* )?####(?= *[-$]*\.?\d)(?! *\d+[.):] )|A:)(.+)")
# "This answer is consistent with the bound" leaves the answer as it was. Any other remark withdraws it.
_APPROVAL = r"""(?:\ (?:also|indeed|therefore|thus|(?!hardly|barely|scarcely|only|partly|partially)\w+ly))?
    \ (?: correct|right|consistent|helpful|useful|clear
    |reasonable|plausible|sensible|valid|accurate|exact|unique
    |verified|confirmed|supported|justified|based|derived|obtained|satisfactory|what\ you
    |in\ (?:line|agreement|(?:its\ )?(?:simplest|lowest)) )\b"""
_STATEMENT = re.compile(
    rf"""answer (?<!\bits\ answer) (?<!whose\ answer)
               (?: [*_"\ ]{{0,4}} [:=]
                 | (?:,[^\n,.]{{1,60}},)? [*\ ]{{1,4}} is\b (?!{_APPROVAL}) [*\ ]{{0,4}} :?
                 | (?: (?<=final\ answer) | (?<=[#]\ answer) | (?<=\*\*answer) ) [*\ ]{{0,4}} \r?\n
                 | (?<=^answer) \ (?=\$|\\[(\[]) )
      | correct (?<!incorrect) \ (?:option|choice) [*\ ]{{0,4}} (?:is\b:?|:)
        (?=[*$(\s]{{1,6}}(?-i:[A-J])\b)""",
    re.I | re.M | re.X,
)
_QUOTED = re.compile(r'"([^"\n]+)"')
_BARE_VALUE = re.compile(r"\(?[A-J]\)?|(?=.*\d)(?:\\[a-z]+|[^\w\s=\\]|[\d ])++")
_MATHS = re.compile(r"\$\$(.+?)\$\$|\\\[(.+?)\\\]|\\\((.+?)\\\)|\$(.+?)(?<!\\)\$", re.S)
_SENTENCE_END = re.compile(
    r"(?<![ap]\.m)\.(?:\s|$)|\n|[,;]? (?:because|since|which|as|so|but)\b|, I\b|(?<=\d) \((?=[a-z]{3})"
)
_CHOICE = re.compile(
    r"(?:(?:[Oo]ption|[Cc]hoice) )?"
    r"(\([A-Ja-j]\)(?![^\s:,])|[A-J](?=[):,](?: |$)|$| ?[–—]| (?:\(|- )(?:[-$\d]|\\\(|[^\W\d_]{2})))"
)
_PROSE = re.compile(
    r"(?<![\\A-Za-z{])[^\W\d_]{2,} +[^\W\d_]{2,}|^[^\W\d_]{3,} |^(?:un(?:known|clear)|wrong|incorrect)$"
)
_NUMBER_AND_WORDS = re.compile(r"[-−]?\\?[$€£]?[\d.,/]*\d ?%?(?: [^\W\d_]+){1,6}")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_NEAR_THE_END = 200  # characters
_FENCE = re.compile(r"```[ \t]*+(\w*+)[ \t]*+\r?$", re.M)
_PYTHON = ("", "py", "python", "python3")
_DEFINITION = re.compile(r"^(?:def|class) ", re.M)


def extract_answer(text: str) -> str | None:
    """The last box of the visible reply or, if it has no box, the last answer that it states."""
    visible = split_reasoning(text)[1]
    start, box = max((visible.rfind(box), box) for box in _BOXES)
    answer = _boxed(visible, start + len(box)) if start >= 0 else _stated(_SPECIAL_TOKEN.sub("", visible))
    return answer if answer and len(answer) <= MAX_ANSWER and tidy(answer) else None


def extract_code(text: str) -> str | None:
    """The last fenced Python block that defines something, or else the last one, or an unfenced program."""
    parts = _FENCE.split(_SPECIAL_TOKEN.sub("", split_reasoning(text)[1]))
    if len(parts) == 1:
        return parts[0].strip("\r\n") if _DEFINITION.search(parts[0]) else None
    closed = zip(parts[1::4], parts[2::4], parts[3::4], strict=False)
    blocks = [body.strip("\r\n") for language, body, _ in closed if language.lower() in _PYTHON]
    return max(reversed(blocks), key=lambda block: bool(_DEFINITION.search(block)), default="") or None


def mentions(text: str, gold: str) -> bool:
    """Whether the visible reply holds the gold answer. A lone digit or letter must be near its end."""
    wanted = _THOUSANDS.sub("", tidy(gold)).replace(" ", "").removesuffix(".0")
    visible = split_reasoning(text)[1].rstrip()
    if len(wanted) == 1:
        visible = visible[-_NEAR_THE_END:]
    sign = max(re.findall(r"\d+", wanted), key=len, default="")[-3:]  # which no notation rewrites
    visible = "\n".join(line for line in visible.splitlines() if sign in line)
    if not wanted or not visible:
        return False
    spaced = " ?".join(map(re.escape, wanted))
    whole = rf"(?<![\w.^/-])(?<![\^_}}]\{{)(?<!frac\{{){spaced}(?![\w^/]|\.0*[1-9])"
    return re.search(whole, _THOUSANDS.sub("", tidy(visible))) is not None


def _boxed(text: str, start: int) -> str | None:
    rest = text[start : start + MAX_ANSWER + 20]
    if (braced := rest.lstrip()).startswith("{"):
        end = closing_brace(braced, 0)
        return None if end is None else braced[1:end].strip()
    bare = _BARE_BOX.match(rest)
    return bare[1].rstrip(".,") if bare else None


def _stated(text: str) -> str | None:
    text = _OTHER_SPACE.sub(" ", text)
    _, opened, tagged = text.rpartition("<answer>")
    if opened:
        inside, closed, _ = tagged.partition("</answer>")
        return (_statement(inside) or _value(inside)) if closed else None
    if marked := _LAST_LINE.fullmatch(text.rstrip()[-MAX_ANSWER:].rpartition("\n")[2].strip()):
        return _value(marked[1])
    return _statement(text)


def _statement(text: str) -> str | None:
    ends = [found.end() for found in _STATEMENT.finditer(text)]
    if ends:
        return _value(text[ends[-1] :])
    whole = text.strip()  # a reply that is nothing but a value needs no mark
    if len(whole) <= MAX_ANSWER and (_BARE_VALUE.fullmatch(whole) or _is_one_formula(whole)):
        return _value(whole)
    return None


def _is_one_formula(text: str) -> bool:
    maths = _MATHS.match(text)
    return maths is not None and maths.end() == len(text)


def _value(text: str) -> str | None:
    """What a text opens with, if that is a value and not prose."""
    text = text[: 2 * MAX_ANSWER].replace("**", "").strip()
    if (quoted := _QUOTED.match(text)) and not re.match(r",? (?:or|and) ", text[quoted.end() :]):
        text = quoted[1]
    maths = _MATHS.match(text)
    if maths and "\n\n" not in maths[0] and not re.match(r"\d", text[maths.end() :]):
        text = maths[0].replace("\n", " ") + text[maths.end() :]
    sentence = _SENTENCE_END.split(text, maxsplit=1)[0].strip()
    if choice := _CHOICE.match(sentence):
        return None if WITHDRAWN.match(sentence, choice.end()) else choice[1]
    value = sentence.rpartition(" is ")[2].strip(" :,;`*_")
    if (maths := _MATHS.match(value)) and re.fullmatch(r"[A-Za-z ]*", value[maths.end() :]):
        return maths[maths.lastindex or 0].strip()
    if _NUMBER_AND_WORDS.fullmatch(value) or not _PROSE.search(value):
        return value
    return None
