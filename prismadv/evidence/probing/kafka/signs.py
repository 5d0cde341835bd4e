"""Find signs of harm in a consumer's log and output, whatever its language."""

import json
import math
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from prismadv.evidence.probing.kafka.batches import Written
from prismadv.evidence.probing.report import Effect, Sign, brief
from prismadv.evidence.profile.tree import leaves

_LEVEL = re.compile(
    r"""(?x) \b(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL|DBG|INF|WRN|ERR|FTL)\b
    | (?i: \b(?:level|lvl|severity)"?\s*[=:]\s*"?(\w+) | (?:^|[\[\t])(debug|info|warn|warning|error|fatal)[\]:\t] )"""
)
_ERROR_LEVELS = {"error", "severe", "fatal", "critical", "panic", "err", "ftl", "50", "60"}
_FAILURE = re.compile(
    r"(?i:\b(?:error|exception|panic|fatal|traceback|failed|failure|cannot|could not|unable to|invalid|malformed)\b)"
    r"(?![\"']?\s*[=:]\s*(?:0|null|nil|<nil>|none|None|false)\b)|\w(?:Error|Exception)\b"
)
_THROWN = re.compile(r"(?m)^(?:Caused by: |Exception in thread \"[^\"]*\" )?((?:[\w$.]*(?:Error|Exception)|panic)\b.*)")
_FRAME = re.compile(r"([\w@$./\\-]{1,300}\.\w{1,6})(?::|\", line |:line )(\d{1,7})")
_LIBRARY = re.compile(r"node_modules|site-packages|/pkg/mod/|/go/src/(?![\w-]+\.)|/lib/python|/vendor/")
_STAMP = re.compile(r"^[\[\d][\d\s/:.,TZ+\[\]-]{7,}")
_DEAD_LETTERS = re.compile(
    r"(?i)dlq|dlt|dead[._-]?letter|poison|quarantine|parking[._-]?lot|(?<![a-z])(dead|errors?|retry|retries)(?![a-z])"
)
_ABOUT_ERROR = re.compile(r"(?i)err|exception|reason|cause|stack")
_NOT_A_NUMBER = re.compile(r"\bNaN\b|^[+-]?(?:nan|Inf|inf|Infinity)$")
_GAP_IN_TEXT = re.compile(r"undefined|\bnull\b|\bNone\b|<nil>|\[object Object\]|Invalid Date")
_MAX_LINE = 4000


class Outcome(NamedTuple):
    """What some records did to the consumer. With no sign, they did no harm."""

    sign: Sign | None = None
    detail: str = ""
    place: tuple[str, int] | None = None  # The task's file, and the line in it.
    outputs: tuple[Written, ...] = ()

    @property
    def is_harmful(self) -> bool:
        return self.sign not in (None, "ignored", "doubtful")

    @property
    def effect(self) -> Effect:
        """Of an outcome that has a sign."""
        is_crash = self.sign in ("exit", "stall", "error", "dead_letter")
        return "crash" if is_crash else "damage" if self.is_harmful else "warning"


def errors_in(log: str, usual: Collection[str] = (), echoed: Iterable[str] = ()) -> list[str]:
    """`usual` are the gists of those that a clean run logs too. `echoed` are the record's own texts."""
    found = []
    for line in log.splitlines():
        own = line = line[:_MAX_LINE]
        if _LEVEL.search(line) or _FAILURE.search(line):
            for text in echoed:
                own = own.replace(text, "")
        # So a stack trace under a warning counts: the record was not handled.
        is_error = level in _ERROR_LEVELS if (level := _level(own)) else _FAILURE.search(own)
        if is_error and gist(line) not in usual:
            found.append(line)
    return found


def warnings_in(log: str) -> list[str]:
    return [line for line in log.splitlines() if _level(line[:_MAX_LINE]) in ("warn", "warning", "wrn", "40")]


def _level(line: str) -> str:
    return next(filter(None, found.groups())).lower() if (found := _LEVEL.search(line)) else ""


def gist(line: str) -> str:
    return re.sub(r"\W+", " ", re.sub(r"[\w-]*\d[\w-]*", "", line[:_MAX_LINE])).strip()


def cause(log: str, errors: list[str]) -> str:
    """The consumer's own words: the innermost exception if it shows one, else its first error or last line."""
    if thrown := _THROWN.findall(log):
        causes = re.findall(r"(?m)^Caused by: (.*)", log)
        return brief((causes or thrown)[-1 if causes or "Traceback" in log else 0])
    line = next(iter(errors or log.strip().splitlines()[-1:]), "")
    with suppress(ValueError, AttributeError, RecursionError):
        entry = json.loads(line[line.index("{") :])
        said = [entry.get(key) for key in ("message", "msg", "error", "err")]
        said += [str(entry.get("stack", "")).partition("\n")[0]]
        line = ": ".join(dict.fromkeys(str(part) for part in said if part)) or line
    return brief(_STAMP.sub("", line))


def place_in(trace: str, files: Collection[str]) -> tuple[str, int] | None:
    """The innermost frame that is in one of the task's files. Only Python prints that one last."""
    frames = _FRAME.findall(trace)[:: -1 if "Traceback (most" in trace else 1]
    for path, line in [*_FRAME.findall(trace.rpartition("Caused by: ")[2] * ("Caused by: " in trace)), *frames]:
        alike = [file for file in files if file.rpartition("/")[2] == path.rpartition("/")[2]]
        if alike and not _LIBRARY.search(path):
            return max(alike, key=lambda file: (f"/{path}".endswith(f"/{file}"), len(file))), int(line)
    return None


def is_dead_letter(record: Written) -> bool:
    return _DEAD_LETTERS.search(record.topic) is not None


def reasons_in(letter: Written) -> str:
    """What a dead letter says of the error, in its headers or in fields beside the record."""
    said = [value.decode(errors="replace") for name, value in letter.headers if _ABOUT_ERROR.search(name)]
    with suppress(ValueError, AttributeError, RecursionError):
        said += [v for key, v in json.loads(letter.value).items() if _ABOUT_ERROR.search(key) and isinstance(v, str)]
    return "\n".join(said)


def gaps_in(outputs: Iterable[Written]) -> dict[tuple[str, str], tuple[Sign, str]]:
    """By topic and path, each null or NaN, and each text that merely looks as if one went into it."""
    found: dict[tuple[str, str], tuple[Sign, str]] = {}
    for record in outputs:
        try:
            value = json.loads(record.value) if record.value else None
        except (ValueError, RecursionError):
            value = record.value.decode(errors="replace")
        for path, leaf in leaves(value):
            if leaf is None or (isinstance(leaf, float) and not math.isfinite(leaf)):
                found[record.topic, path] = "gap", json.dumps(leaf)
            elif isinstance(leaf, str) and (word := _NOT_A_NUMBER.search(leaf) or _GAP_IN_TEXT.search(leaf)):
                found.setdefault((record.topic, path), ("gap" if word.re is _NOT_A_NUMBER else "doubtful", word[0]))
    return found
