"""A table in a few lines, for a prompt."""

from prismadv.evidence.profile import profile_columns
from prismadv.model.briefing import MAX_TABLE_COLUMNS, as_json
from prismadv.tables import Table

_EXAMPLE_ROWS = 3
_MAX_LINE_LENGTH = 1000


def summarise(sample: Table, share_values: bool) -> str:
    options = sample.options
    lines = [
        f"{sample.rows} rows, with the separator {options.separator or ','!r}, in {options.encoding or 'utf-8'}; "
        f"missing values are written as {['', *(options.nulls or ())]}."
    ]
    columns = list(profile_columns(sample).items())[:MAX_TABLE_COLUMNS]
    lines += [f"{as_json(name)}: {column.describe(share_values)}" for name, column in columns]
    if share_values:
        lines += ["Example rows:", *sample.frame.head(_EXAMPLE_ROWS).write_ndjson().splitlines()]
    return "\n".join(line[:_MAX_LINE_LENGTH] for line in lines)
