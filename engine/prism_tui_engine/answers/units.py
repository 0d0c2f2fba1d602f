"""The words that follow a number: a unit, a scale, or something that makes it another answer."""

import re
from fractions import Fraction

PERCENT = Fraction(1, 100)

_TRAILING = re.compile(
    r"(?: ?\\(?:text|mathrm) ?\{(?! ?[ei] ?\})[^{}\d]+\}(?:\^\{?-?\d\}?)?/?){1,3}$"
    r"|(?<=[\d}%])(?: a(?= (?:day|week|month|year)))?(?: [^\W\d_]{2,}(?:/[a-z]+|\^\d)?)(?: [^\W\d_]+){0,5}$"
    r"|(?<=\d)(?: ?(?:[ckm]m|[km]g|m[lL]|ft|mph)(?:\^\d|/h)?| (?:m(?:\^\d|/s)?|[gshL]))$"
    r"|(?<=[\d}%]) (?:\\text ?\{ ?)?\( ?(?:[mgshL]|(?!sin|cos|tan\b|log\b|ln\b)[^\W\d_](?:[-.']?[^\W\d_])++"
    r"(?:[-. '/]{1,2}[^\W\d_]+){0,6}\.?(?:\^?[23])?) ?\)\}?$"
)
_NOT_A_UNIT = re.compile(
    r"""\b(?: or|and|not|no|never|but|if|unless|except|is|was|isn|be|cannot
            | wrong|incorrect|false|impossible|fails
            | than|least|most|plus|minus|over|divided|multiplied|root|times\ (?:the|an?|\w)
            | the\ power|power(?=\W*$|\ of|\ \w\b)
            | pi|sqrt|factorial|half|halves|[ap]\.?m|[a-dxyz]{2}
            | (?:third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf|\w+teen|\w+tie|hundred|thousand)th)
              (?:s|(?=\W*$|\ of)) )\b
        | ^\W*(?:text\W*)?(?:squared|cubed)\b""",
    re.I | re.X,
)
_SCALES = {
    "percent": PERCENT, "percentage": PERCENT, "pct": PERCENT, "dozen": Fraction(12),
    "hundred": Fraction(100), "thousand": Fraction(10**3), "million": Fraction(10**6),
    "billion": Fraction(10**9), "trillion": Fraction(10**12),
}  # fmt: skip
_SPELLINGS = [
    "nm nanometer nanometre", "mm millimeter millimetre", "cm centimeter centimetre", "m meter metre",
    "km kilometer kilometre", "inch inches", "ft foot feet", "yd yard", "mi mile", "mg milligram", "g gram",
    "kg kilogram", "oz ounce", "lb pound", "mL ml milliliter millilitre", "L liter litre", "gal gallon",
    "ms millisecond", "s sec second", "min minute", "h hr hour", "day", "week", "month", "yr year", "cent",
    "dollar", "deg degree", "rad radian", "meV", "eV", "keV", "MeV", "GeV", "TeV", "J joule", "kJ", "cal",
    "kcal", "Hz", "kHz", "MHz", "GHz",
]  # fmt: skip
_UNITS = {
    spelling + plural: spellings.split()[0]
    for plural in ("s", "")
    for spellings in _SPELLINGS
    for spelling in spellings.split()
}


def without_unit(text: str) -> tuple[str, Fraction | None, str | None]:
    """The quantity, its scale, and its unit if that is a well-known one."""
    found = _TRAILING.search(text)
    if not found or not found.start() or _NOT_A_UNIT.search(found[0]):
        return text, None, None
    words = re.findall(r"(?<![\\\w])[^\W\d_]+", found[0])
    scale = next((_SCALES[word] for word in map(str.lower, words) if word in _SCALES), None)
    return text[: found.start()].rstrip(), scale, _UNITS.get(words[0]) if words else None
