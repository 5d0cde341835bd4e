"""The columns that a model's class or a table declares."""

import ast
from dataclasses import dataclass, field, replace
from typing import Any

from prismadv.evidence.code.operations.arguments import imported_name
from prismadv.evidence.code.operations.typed_records.model_settings import is_ellipsis
from prismadv.evidence.code.sql.columns import Column, column_of
from prismadv.evidence.code.symbolic.terms import FALSE
from prismadv.evidence.code.values import Cell, Function, Instance, Items, Value
from prismadv.evidence.code.values.derive import plain, presence, unknown

MODEL = "<model>"  # The attribute under which a class keeps its `Model`.
LIBRARIES = {
    **{name: name for name in ("sqlalchemy", "django", "peewee", "tortoise", "mongoengine")},
    "sqlmodel": "sqlalchemy",
    "playhouse": "peewee",
}
# The libraries' names for types, in lower case and without "Field" or "Positive", by the SQL type.
_TYPES = {
    "INT": "int integer auto",
    "BIGINT": "bigint biginteger bigauto long",
    "SMALLINT": "smallint smallinteger smallauto",
    "DOUBLE": "float double real double_precision",
    "DECIMAL": "numeric decimal",
    "TEXT": "str string unicode char varchar nvarchar text unicodetext email url slug",
    "BOOLEAN": "bool boolean",
    "TIMESTAMP": "date datetime timestamp",
    "TIME": "time",
    "UUID": "uuid",
    "JSON": "json jsonb binaryjson dict",
    "ARRAY": "array list",
}
_LENGTHS = {"django": {"email": 254, "url": 200, "slug": 50}, "peewee": {"char": 255}}
_DEFAULTS = ("default", "server_default", "insert_default", "default_factory", "db_default", "constraints")
_RELATIONS = ("foreignkey", "onetoone")


@dataclass(eq=False)
class Declaration(Instance):
    """A call that declares a column or its type."""

    library: str = ""
    args: list[Value] = field(default_factory=list)
    options: dict[str, Value] = field(default_factory=dict)

    def option(self, position: int | None, name: str, default: Any = None) -> Any:
        by_position = self.args[position:] if position is not None else []
        return plain(by_position[0] if by_position else self.options.get(name), default)


@dataclass(frozen=True)
class Attribute:
    column: Column
    declared: Declaration  # Its type.
    has_default: bool = False
    is_key: bool = False


@dataclass(eq=False)
class Model(Instance):
    library: str = ""
    columns: dict[str, Attribute] = field(default_factory=dict)
    is_open: bool = False  # It takes keys that it does not declare, or has a base that is not known.


def model_of(value: Value | None) -> Model | None:
    found = value.find(MODEL) if isinstance(value, Instance) else None
    return found if isinstance(found, Model) else None


def declaration(name: str, args: list[Value], options: dict[str, Value]) -> Declaration | None:
    library, last = LIBRARIES.get(name.partition(".")[0], ""), name.rpartition(".")[2]
    if library == "sqlalchemy":
        declares = last in ("Column", "mapped_column", "Enum", "ENUM") or (last[:1].isupper() and _sql_type(last))
    else:
        is_stored = library != "django" or name.startswith("django.db.")
        declares = library and is_stored and last.endswith(("Field", "ForeignKey"))
    return Declaration(type_name=last, library=library, args=args, options=options) if declares else None


def declare(class_: Instance, bases: list[Value]) -> None:
    """Gather a class's columns. What is read from one of them is unknown until the task sets it."""
    assert class_.definition is not None
    inherited = [model for base in reversed(class_.bases) if (model := model_of(base))]
    declared = {name: value for name, value in class_.attributes.items() if isinstance(value, Declaration)}
    is_table = "SQLModel" in class_.lineage and "table=True" in map(ast.unparse, class_.definition.keywords)
    for name, type_ in class_.fields.items():
        if is_table:
            declared[name] = _sqlmodel_column(class_.find(name))
        elif _inside(type_, "Mapped") and class_.find(name) is None:
            declared[name] = Declaration(type_name="mapped_column", library="sqlalchemy")
    if not declared and not inherited:
        return
    model = Model(library=[own.library for own in declared.values()][-1] if declared else inherited[-1].library)
    model.columns = {name: own for base in inherited for name, own in base.columns.items()}
    for name, own in declared.items():
        if model.library == "sqlalchemy":
            model.columns[name] = _alchemy_attribute(name, own, class_.fields.get(name))
        else:
            model.columns |= _attributes(name, own)
        if not is_table:
            class_.attributes[name] = unknown()
    for method in (value for value in class_.attributes.values() if isinstance(value, Function)):
        # A validator may put anything in a value's place.
        for name in model.columns:
            if any("validates(" in text and repr(name) in text for text in method.decorators):
                model.columns[name] = Attribute(Column(name), Declaration(type_name="validated"), True)
    known = [b for b in bases if isinstance(b, Instance) or getattr(b, "name", "").partition(".")[0] in LIBRARIES]
    model.is_open = (
        is_table
        or model.library in ("peewee", "tortoise")
        or len(known) < len(bases)
        or any(base.is_open for base in inherited)
        or any(name.startswith(("Dynamic", "Abstract")) for name in class_.lineage)
        or "'strict': False" in ast.unparse(class_.definition)
    )
    class_.attributes[MODEL] = _with_keys(model)


def table(columns: list[Value]) -> Instance:
    named = {plain(own.args[0]): own for own in columns if isinstance(own, Declaration) and own.args}
    attributes = {name: _alchemy_attribute(name, own, None) for name, own in named.items() if isinstance(name, str)}
    model = Model(library="sqlalchemy", columns=attributes, is_open=not named or len(named) < len(columns) - 2)
    return Instance({MODEL: _with_keys(model)}, type_name="sqlalchemy.Table")


def type_word(name: str) -> str:
    return name.lower().removesuffix("field").removeprefix("positive")


def _sql_type(name: str) -> str:
    return next((sql for sql, words in _TYPES.items() if type_word(name) in words.split()), "")


def _column(name: str, type_: Declaration, nullable: bool) -> Column:
    sql, is_alchemy = _sql_type(type_.type_name), type_.library == "sqlalchemy"
    column = column_of(name, sql, nullable=nullable) if sql else Column(name, nullable=nullable)

    def size(position: int, alchemy: str, others: str) -> int | None:
        given = type_.option(position, alchemy) if is_alchemy else type_.option(None, others)
        return given if isinstance(given, int) else None

    if column.family == "text" and "text" not in type_.type_name.lower():
        usual = _LENGTHS.get(type_.library, {}).get(type_word(type_.type_name))
        is_given = "max_length" in type_.options or bool(type_.args)
        return replace(column, length=size(0, "length", "max_length") or (None if is_given else usual))
    if column.family == "decimal":
        precision, scale = size(0, "precision", "max_digits"), size(1, "scale", "decimal_places")
        return replace(column, precision=precision, scale=scale or 0)
    return replace(column, bits=64) if "unsigned" in type_.options else column


def _alchemy_attribute(name: str, own: Declaration, annotation: Value | None) -> Attribute:
    hinted = _inside(annotation, "Mapped") or (annotation if own.type_name == "Field" else None)
    optional = _inside(hinted, "Optional")
    written = [*filter(None, [own.options.get("type_")]), *(arg for arg in own.args if not isinstance(arg, Cell))]
    source = written[0] if written else optional or hinted
    if isinstance(source, Declaration):
        type_ = source
    elif isinstance(source, Instance) and source.is_enum:
        type_ = Declaration(type_name="Enum", args=[source])
    else:
        length = own.options.get("max_length") or unknown()
        type_ = Declaration(type_name=imported_name(source), library="sqlalchemy", options={"length": length})
    is_key = own.option(None, "primary_key") is True
    # An alias may stand for an optional type.
    is_required = is_key or (own.type_name != "Column" and imported_name(hinted) not in ("", "Any"))
    nullable = own.option(None, "nullable", True) if "nullable" in own.options else not is_required
    column = _column(name, type_, nullable is not False)
    if type_.type_name.lower() == "enum":
        column = replace(column, allowed=_labels(type_.args))
    # Sequence(), Identity() and Computed() come as unknown values.
    is_filled = any(isinstance(arg, Cell) and not arg.term.is_literal for arg in own.args)
    return Attribute(column, type_, _has_default(own) or is_filled, is_key)


def _sqlmodel_column(given: Value | None) -> Declaration:
    written = given.attributes if isinstance(given, Instance) else {"default": given} if given else {}
    options = {key: value for key, value in written.items() if not is_ellipsis(value)}
    if isinstance(column := options.get("sa_column"), Declaration):
        defaults = {key: value for key, value in options.items() if key in _DEFAULTS and presence(value) is not FALSE}
        return replace(column, options=column.options | defaults)
    if "sa_column_kwargs" in options:
        options["server_default"] = unknown()
    types = [options["sa_type"]] if "sa_type" in options else []
    return Declaration(type_name="Field", library="sqlalchemy", args=types, options=options)


def _attributes(name: str, own: Declaration) -> dict[str, Attribute]:
    is_key = own.option(None, "primary_key") is True or own.option(None, "pk") is True
    if own.library == "mongoengine":
        nullable = own.option(None, "required") is not True
    else:
        nullable = "null" in own.options and own.option(None, "null") is not False
    if own.options.keys() & {"auto_now", "auto_now_add"} or type_word(own.type_name) in ("manytomany", "generated"):
        return {name: Attribute(Column(name), Declaration(type_name="ignored"), True)}
    if type_word(own.type_name) in _RELATIONS:
        target = model_of(own.args[0] if own.args else own.options.get("to"))
        keys = [key.declared for key in target.columns.values() if key.is_key] if target else []
        type_ = keys[0] if keys and "to_field" not in own.options else Declaration(type_name="ignored")
        key = Attribute(_column(f"{name}_id", type_, nullable), type_, True)
        return {name: Attribute(Column(name), replace(own, type_name="relation"), True), f"{name}_id": key}
    is_blank = own.library == "django" and _sql_type(own.type_name) == "TEXT"
    return {name: Attribute(_column(name, own, nullable), own, _has_default(own) or is_blank, is_key)}


def _with_keys(model: Model) -> Model:
    """The database numbers a key that is one integer, and a key's default replaces None."""
    keys = [name for name, own in model.columns.items() if own.is_key]
    if not keys and model.library != "sqlalchemy":
        type_ = Declaration(type_name="ObjectId" if model.library == "mongoengine" else "BigAutoField")
        model.columns["id"] = Attribute(_column("id", type_, True), type_, True, True)
    for name in keys:
        own = model.columns[name]
        if own.has_default or (len(keys) == 1 and own.column.family in ("integer", "unknown")):
            model.columns[name] = replace(own, column=replace(own.column, nullable=True), has_default=True)
    return model


def _has_default(own: Declaration) -> bool:
    return any(presence(own.options[name]) is not FALSE for name in _DEFAULTS if name in own.options)


def _labels(args: list[Value]) -> tuple[str, ...]:
    """The analysis takes a member of an enum for its value, so both names and values count."""
    if args and isinstance(enum := args[0], Instance) and enum.is_enum:
        labels = [label for name, value in enum.members().items() for label in (name, plain(value))]
    else:
        labels = list(plain(Items(args), ()))
    return tuple(dict.fromkeys(map(str, labels))) if all(isinstance(label, str) for label in labels) else ()


def _inside(type_: Value | None, wrapper: str) -> Value | None:
    return type_.attributes.get("<0>") if isinstance(type_, Instance) and type_.type_name == wrapper else None
