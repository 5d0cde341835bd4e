"""The process in which batches are decoded, evaluated and summarised. It knows nothing of Kafka."""

import gc
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from polars.exceptions import PanicException

from prismadv.errors import InputError, PrismaDVError
from prismadv.suites.suite import Suite
from prismadv.suites.verdict import Verdict
from prismadv.tables import Table, decode_records, read_table
from prismadv.validation.engines import create_engine
from prismadv.validation.engines.spark.sharing import enter
from prismadv.validation.references import LiveKeys, LiveTable
from prismadv.validation.splitting import SplitVerdict
from prismadv.validation.validator import Validator
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.runtime.children import Message, answer_parent
from prismadv_services.runtime.logs import configure_logging
from prismadv_services.validator.findings import Finding, unpacked
from prismadv_services.validator.summaries import Summariser

_VALIDATORS_KEPT = 256
_WARM_UP = {"task": "warm-up", "constraints": [{"label": "n", "metric": {"kind": "compliance", "predicate": "n > 0"}}]}

_Versions = tuple[tuple[str, str], ...]
_LiveTables = frozenset[tuple[str, tuple[str, ...], str]]


class _Worker:
    def __init__(self) -> None:
        self._suites: dict[str, Suite] = {}
        self._references: dict[str, Table] = {}
        self._keys: dict[str, LiveKeys] = {}
        self._validator = lru_cache(_VALIDATORS_KEPT)(self._new_validator)
        self._masks = False

    def answer(self, request: Message, body: bytes) -> Message:
        try:
            match request.pop("do"):
                case "start":
                    return self._start(**request)
                case "refer":
                    return self._refer(body, **request)
                case "learn":
                    # A stream carries one table, and the others serve only for look-ups.
                    self._suites |= {s.task: s.of_table() for s in map(Suite.model_validate, request["suites"])}
                    return {}
                case "change":
                    return self._change(body, **request)
                case "forget":
                    return self._forget(**request)
                case _:
                    return self._evaluate(body, **request)
        except (Exception, PanicException) as error:
            is_told = isinstance(error, PrismaDVError) and not self._masks
            return {"failure": str(error) if is_told else f"the engine failed with {type(error).__name__}"}

    def _start(self, settings: Message, door: Message | None) -> Message:
        chosen = ValidatorSettings.model_construct(**settings)
        configure_logging(chosen, "validator")
        thread = door and enter(**door)
        self._engine, self._is_spark = create_engine(chosen.engine), chosen.engine == "spark"
        self._summariser, self._masks = Summariser(chosen), chosen.mask_values
        # The first evaluation takes long, above all in a new JVM, which must not count against a suite's time limit.
        suite, (table, _) = Suite.model_validate(_WARM_UP), decode_records([b'{"n": 0}'])
        Validator([suite], self._engine).validate(table)
        Finding(decision="pass", summary=Summariser(chosen).summary(suite, table))
        return {"thread": thread}

    def _refer(self, body: bytes, name: str, file: str, is_sent: bool) -> Message:
        with TemporaryDirectory(prefix="prismadv-") as folder:
            copy = Path(folder, Path(file).name)
            copy.write_bytes(body)
            self._references[name] = read_table(copy if is_sent else file)
        return {}

    def _change(self, body: bytes, table: str, width: int, added: int, removed: int) -> Message:
        rows = unpacked(body, added + removed)
        self._keys.setdefault(table, LiveKeys(width)).change(rows[:added], rows[added:])
        return {}

    def _forget(self, tables: list[str]) -> Message:
        self._keys = {table: keys for table, keys in self._keys.items() if table not in tables}
        self._validator.cache_clear()
        return {}

    def _evaluate(
        self,
        body: bytes,
        versions: dict[str, str],
        splitting: list[str],
        counts: list[int],
        file: str | None,
        tables: Sequence[tuple[str, list[str], str]] = (),
    ) -> Message:
        """Of a file, or of batches of so many texts. `tables` has the name, columns and id of each that changes."""
        live = frozenset((name, tuple(columns), table) for name, columns, table in tables)
        validator = self._validator(tuple(versions.items()), frozenset(splitting), live)
        if file is not None:
            try:
                in_place = self._is_spark and not live
                verdicts = validator.validate_in_place(file) if in_place else validator.validate(read_table(file))
            except InputError:
                return {"batches": [self._part({0: "the referenced file cannot be read as a table"})]}
            return {"batches": [self._part({}, verdicts)]}
        try:
            texts, ends = unpacked(body, sum(counts)), pairwise(accumulate(counts, initial=0))
            decoded = [decode_records(texts[start:end], validator.columns) for start, end in ends]
        except (Exception, PanicException) as error:
            # It would fail again on every try, so each task's policy decides, and the source goes on.
            return {"failure": f"decoding the batch failed with {type(error).__name__}"}
        each = iter(validator.validate_each([table for table, _ in decoded if table.rows]))
        return {"batches": [self._part(causes, next(each) if table.rows else (), table) for table, causes in decoded]}

    def _part(self, causes: dict[int, str], verdicts: Sequence[Verdict] = (), table: Table | None = None) -> Message:
        findings = [self._unchecked(verdict) or self._finding(verdict, table) for verdict in verdicts]
        return {"undecodable": list(causes.items()), "findings": findings}

    def _new_validator(self, versions: _Versions, splitting: frozenset[str], live: _LiveTables) -> Validator:
        suites = [self._suites[task] for task, _ in versions]
        tables = {
            name: LiveTable({columns: self._keys[table] for same, columns, table in live if same == name})
            for name, _, _ in live
        }
        return Validator(suites, self._engine, {**self._references, **tables}, splitting=splitting)

    def _finding(self, verdict: Verdict, table: Table | None) -> Message:
        return Finding(
            decision=verdict.decision,
            rows=verdict.rows,
            checks=len(verdict.results),
            results=tuple(result for result in verdict.results if result.status in ("violated", "error")),
            held=verdict.held if isinstance(verdict, SplitVerdict) else None,
            summary=self._summariser.summary(self._suites[verdict.task], table),
        ).model_dump(mode="json")

    def _unchecked(self, verdict: Verdict) -> str | None:
        """A pass means nothing if a blocking check could not run. An engine's words may quote a value."""
        errors = (result for result in verdict.results if result.status == "error" and result.severity == "error")
        if verdict.decision != "pass" or (error := next(errors, None)) is None:
            return None
        return f"a check could not run: {error.label}" + ("" if self._masks else f": {error.detail}")


if __name__ == "__main__":
    # A batch is many thousand containers with no cycle among them, which the collector would walk again and again.
    gc.set_threshold(200_000)
    answer_parent(_Worker().answer)
