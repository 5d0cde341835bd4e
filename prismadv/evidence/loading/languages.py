"""Which language a file is in, by its ending or its first line."""

import re

_ENDINGS = {
    "Java": ".java .jar .war .class",
    "Go": ".go",
    "JavaScript": ".js .mjs .cjs .jsx",
    "TypeScript": ".ts .mts .cts .tsx",
    "Scala": ".scala .sc",
    "Kotlin": ".kt .kts",
    "Rust": ".rs",
    "C#": ".cs",
    "F#": ".fs .fsx",
    "C or C++": ".c .cc .cpp .cxx .h .hpp",
    "R": ".r .rmd",
    "Ruby": ".rb",
    "PHP": ".php",
    "Perl": ".pl",
    "Elixir": ".ex .exs",
    "Erlang": ".erl",
    "Clojure": ".clj",
    "Groovy": ".groovy",
    "Haskell": ".hs",
    "Julia": ".jl",
    "Lua": ".lua",
    "Dart": ".dart",
    "Swift": ".swift",
    "shell": ".sh .bash .zsh .ps1 .bat",
}
LANGUAGES = {ending: name for name, endings in _ENDINGS.items() for ending in endings.split()}
COMPILED = (".jar", ".war", ".class")
_INTERPRETERS = {"sh": "shell", "bash": "shell", "zsh": "shell", "node": "JavaScript", "Rscript": "R", "ruby": "Ruby"}


def language_of(ending: str, head: bytes) -> str | None:
    """None for Python too."""
    if shebang := re.match(rb"#! ?\S*/(?:env +)?(\w+)", head):
        if shebang[1].startswith(b"python"):
            return None
        if language := _INTERPRETERS.get(shebang[1].decode()):
            return language
    return LANGUAGES.get(ending)
