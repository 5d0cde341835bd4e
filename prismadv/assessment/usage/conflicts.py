"""Needs of two consumers that no value of a field can meet together. Only those that can be proved are named."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations, product
from typing import NamedTuple

from prismadv.assessment.usage.result import Claim, Conflict, Need
from prismadv.interchange.export.record_logic import SORTS, Statement, all_of, is_possible, leaves, negated, of_sorts
from prismadv.interchange.export.record_rules import RecordRule, RecordRules
from prismadv.interchange.export.result import InexpressibleError
from prismadv.suites.constraints.constraint import Constraint
from prismadv.tables.grouping import grouped


class Demand(NamedTuple):
    constraint: Constraint
    need: Need


class _Side(NamedTuple):
    consumers: list[str]
    rules: list[tuple[RecordRule, Need]]

    @property
    def statement(self) -> Statement:
        return all_of(*(rule.statement for rule, _ in self.rules))

    def claim(self, records: Statement) -> Claim:
        needs = (need for rule, need in self.rules if is_possible(all_of(records, negated(rule.statement))))
        return Claim(consumers=tuple(self.consumers), needs=tuple(needs))


def conflicts_on(field: str, demands: Mapping[str, Sequence[Demand]], rules: RecordRules) -> Iterator[Conflict]:
    sides = _sides(demands, rules) if len(demands) > 1 else []
    needs = [rule.need for side in sides for rule, _ in side.rules]
    # Two consumers that take different types may both take null, which is no way to send a value.
    has_value = all_of(*(of_sorts(leaf.path, SORTS[2:]) for need in needs for leaf in leaves(need)))
    if is_possible(all_of(has_value, *needs), when_unsure=False):
        return
    for first, second in combinations(sides, 2):
        one, other = first.statement, second.statement
        if is_possible(all_of(has_value, *(rule.need for rule, _ in first.rules + second.rules)), when_unsure=False):
            continue
        for (left, _), (right, _) in product(first.rules, second.rules):
            records = all_of(has_value, left.when, right.when)
            is_met_alone = all(is_possible(all_of(records, side), when_unsure=False) for side in (one, other))
            if is_met_alone and not is_possible(all_of(records, one, other)):
                yield Conflict(field=field, sides=(first.claim(records), second.claim(records)))
                break


def _sides(demands: Mapping[str, Sequence[Demand]], rules: RecordRules) -> list[_Side]:
    """Consumers with the same demands stand together."""
    alike = grouped((frozenset(demand.constraint.id for demand in own), consumer) for consumer, own in demands.items())
    sides = [_Side(consumers, []) for consumers in alike.values()]
    for side in sides:
        for constraint, need in demands[side.consumers[0]]:
            with suppress(InexpressibleError):
                side.rules.append((rules.rule(constraint), need))
    return sides
