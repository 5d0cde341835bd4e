"""Read the rules that comments and docstrings state, such as "the discount cannot be above the price".

Only a whole sentence of one fixed form counts: an optional condition, a column, a word of obligation and a test.
"""

import ast
import re
from collections.abc import Iterator, Mapping

from prismadv.evidence.code.symbolic.algebra import among, compare, missing
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import TRUE, ZERO, Kind, Term, column, literal, make
from prismadv.evidence.code.syntax.source import Source
from prismadv.evidence.code.values.state import State

_MAX_SENTENCE = 240
_FILLER = re.compile(r"\b(the|an?(?= \S)|values? (?:of|in)|values?|column|field|all|each|every|any)\b ?", re.IGNORECASE)
_RULE = re.compile(
    r"(?P<subject>.+?) (?:(?P<never>(?:must|should|shall|may|can) ?(?:not|never)|can't|(?:is|are) never|never)"
    r"|(?:must|should|shall|ha(?:s|ve) to|needs? to)(?: always| only)?|can only|(?:is|are) always"
    r"|(?:is|are|can be|may be)(?= at most| at least| up to| between| one of| either| unique)) "
    r"(?:be )?(?P<test>.+)",
    re.IGNORECASE,
)
_CONDITION_FIRST = re.compile(r"(?:if|when|whenever|where|for) (.+?)(?:,? then|,) (.+)", re.IGNORECASE)
_CONDITION_LAST = re.compile(r"(.+?),? (?:if|when|whenever|where) (.+)", re.IGNORECASE)
_RELATIONS = {
    "<=": r"<=|at most|(?:less|lower|smaller)(?: than)? or equal(?: to)?|no (?:more|greater|higher|larger) than|up to",
    ">=": r">=|at least|(?:greater|higher|larger|more)(?: than)? or equal(?: to)?|no (?:less|lower|smaller) than",
    "<": r"<|below|under|(?:less|lower|smaller|fewer) than",
    ">": r">|above|over|exceeds?|(?:greater|higher|larger|bigger|more) than",
    "!=": r"!=|different (?:from|to|than)|differs? from",
    "=": r"==?|equals?(?: to)?|same as",
}
_SIGNS = {"positive": ">", "negative": "<", "non-negative": ">=", "nonnegative": ">=", "zero": "="}
_YES = ("Y", "y", "Yes", "yes", "YES", "True", "true", "TRUE", "1")


def read_stated_rules(state: State, source: Source) -> None:
    for number, text in _remarks(source):
        for sentence in re.split(r"[.;](?:\s+|$)", text):
            if len(sentence) <= _MAX_SENTENCE and (rule := _rule(sentence, state.kinds)):
                state.line = source.line(min(number, len(source.lines)), text)
                failure, rows = rule
                state.need(failure, "claimed", "a comment in the task says so", rows)
                for name in sorted(failure.columns | rows.columns):
                    state.flow.reads.setdefault(name, state.line)


def _remarks(source: Source) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.lines, 1):
        if comment := re.search(r"(?:^|\s)#+ (.*)", line):
            yield number, comment[1]
    for node in source.nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            yield from enumerate(node.value.value.split("\n"), node.lineno)


def _rule(sentence: str, kinds: Mapping[str, Kind]) -> tuple[Term, Term] | None:
    """What must not happen, and on which rows."""
    text = re.sub(r"^\W*(\d+[.)] )?((rule|note|assumption|invariant)\w*( \d+)?: )?", "", sentence, flags=re.IGNORECASE)
    text = " ".join(text.replace("`", "").split())
    rows: Term | None = TRUE
    if parts := _CONDITION_FIRST.fullmatch(text):
        rows, text = _condition(parts[1], kinds), parts[2]
    elif parts := _CONDITION_LAST.fullmatch(text):
        rows, text = _condition(parts[2], kinds), parts[1]
    rule = _RULE.fullmatch(text)
    if rows is None or rule is None or (subject := _column(rule["subject"], kinds)) is None:
        return None
    if (holds := _test(subject, rule["test"], kinds)) is None:
        return None
    if rule["never"]:
        return holds, rows
    about_gaps = holds.op is Op.NOT and holds.args[0].op in (Op.MISSING, Op.DUPLICATE)
    # A rule on values says nothing of the rows that have none.
    present = (negate(missing(part)) for part in holds.walk() if part.op is Op.COLUMN and not about_gaps)
    return negate(holds), both(rows, *present)


def _condition(text: str, kinds: Mapping[str, Kind]) -> Term | None:
    if len(parts := text.split(" and ")) > 1 and "between" not in text:
        found = [_condition(part, kinds) for part in parts]
        return None if None in found else both(*filter(None, found))
    if (flag := _column(re.sub(r"^there is ", "", text), kinds)) is not None:
        if flag.kind == "text":
            return among(flag, _YES)
        return flag if flag.kind == "boolean" else compare(">", flag, ZERO)
    test = re.fullmatch(r"(.+?) (?:(?:is|are|was) (not )?|(?=[<>=!]|equals |exceeds ))(.+)", text)
    if test is None or (subject := _column(test[1], kinds)) is None:
        return None
    holds = _test(subject, test[3], kinds, bare_words=True)
    return both(negate(missing(subject)), negate(holds)) if holds is not None and test[2] else holds


def _test(subject: Term, text: str, kinds: Mapping[str, Kind], bare_words: bool = False) -> Term | None:
    word = text.lower().removeprefix("strictly ")
    if word in ("null", "missing", "none", "nan", "empty", "blank"):
        blank = word in ("empty", "blank") and subject.kind == "text"
        return either(missing(subject), compare("=", subject, literal(""))) if blank else missing(subject)
    if word in ("present", "set", "given", "filled", "complete", "provided", "non-null", "not null"):
        return negate(missing(subject))
    if word == "unique":
        return negate(make(Op.DUPLICATE, subject, kind="boolean"))
    if word in _SIGNS:
        return compare(_SIGNS[word], subject, ZERO) if subject.kind == "number" else None
    if span := re.fullmatch(r"(?:lie |range )?(?:between|from|in (?:the )?range(?: of)?) (.+) (?:and|to) (.+)", text):
        low, high = (_operand(end, subject, kinds) for end in span.groups())
        return low and high and both(compare(">=", subject, low), compare("<=", subject, high))
    for op, spellings in _RELATIONS.items():
        if relation := re.fullmatch(rf"(?:strictly )?(?:{spellings}) (.+)", text, re.IGNORECASE):
            if op == "=":
                text = relation[1]
                break
            other = _operand(relation[1], subject, kinds)
            return other and (negate(compare("=", subject, other)) if op == "!=" else compare(op, subject, other))
    listed = re.split(r",? or |, ", re.sub(r"^(either|one of:?|in) ", "", text).strip("[](){}"))
    choices = [_operand(item, subject, kinds, bare_words or len(listed) > 1) for item in listed]
    return None if None in choices else either(*(compare("=", subject, choice) for choice in filter(None, choices)))


def _operand(text: str, subject: Term, kinds: Mapping[str, Kind], bare_words: bool = False) -> Term | None:
    if (other := _column(text, kinds)) is not None:
        return other if other.kind == subject.kind else None
    if subject.kind == "number":
        number = re.fullmatch(r"(-?\d+(?:\.\d+)?)(?: (?!percent|million|thousand|times)[a-z]+)?", text)
        return literal(float(number[1])) if number else None
    value = re.fullmatch(r"""(?:an? )?(?:'([^']*)'|"([^"]*)"|([\w-]+))""", text)
    if subject.kind != "text" or value is None or (value[3] and not (bare_words or value[3].isupper())):
        return None
    return literal(value[1] or value[2] or value[3] or "")


def _column(text: str, kinds: Mapping[str, Kind]) -> Term | None:
    spellings = {_fold(text), _fold(_FILLER.sub("", text))}
    return next((column(name, kind) for name, kind in kinds.items() if _fold(name) in spellings), None)


def _fold(name: str) -> str:
    return name.strip(" '\"").lower().replace("_", " ")
