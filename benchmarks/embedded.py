"""The embedded engine beside Pandera and Great Expectations: python benchmarks/embedded.py SAMPLE.csv

Every contender builds its checks once and gets the table in its own library's form.
"""

import os
import sys
from functools import partial

from workload import median_seconds, report, resample, spoilt, suites, tasks_for

from prismadv import Validator


def prismadv(tasks):
    validator = Validator(suites(tasks))
    return lambda table: [verdict.decision == "pass" for verdict in validator.validate(table)]


def pandera(module, tasks):
    from pandera.errors import SchemaErrors

    def schema(checks):
        columns = {name: module.Column(checks=module.Check.in_range(*ends)) for name, ends in checks.ranges.items()}
        tests = [module.Check.isin(checks.members), module.Check.str_matches(checks.pattern)]
        return module.DataFrameSchema(columns | {checks.text_column: module.Column(checks=tests, nullable=True)})

    def passes(schema, table):
        try:
            schema.validate(table, lazy=True, inplace=True)
        except SchemaErrors:
            return False
        return True

    schemas = [schema(checks) for checks in tasks]
    return lambda table: [passes(schema, table) for schema in schemas]


def great_expectations(tasks):
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations import expectations as expect
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    batches = context.data_sources.add_pandas("memory").add_dataframe_asset("rows")
    definition = batches.add_batch_definition_whole_dataframe("all")

    def suite(number, checks):
        expectations = [
            expect.ExpectColumnValuesToBeInSet(column=checks.text_column, value_set=checks.members),
            expect.ExpectColumnValuesToMatchRegex(column=checks.text_column, regex=checks.pattern),
        ]
        for name, (low, high) in checks.ranges.items():
            expectations.append(expect.ExpectColumnValuesToNotBeNull(column=name))
            expectations.append(expect.ExpectColumnValuesToBeBetween(column=name, min_value=low, max_value=high))
        return gx.ExpectationSuite(f"task{number}", expectations)

    def validate(table):
        batch = definition.get_batch({"dataframe": table})
        return [batch.validate(suite).success for suite in built]

    built = [suite(number, checks) for number, checks in enumerate(tasks)]
    return validate


def main(sample_file):
    import pandera.pandas as on_pandas
    import pandera.polars as on_polars

    tasks = tasks_for(sample_file)
    for rows, rounds in ((10_000, 9), (1_000_000, 5)):
        table = resample(sample_file, rows)
        contenders = {
            "PrismaDV": (prismadv(tasks), lambda table: table),
            "PrismaDV from Arrow": (prismadv(tasks), lambda table: table.to_arrow()),
            "PrismaDV from pandas": (prismadv(tasks), lambda table: table.to_pandas()),
            "Pandera on Polars": (pandera(on_polars, tasks), lambda table: table),
            "Pandera on pandas": (pandera(on_pandas, tasks), lambda table: table.to_pandas()),
        }
        if rows == 10_000:
            contenders["Great Expectations"] = (great_expectations(tasks), lambda table: table.to_pandas())
        for name, (validate, convert) in contenders.items():
            assert not validate(convert(spoilt(table, tasks)))[0], f"{name} missed a fault"
            assert all(validate(convert(table))), f"{name} rejected clean rows"
        for title, batch in ((f"{rows:,} clean rows", table), (f"{rows:,} rows, one bad", spoilt(table, tasks))):
            runs = {name: partial(validate, convert(batch)) for name, (validate, convert) in contenders.items()}
            report(title, median_seconds(runs, rounds))


if __name__ == "__main__":
    main(sys.argv[1])
