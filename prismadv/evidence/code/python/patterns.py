"""Write a `match` statement as the `if` chain that it stands for."""

import ast


def as_if_chain(node: ast.Match) -> list[ast.stmt]:
    name = f"<subject {node.lineno}>"
    chain: list[ast.stmt] = []
    for branch in reversed(node.cases):
        matched = _all(_test(branch.pattern, ast.Name(name, ast.Load())), *filter(None, [branch.guard]))
        chain = [ast.copy_location(ast.If(matched, branch.body, chain), branch.pattern)]
    once = ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], node.subject), node)
    return [ast.fix_missing_locations(statement) for statement in (once, *chain)]


def _test(pattern: ast.pattern, subject: ast.expr) -> ast.expr:
    match pattern:
        case ast.MatchValue():
            return ast.Compare(subject, [ast.Eq()], [pattern.value])
        case ast.MatchSingleton():
            return ast.Compare(subject, [ast.Is()], [ast.Constant(pattern.value)])
        case ast.MatchOr():
            return ast.BoolOp(ast.Or(), [_test(option, subject) for option in pattern.patterns])
        case ast.MatchAs():
            inner = [_test(pattern.pattern, subject)] if pattern.pattern else []
            return _all(*inner, _capture(pattern.name, subject))
        case ast.MatchMapping():
            tests = [_call("isinstance", subject, ast.Name("dict", ast.Load()))]
            for key, part in zip(pattern.keys, pattern.patterns, strict=True):
                tests += [ast.Compare(key, [ast.In()], [subject]), _test(part, ast.Subscript(subject, key))]
            return _all(*tests, _capture(pattern.rest, subject))
        case ast.MatchSequence():
            count = len(pattern.patterns)
            star = next((i for i, part in enumerate(pattern.patterns) if isinstance(part, ast.MatchStar)), count)
            op = ast.Eq() if star == count else ast.GtE()
            parts = (
                _capture(part.name, ast.Constant(...))
                if isinstance(part, ast.MatchStar)
                else _test(part, ast.Subscript(subject, ast.Constant(i if i < star else i - count)))
                for i, part in enumerate(pattern.patterns)
            )
            length = ast.Compare(_call("len", subject), [op], [ast.Constant(count - (star < count))])
            return _all(_call("isinstance", subject, ast.Name("list", ast.Load())), length, *parts)
        case ast.MatchClass():
            # In `int(n)` the pattern is on the value itself; a class's own positions are not followed.
            itself = ast.unparse(pattern.cls) in ("int", "float", "str", "bool", "list", "dict")
            positional = (_test(part, subject if itself else ast.Constant(...)) for part in pattern.patterns)
            named = zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True)
            fields = (_test(part, ast.Attribute(subject, attribute)) for attribute, part in named)
            return _all(_call("isinstance", subject, pattern.cls), *positional, *fields)
    return ast.Constant(...)


def _capture(name: str | None, subject: ast.expr) -> ast.expr:
    """Binds the name, and is true whatever the value."""
    return ast.List([ast.NamedExpr(ast.Name(name, ast.Store()), subject)]) if name else ast.Constant(True)


def _all(*tests: ast.expr) -> ast.expr:
    return ast.BoolOp(ast.And(), list(tests))


def _call(name: str, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])
