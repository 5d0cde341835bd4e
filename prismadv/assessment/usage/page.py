"""Fields against consumers, on one page that needs nothing else."""

from prismadv.assessment.report.page import render_template
from prismadv.assessment.usage import wording
from prismadv.assessment.usage.result import Usage


def render_usage(usage: Usage) -> bytes:
    return render_template(
        __package__,
        usage=usage,
        wording=wording,
        titles={consumer.name: consumer.title for consumer in usage.consumers},
        contested={conflict.field for conflict in usage.conflicts},
        rows=((field, {reading.consumer: reading.access for reading in field.readers}) for field in usage.fields),
    )
