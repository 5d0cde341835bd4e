"""Find the weakest patterns that separate the texts which harm a consumer from those which do not."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from prismadv.evidence.probing.boundary import find_boundary

Harms = Callable[[str], bool]
_LONG = 3000
_RUNS = re.compile(r"[0-9]+|[A-Z]+|[a-z]+|.", re.DOTALL)
_ISO = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:([T ])([0-9]{2}:[0-9]{2})(:[0-9]{2})?(\.[0-9]+)?(Z|[+-][0-9:]+)?)?")
_MONTH, _DAY = "(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])"
_REAL_DAY = f"({_MONTH}-(0[1-9]|[12][0-9])|(0[13-9]|1[0-2])-30|(0[13578]|1[02])-31)"
_ZONES = {"": "", "Z": "Z", "+02:00": "[+-][0-9]{2}:[0-9]{2}", "+0200": "[+-][0-9]{4}"}
_OTHER_DATES = {
    "2024/03/15": "[0-9]{4}/[0-9]{1,2}/[0-9]{1,2}( [0-9:]+)?",
    "03/15/2024": "(0?[1-9]|1[0-2])/[0-9]{1,2}/[0-9]{4}( [0-9:]+)?",
    "15/03/2024": "[0-9]{1,2}/(0?[1-9]|1[0-2])/[0-9]{4}( [0-9:]+)?",
    "03.15.2024": "(0?[1-9]|1[0-2])[.-][0-9]{1,2}[.-][0-9]{4}( [0-9:]+)?",
    "15.03.2024": "[0-9]{1,2}[.-](0?[1-9]|1[0-2])[.-][0-9]{4}( [0-9:]+)?",
    "March 15, 2024": "[A-Za-z]{3,9},? [0-9]{1,2}.* [0-9]{4}.*|[0-9]{1,2} [A-Za-z]{3,9} [0-9]{4}.*",
    "2024": "-?[0-9]{1,6}",
    "20240315": "[0-9]{8}",
    "1710500000": "[0-9]{9,13}",
}
_MAX_SHAPES = 4


class Shape(NamedTuple):
    label: str
    pattern: str
    witness: str = ""  # A harmful text that it keeps out.

    def fits(self, text: str) -> bool:
        return re.search(self.pattern, text, re.ASCII) is not None


def novel(old: str, known: Collection[str]) -> list[str]:
    """A value of the same shape that the sample lacks."""
    tries = (_swapped(_swapped(old, "[a-z]", mark), "[A-Z]", mark.upper()) for mark in ("qzx", "xqj"))
    numbered = (re.sub(r"[0-9](?=[^0-9]*$)", digit, old) for digit in "7391")
    return [text for text in (*numbered, *tries, "Unheard") if text not in known and text != old][:1]


def misshapen(old: str) -> list[str]:
    """If none of these does harm, the text needs no shape."""
    texts = ["garbled", old[:1], old.swapcase(), f" {old} ", " " * len(old), f"{old}é漢", _stretched(old, _LONG)]
    return [text for text in dict.fromkeys(texts) if text and text != old]


def shapes_needed(old: str, sample: Sequence[str], harms: Harms) -> list[Shape]:
    if all(map(_ISO.fullmatch, sample)) and harms(impossible := f"{old[:5]}13-32{old[10:]}"):
        return [Shape("reads as a date", _date_forms(old, sample, harms), impossible)]
    tried = {text: harms(text) for text in dict.fromkeys(_near_misses(old)) if text and text != old}
    harmless = [*filter(None, sample), *(text for text, is_harmful in tried.items() if not is_harmful)]
    harmful, chosen = [text for text, is_harmful in tried.items() if is_harmful], []

    def choose(shapes: Iterator[Shape]) -> None:
        for shape in shapes:
            if (kept_out := [text for text in harmful if not shape.fits(text)]) and all(map(shape.fits, harmless)):
                chosen.append(shape._replace(witness=kept_out[0]))
                harmful[:] = filter(shape.fits, harmful)

    choose(_traits(old))
    choose(_lengths(old, harmless, harmful, harms))
    choose(_outlines(harmless))
    return chosen


def _near_misses(old: str) -> Iterator[str]:
    """Each lacks one trait of the sample's texts, so that a harmless one rules out a pattern that asks for it."""
    runs = _RUNS.findall(old)[:12]
    yield from misshapen(old)
    yield from ["12345", old.lower(), old.upper(), f"x{old}", f"{old}x", *novel(old, ())]
    yield from (old.replace(mark, "") for mark in _marks(old))
    yield from (_swapped(old, "[0-9]", "x"), _swapped(old, "[A-Za-z]", "7"), _swapped(old, "[A-Za-z]", "Qz"))
    yield _swapped(_swapped(old, "[a-z]", "qzx"), "[A-Z]", "QZX")
    yield "".join(run[0] for run in runs)
    yield "".join(run + run[-1] * run[-1].isalnum() for run in runs)
    if re.fullmatch(r"-?[0-9.]+", old):
        yield from ("-1", "1.5", "0")


def _traits(old: str) -> Iterator[Shape]:
    yield Shape("reads as a number", r"^\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?\s*$")
    yield from (Shape(f"holds {mark!r}", re.escape(mark)) for mark in _marks(old))
    yield Shape("is not blank", r"\S")
    yield Shape("has no spaces around it", r"(?s)^\S(.*\S)?$")
    yield Shape("is ASCII", r"^[\x00-\x7f]*$")
    yield Shape("has no lower-case letter", "^[^a-z]*$")
    yield Shape("has no upper-case letter", "^[^A-Z]*$")


def _lengths(old: str, harmless: list[str], harmful: list[str], harms: Harms) -> Iterator[Shape]:
    shortest, longest = min(harmless, key=len), max(map(len, harmless))
    if any(len(text) < len(shortest) for text in harmful):
        cuts = [shortest[:length] for length in range(len(shortest) - 1, 0, -1)]
        if cut := next(filter(harms, cuts), None):
            harmful.insert(0, cut)
            yield Shape(f"has at least {len(cut) + 1} characters", f"(?s)^.{{{len(cut) + 1}}}")
    if longest < _LONG and _stretched(old, _LONG) in harmful:
        safe, _ = find_boundary(longest, _LONG, True, lambda length: harms(_stretched(old, int(length))))
        yield Shape(f"has at most {safe:g} characters", f"(?s)^.{{0,{safe:g}}}$")


def _outlines(harmless: list[str]) -> Iterator[Shape]:
    """The runs of digits and of letters, first of any length."""
    first = _RUNS.findall(harmless[0])
    if len(first) > 1 and first[0].isalpha():
        yield Shape(f"begins with {first[0]!r}", f"^{re.escape(first[0])}")
    yield Shape("ends in a digit", r"[0-9]\s*$")
    for is_exact in (False, True):
        outlines = sorted({"".join(_run(run, is_exact) for run in _RUNS.findall(text[:100])) for text in harmless})
        if len(outlines) <= _MAX_SHAPES and len(pattern := f"^({'|'.join(outlines)})$") < 250:
            yield Shape(f"matches {pattern}", pattern)


def _date_forms(old: str, sample: Sequence[str], harms: Harms) -> str:
    """Each common way to write a time is tried, since parsers differ widely."""
    parts = [found.groups("") for text in sample if (found := _ISO.fullmatch(text))]
    day = f"[0-9]{{4}}-{_REAL_DAY if harms(f'{old[:5]}02-30{old[10:]}') else f'{_MONTH}-{_DAY}'}"
    usual = {(part[1], part[5]) for part in parts}
    ways = [(between, zone) for between in "T " for zone in _ZONES]
    timed = [way for way in ways if way in usual or not harms(old[:10] + "10:20:30".join(way))]
    forms = [day] * (not all(part[1] for part in parts) or not harms(old[:10]))
    if timed:
        start, zone = f"{old[:10]}{timed[0][0]}10:20", timed[0][1]
        fraction = r"(\.[0-9]+)?" * (any(part[4] for part in parts) or not harms(f"{start}:30.123{zone}"))
        seconds = f"(:[0-5][0-9]{fraction}){'?' * (not harms(start + zone))}"
        tails = (f"{between}([01][0-9]|2[0-3]):[0-5][0-9]{seconds}({_zones(timed, between)})" for between in "T ")
        forms += [day + tail for between, tail in zip("T ", tails, strict=True) if between in dict(timed)]
    forms += [pattern for text, pattern in _OTHER_DATES.items() if not harms(text)]
    space = "" if harms(f" {old} ") else " *"
    return f"{'(?i)' * (old != old.lower() and not harms(old.lower()))}^{space}({'|'.join(forms)}){space}$"


def _zones(timed: list[tuple[str, str]], between: str) -> str:
    return "|".join(_ZONES[zone] for mark, zone in timed if mark == between)


def _run(run: str, is_exact: bool) -> str:
    kind = next((kind for kind in ("[0-9]", "[A-Z]", "[a-z]") if re.match(kind, run)), None)
    return re.escape(run) if kind is None else f"{kind}{{{len(run)}}}" if is_exact else f"{kind}+"


def _marks(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[ -/:-@\[-`{-~]", text)))[:4]


def _swapped(text: str, pattern: str, marks: str) -> str:
    return re.sub(pattern, lambda found: marks[found.start() % len(marks)], text)


def _stretched(text: str, length: int) -> str:
    """Its first letter or digit is repeated, which keeps the outline."""
    at = found.start() if (found := re.search(r"\w", text)) else 0
    return text[:at] + (text[at : at + 1] or "x") * (length - len(text)) + text[at:]
