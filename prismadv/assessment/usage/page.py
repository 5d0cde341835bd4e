"""Fields against consumers, on one page that needs nothing else."""

from importlib.resources import files

from jinja2 import PackageLoader
from markupsafe import Markup

from prismadv.assessment.report.page import MAX_PAGE_BYTES, page_environment
from prismadv.assessment.usage import wording
from prismadv.assessment.usage.result import Usage
from prismadv.errors import InputError


def render_usage(usage: Usage) -> bytes:
    # The report's environment escapes users' text, and spells out its invisible characters.
    template = page_environment().overlay(loader=PackageLoader(__package__, "assets")).get_template("page.html")
    style, script = (
        Markup(files(__package__).joinpath("assets", f"page.{end}").read_text("utf-8")) for end in ("css", "js")
    )
    page = bytearray()
    for part in template.generate(
        usage=usage,
        wording=wording,
        titles={consumer.name: consumer.title for consumer in usage.consumers},
        contested={conflict.field for conflict in usage.conflicts},
        rows=((field, {reading.consumer: reading.access for reading in field.readers}) for field in usage.fields),
        style=style,
        script=script,
    ):
        page += part.encode()
        if len(page) > MAX_PAGE_BYTES:
            raise InputError(f"the page would be larger than the limit of {MAX_PAGE_BYTES // 2**20} MiB")
    return bytes(page)
