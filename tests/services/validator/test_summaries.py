import json
from itertools import count

from prismadv.suites.suite import Suite
from prismadv.tables import decode_records, table_of_records
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.validator.summaries import MAX_ROWS, Summariser
from tests.support.history import POSITIVE, SUITE, rides


def test_a_field_that_no_check_reads_is_summarised_and_a_large_batch_is_sampled():
    table, _ = decode_records([json.dumps(ride).encode() for ride in rides(0, count=2 * MAX_ROWS)], SUITE.columns)
    summary = Summariser(ValidatorSettings()).summary(SUITE, table)
    assert (summary.rows, summary.fields["city"].categories) == (2 * MAX_ROWS, {"Oslo": MAX_ROWS})


def test_masking_leaves_only_counts():
    table = table_of_records([{"fare": -4711, "city": "Oslo"}])
    told, masked = (Summariser(ValidatorSettings(mask_values=mask)).summary(SUITE, table) for mask in (False, True))
    assert all(value in told.model_dump_json(exclude={"at"}) for value in ("4711", "Oslo"))
    assert not any(value in masked.model_dump_json(exclude={"at"}) for value in ("4711", "Oslo", "mean"))
    assert (masked.fields["fare"].kinds, masked.suspicions[POSITIVE.id].exceptions) == ({"integer": 1}, 1)


def test_summaries_keep_to_their_share_of_the_time_and_every_task_gets_its_turn():
    """Each reading of the clock takes 10 ms, and so does a summary."""
    ticks, table = count(), table_of_records(rides(0, count=3))
    summariser = Summariser(ValidatorSettings(), lambda: next(ticks) / 100)
    suites = [SUITE] * 9 + [Suite(task="quiet", constraints=[])]
    made = [suite.task for suite in suites * 300 if summariser.summary(suite, table)]
    assert 0.025 < len(made) / next(ticks) < 0.032
    assert abs(made.count("quiet") - made.count("billing")) <= 2


def test_a_share_of_zero_turns_them_off():
    assert Summariser(ValidatorSettings(summary_share=0)).summary(SUITE, table_of_records(rides(0))) is None
