"""The modules and query files that a piece of code names."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Patterns rather than a parser, since the code may be a fragment or newer than this Python.
_IMPORT = re.compile(
    r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+)?import\b[ \t]*(\([^)]{0,20000}\)|(?:\\\n|[^\n#;])*)"
)
_DOTTED_TEXT = re.compile(r"""['"]([A-Za-z_]\w*(?:[.:]\w+)+)['"]""")
_IMPORT_CALL = re.compile(r"""\b(?:import_module|__import__)\(\s*f?['"](\.*)([\w.]*)(['"{])""")
_MODULE_LIST = re.compile(r"\b(autodiscover\w*|origin|include|imports)\s*[=(]\s*([\[(][^\])]{0,5000}|\S{0,200})")
_LISTED = re.compile(r"""['"]([\w.]+)['"]""")
_QUERY_FILE = re.compile(r"""['"](?:\./)?([\w./-]+\.sql)['"]""")
_ADDS_TO_PATH = re.compile(r"(?m)^[^#\n]*?\bsys\.path\.(?:insert|append)\((\s*.*(?:[(,]\n.*){0,5})")
_ASSIGNED = re.compile(r"(?m)^[ \t]*(\w+)[ \t]*=(.*)")
_RUN = re.compile(r"""(?m)^(?:# MAGIC)?[ \t]*%run\s+(?:# MAGIC\s+)?(?:-i +)?"?(?:\./)?((?:\.\./)*)([\w-][\w/-]*)""")
_LONGEST_NAME = 200


class Mention(NamedTuple):
    module: str
    level: int = 0
    defining: str = ""  # The text means the module only if the module defines this.
    whole: bool = False  # Every module in the package is meant.
    is_guess: bool = False  # A text that only looks like a module's name.


def mentioned_modules(code: str) -> list[Mention]:
    notebooks = (Mention(path.replace("/", "."), 1 + up.count("/")) for up, path in _RUN.findall(code))
    mentions = dict.fromkeys([*_imported(code), *_named_in_texts(code), *notebooks])
    return [mention for mention in mentions if len(mention.module) <= _LONGEST_NAME]


def mentioned_queries(code: str) -> list[str]:
    return [name for name in dict.fromkeys(_QUERY_FILE.findall(code)) if len(name) <= _LONGEST_NAME]


def mentioned_folders(code: str) -> Iterator[str]:
    """The folders that the code puts on `sys.path`, as paths from its own."""
    if "sys.path" not in code:
        return
    assigned = dict(_ASSIGNED.findall(code))
    for added in _ADDS_TO_PATH.findall(code):
        for _ in range(3):
            added = re.sub(r"""(?<![\w./'"])\w+""", lambda name: assigned.get(name[0], name[0])[:500], added)[:500]
        steps = len(re.findall(r"\.parent\b|\bdirname\(|\bpardir\b", added)) - ("__file__" in added)
        steps += sum(int(index) + 1 for index in re.findall(r"\.parents\[(\d)\]", added))
        yield "/".join([".", *[".."] * steps, *re.findall(r"""['"]([\w./ -]*)['"]""", added)])


def _imported(code: str) -> Iterator[Mention]:
    for dots, package, listed in _IMPORT.findall(code):
        if dots or package:
            yield Mention(package, len(dots))
        for name in re.findall(r"(?:^|[,(])[\s\\]*([\w.]+)", re.sub(r"#.*", "", listed)):
            yield Mention(f"{package}.{name}" if package else name, len(dots))


def _named_in_texts(code: str) -> Iterator[Mention]:
    for dots, name, end in _IMPORT_CALL.findall(code):
        if end != "{":
            yield Mention(name, len(dots))
        elif package := name.rpartition(".")[0]:
            yield Mention(package, len(dots), whole=True)
    for option, listed in _MODULE_LIST.findall(code):
        scans = option.startswith("autodiscover") or (option == "origin" and "autodiscover" in code)
        if scans or option != "origin":
            yield from (Mention(name, whole=scans, is_guess=not scans) for name in _LISTED.findall(listed))
    for text in _DOTTED_TEXT.findall(code):
        module, _, name = text.replace(":", ".").rpartition(".")
        yield from (Mention(f"{module}.{name}", is_guess=True), Mention(module, defining=name, is_guess=True))
