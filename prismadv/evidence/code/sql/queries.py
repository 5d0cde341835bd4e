"""Follow a query from its tables to the rows and columns that it gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp
from sqlglot.transforms import eliminate_window_clause

from prismadv.evidence.code.operations.conditions import duplicate
from prismadv.evidence.code.operations.dataframes import joins as between
from prismadv.evidence.code.operations.structures.dispatch import lookup
from prismadv.evidence.code.sql.engines import PARAMETER, Engine, Site
from prismadv.evidence.code.sql.expressions import Expressions
from prismadv.evidence.code.symbolic.algebra import case
from prismadv.evidence.code.symbolic.causes import is_missing
from prismadv.evidence.code.symbolic.groups import Grouping
from prismadv.evidence.code.symbolic.logic import both, conjuncts, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.partners import unmatched
from prismadv.evidence.code.symbolic.terms import TRUE, Term, make, opaque
from prismadv.evidence.code.values import Frame
from prismadv.evidence.code.values.derive import plain
from prismadv.evidence.code.values.state import State


@dataclass
class Query:
    state: State
    engine: Engine
    find_table: Callable[[str], Frame | None]
    parameters: Mapping[str, Term] = field(default_factory=dict)
    at: Callable[[int], None] = lambda line: None  # Told the line of the SQL text that is being read.
    common: dict[str, Frame] = field(default_factory=dict)  # The tables of WITH.
    outer: "Query | None" = None
    tables: dict[str, Frame] = field(default_factory=dict)
    aliases: dict[str, exp.Expr] = field(default_factory=dict)
    rows: Term = TRUE
    keys: tuple[Term, ...] = ()

    def run(self, node: exp.Expr, single_row: bool = False) -> Frame:
        inner = replace(self, outer=self, common=dict(self.common), tables={}, aliases={}, rows=TRUE, keys=())
        for table in node.ctes if isinstance(node, exp.Query) else ():
            inner.common[table.alias.lower()] = Frame({})  # What a recursive one sees of itself.
            inner.common[table.alias.lower()] = _renamed(inner.run(table.this), table.alias_column_names)
        if isinstance(node, exp.Subquery):
            return inner.run(node.this, single_row)
        if isinstance(node, exp.SetOperation):
            first, second = inner.run(node.this), inner.run(node.expression)
            if not isinstance(node, exp.Union):
                return first.copy(rows=both(first.rows, opaque(kind="boolean")))
            pairs = zip(first.columns.items(), second.columns.values(), strict=False)
            side = both(opaque(kind="boolean"), second.rows)
            return Frame({name: case(side, b, a) for (name, a), b in pairs}, either(first.rows, second.rows))
        if isinstance(node, exp.Table):
            return inner.table(node) or self.state.batch("spark", origin=node.name.lower() or node.sql())
        return inner._select(node, single_row) if isinstance(node, exp.Select) else Frame({})

    @property
    def expressions(self) -> Expressions:
        """As they are computed on the rows, and in the groups, that the clauses so far have made."""
        site = Site(self.state, self.engine, self.rows)
        return Expressions(site, self._resolve, self.run, Grouping(self.keys, self.rows, "sql"), self.keys)

    def over(self, name: str, frame: Frame) -> "Query":
        return replace(self, tables={name: frame}, rows=frame.rows)

    def table(self, node: exp.Expr) -> Frame | None:
        """None for a table that the code does not define, which may be the batch."""
        if isinstance(node, exp.Subquery):
            return _renamed(self.run(node.this), node.alias_column_names)
        if not isinstance(node, exp.Table):
            return Frame({})
        if node.db:
            return self.find_table(f"{node.db}.{node.name}")
        return self.common.get(node.name.lower()) or self.find_table(node.name)

    def project(self, nodes: list[exp.Expr]) -> dict[str, Term]:
        columns: dict[str, Term] = {}
        for node in nodes:
            for struct_of_all in [s for s in node.find_all(exp.Struct) if s.find(exp.Star)]:
                names = [name for frame in self.tables.values() for name in frame.columns]
                struct_of_all.set("expressions", [exp.column(name) for name in names])
            if isinstance(star := node.this if isinstance(node, exp.Column) else node, exp.Star):
                left_out = {column.name for column in star.args.get("except_") or []}
                for alias, frame in self.tables.items():
                    if (struct := node.sql().removesuffix(".*")) in frame.columns and struct not in self.tables:
                        inside = {k.removeprefix(f"{struct}."): v for k, v in frame.columns.items()}
                        columns |= {k: v for k, v in inside.items() if f"{struct}.{k}" in frame.columns}
                    if node.text("table").lower() in ("", alias):
                        columns = columns | {k: v for k, v in frame.columns.items() if k not in {*left_out, *columns}}
                columns |= self.project(star.args.get("replace") or [])
            elif isinstance(node, exp.Aliases):
                parts = self.expressions.value(node.this)
                if parts.op is Op.ARRAY:
                    columns |= {alias.name: part for alias, part in zip(node.aliases, parts.args, strict=False)}
            else:
                name = node.alias or (node.name if isinstance(node, exp.Column) else "")
                name = name if name and name not in columns else f"_{len(columns)}"
                columns[name] = self.expressions.value(node)
        return columns

    def _select(self, node: exp.Select, single_row: bool) -> Frame:
        eliminate_window_clause(node)
        self._open_tables(node)
        self.aliases = {item.alias.lower(): item.this for item in node.expressions if isinstance(item, exp.Alias)}
        where = node.args.get("where")
        if single_row and where and not node.find(exp.AggFunc, exp.Limit, exp.Distinct):
            self._require_single_row(where.this)
        elif where:
            self.rows = both(self.rows, self.expressions.test(where.this)[0], *self._partners(where.this))
        keys = self.keys = self._group_keys(node)
        filters = [node.args[clause].this for clause in ("having", "qualify") if node.args.get(clause)]
        kept = both(*(self.expressions.test(condition)[0] for condition in filters))
        needs, start = self.state.flow.needs, len(self.state.flow.needs)
        columns = self.project(node.expressions)
        # Nothing is computed for a group that HAVING drops.
        needs[start:] = [replace(n, when=both(n.when, kept)) if n.failure.grouped else n for n in needs[start:]]
        for key in order.expressions if (order := node.args.get("order")) else ():
            self.expressions.site.use("order", self.expressions.value(key))
        sums_up = not keys and any(
            found.parent_select is node and not found.find_ancestor(exp.Window)
            for item in node.expressions
            for found in item.find_all(exp.AggFunc)
        )
        if (distinct := node.args.get("distinct")) and columns:
            on = distinct.args.get("on")
            unique = [self.expressions.value(key) for key in on.expressions] if on else columns.values()
            kept = both(kept, negate(duplicate(*unique)))
        origin = None if keys or sums_up else next((t.origin for t in self.tables.values() if t.origin), None)
        return Frame(columns, both(TRUE if sums_up else self.rows, kept), "spark", origin=origin, born=self.state.when)

    def _partners(self, condition: exp.Expr) -> Iterator[Term]:
        """`IN` and `EXISTS` over another of the task's tables keep only rows that have a partner there."""
        if self.state.tables is None:
            return
        for part in condition.flatten() if isinstance(condition, exp.And) else [condition.unnest()]:
            tests: Sequence[Term] = ()
            if isinstance(part, exp.Exists):
                tests = conjuncts(self.run(part.this).rows)
            elif isinstance(part, exp.In) and (query := part.args.get("query")) and not part.args.get("negate"):
                subject = self.expressions.value(part.this)
                tests = [between.equal(subject, term) for term in self.run(query).columns.values()]
            if (keys := between.keys_in(tests)).own:
                # A subquery sees the outer row's values as those of another row.
                own = [key.args[0] if key.op is Op.WINDOW else key for key in keys.own]
                yield negate(unmatched(own, keys.others))

    def _group_keys(self, node: exp.Select) -> tuple[Term, ...]:
        group = node.args.get("group") or exp.Group()
        ungrouped = [item for item in node.expressions if not item.find(exp.AggFunc)]
        items = ungrouped if group.args.get("all") else group.expressions
        by_position = {str(position): item for position, item in enumerate(node.expressions, 1)}
        keys = tuple(self.expressions.value(by_position.get(i.name, i) if i.is_int else i) for i in items)
        self.expressions.site.use("group", *keys)
        return keys

    def _open_tables(self, node: exp.Select) -> None:
        joins = node.args.get("joins") or []
        sources = [clause.this for clause in [node.args.get("from_"), *joins] if clause]
        known = [self.table(source) for source in sources]
        batch = self._likeliest_batch(node, [s for s, frame in zip(sources, known, strict=True) if frame is None])
        if any(term.columns for frame in known if frame for term in frame.columns.values()):
            batch = None
        for source, frame in zip(sources, known, strict=True):
            name = source.name.lower() or source.sql()
            if frame is None and self.state.tables is not None:
                frame = self.state.batch("spark", origin=name)
            frame = frame or (self.state.batch("spark", origin=name) if source.name == batch else Frame({}))
            if frame.origin is not None and any(frame.origin == other.origin for other in self.tables.values()):
                # In a self-join, the second table's values are those of other rows.
                partners = {key: make(Op.WINDOW, term, kind=term.kind) for key, term in frame.columns.items()}
                frame = frame.copy(columns=partners, rows=TRUE)
            self.tables[source.alias.lower() or name] = frame
        self.rows = next((frame.rows for frame in self.tables.values() if frame.columns), TRUE)
        if self.state.tables is not None:
            self.rows = next((frame.rows for frame in self.tables.values() if between.holds_own(frame)), self.rows)
        for position, join in enumerate(joins, 1):
            if not self._join_tables(join, list(self.tables)[: position + 1], node):
                self._join(join)

    def _likeliest_batch(self, node: exp.Select, candidates: list[exp.Expr]) -> str | None:
        names = {name.lower() for name in self.state.kinds}

        def fit(table: exp.Expr) -> int:
            own = {c.name.lower() for c in node.find_all(exp.Column) if c.table.lower() == table.alias_or_name.lower()}
            return len(own & names) - 2 * len(own - names - {"*"})

        best = max(candidates, key=fit, default=None)
        return None if best is None or (fit(best) < 0 and self.outer and self.outer.tables) else best.name

    def _join_tables(self, join: exp.Join, aliases: list[str], select: exp.Select) -> bool:
        """Whether it is a join with another of the task's tables. The last of the aliases is the one joined."""
        frames = [self.tables[alias] for alias in aliases]
        *earlier, joined = frames
        others = [f for f in frames if not between.holds_own(f) and any(map(between.is_other, f.columns.values()))]
        if not others or (joined not in others and any(map(between.holds_own, earlier))):
            return False
        own = next((frame for frame in frames if between.holds_own(frame)), None)
        if own is None:
            return True
        keys = between.keys_in(self._join_conditions(join, earlier, joined, select))
        how = join.kind.lower() if join.kind in ("SEMI", "ANTI") else join.side.lower().replace("full", "outer")
        if join.method == "ASOF" or (own is joined and how in ("semi", "anti")):
            return True
        if "cast" in self.engine.raises and self.engine.dialect != "spark":
            between.require_alike(self.state, keys, self.rows, "sql")
        side = "right" if own is joined else "left"
        alone, self.rows = between.meet(self.state, own.copy(rows=self.rows), keys, side, how or "inner", joined.rows)
        for alias in aliases[:-1] if own is joined else aliases[-1:]:
            self.tables[alias] = between.brought_in(self.tables[alias], alone)
        return True

    def _join_conditions(self, join: exp.Join, earlier: list[Frame], joined: Frame, select: exp.Select) -> list[Term]:
        def named(frames: list[Frame], name: str) -> Term:
            found = ((frame, own) for frame in frames for own in frame.columns if own.lower() == name.lower())
            return self.state.pick(*owner).term if (owner := next(found, None)) else opaque()

        names = [name.name for name in join.args.get("using") or []]
        if join.method == "NATURAL":
            names = [name for name in joined.columns if any(name in frame.columns for frame in earlier)]
        if names:
            return [between.equal(named(earlier, name), named([joined], name)) for name in names]
        on, values = join.args.get("on"), self.expressions
        if on is not None and on != exp.true():
            return list(conjuncts(values.test(on)[0]))
        # Tables that are listed with commas have their keys in WHERE.
        where = select.args.get("where")
        tests = conjuncts(values.test(where.this)[0]) if where else ()
        sides = [set(frame.columns.values()) for frame in (joined, *earlier)]
        return [
            test
            for test in tests
            if test.op is Op.EQUAL and sides[0] & (parts := set(test.walk())) and any(parts & s for s in sides[1:])
        ]

    def _join(self, join: exp.Join) -> None:
        joined = self.tables.get(join.this.alias_or_name.lower(), Frame({}))
        on, values = join.args.get("on"), self.expressions
        parts = [] if on is None else list(on.flatten()) if isinstance(on, exp.And) else [on.unnest()]
        pairs = [(values.value(p.this), values.value(p.expression)) for p in parts if isinstance(p, exp.EQ)]
        pairs += [(values.value(exp.column(name.name)), opaque()) for name in join.args.get("using") or []]
        pairs = [pair for pair in pairs if not any(term.is_literal for term in pair)]
        for part in parts:
            holds = values.test(part)[0]
            if not join.side and holds.columns and not any(t.op in (Op.OPAQUE, Op.WINDOW) for t in holds.walk()):
                self.rows = both(self.rows, holds if not isinstance(part, exp.EQ) or not pairs else TRUE)
        keys = [term for pair in pairs for term in pair if term.columns and term.op is not Op.WINDOW]
        values.site.use("join", *keys)
        if join.kind in ("ANTI", "SEMI"):
            return
        for key in (term for a, b in pairs if not (a.columns and b.columns) for term in (a, b) if term in keys):
            reason = "a row without it finds no partner in the join"
            self.state.need(is_missing(key), "handled" if join.side else "damage", reason, self.rows)
        if join.side == "LEFT" and len(pairs) == len(parts or pairs) == len(keys) == 1:
            self._look_up(join, joined, keys[0])
        looked_up = [t for pair in pairs for t in pair if t.columns and t in joined.columns.values()]
        if looked_up and joined.origin is not None and len(looked_up) == len(pairs) == len(parts or pairs):
            repeated = duplicate(*(t.args[0] if t.op is Op.WINDOW else t for t in looked_up))
            self.state.need(repeated, "damage", "a repeated key multiplies rows in the join", joined.rows)

    def _look_up(self, join: exp.Join, table: Frame, key: Term) -> None:
        """A table whose rows the code spells out is a lookup by another name."""
        alias = join.this.alias_or_name.lower()
        on = join.args["on"].find_all(exp.Column) if join.args.get("on") else ()
        names = [part.name for part in join.args.get("using") or (c for c in on if c.table.lower() == alias)]
        if names and None not in (known := [plain(cell) for cell in table.listed.get(names[0], ())]) and known:
            columns = {name: lookup(key, dict(zip(known, cells, strict=False))) for name, cells in table.listed.items()}
            self.tables[alias] = Frame(columns)

    def _require_single_row(self, condition: exp.Expr) -> None:
        """A subquery that stands for one value finds its row by a key."""
        keys = []
        for part in condition.flatten() if isinstance(condition, exp.And) else [condition]:
            sides = [part.this, part.expression] if isinstance(part, exp.EQ) else []
            own = [side for side in sides if isinstance(side, exp.Column) and self._owner(side)]
            keys += [self._resolve(side) for side in own[:1]]
            if not own or any(isinstance(side, exp.Literal) for side in sides):
                self.rows = both(self.rows, self.expressions.test(part)[0])
        if keys:
            self.expressions.site.fault("subquery", duplicate(*keys), "a subquery expects one row for it")

    def _owner(self, node: exp.Column) -> tuple[Frame, str] | None:
        table = node.table.lower()
        # `a.b` is a column of a table, or a field of a struct.
        wanted = node.name if table in self.tables or not table else ".".join(part.name for part in node.parts)
        for frame in [self.tables[table]] if table in self.tables else self.tables.values():
            if same := [name for name in frame.columns if name.lower() == wanted.lower()]:
                return frame, wanted if wanted in same else same[0]
        return None

    def _resolve(self, node: exp.Column) -> Term:
        if line := node.this.meta.get("line"):
            self.at(line)
        if PARAMETER in node.name:
            return self.parameters.get(node.name) or opaque()
        if owner := self._owner(node):
            return self.state.pick(*owner).term
        if not node.table and (aliased := self.aliases.pop(node.name.lower(), None)):
            term = self.expressions.value(aliased)
            self.aliases[node.name.lower()] = aliased
            return term
        if self.outer is not None and self.outer.tables:
            term = self.outer._resolve(node)
            return make(Op.WINDOW, term, kind=term.kind) if term.columns else term
        if len(self.tables) == 1:
            return self.state.pick(next(iter(self.tables.values())), node.name).term
        return opaque()


def _renamed(frame: Frame, names: list[str]) -> Frame:
    return frame.copy(columns=dict(zip(names, frame.columns.values(), strict=False))) if names else frame
