"""The standard library's parsers of UUIDs, addresses, base64 and hexadecimal text."""

from prismadv.evidence.code.operations.registry import FUNCTIONS, Call
from prismadv.evidence.code.symbolic import forms, kinds
from prismadv.evidence.code.values import Value, is_record, unknown

_FORMS = {"UUID": forms.UUID, "IPv4Address": forms.IPV4_ADDRESS, "ip_address": forms.IP_ADDRESS}


@FUNCTIONS.named("uuid.UUID ipaddress.ip_address ipaddress.IPv4Address")
def _parse(call: Call[None]) -> Value:
    cell, name = call.cell(0, "hex", "address"), call.short_name
    reason = f"the task parses it with {name}"
    call.state.require_present(cell, "TypeError" if name == "UUID" else "ValueError", reason)
    if name == "UUID":
        call.state.require_kind(cell, kinds.TEXT | kinds.NOTHING, "AttributeError", reason)
    if cell.term.kind == "text" or cell.term.places:
        call.state.crash(forms.misreads(cell.term, _FORMS[name]), "ValueError", reason)
    return call.unknown()


@FUNCTIONS.named("b64decode standard_b64decode urlsafe_b64decode decodebytes", of="base64")
@FUNCTIONS.named("binascii.a2b_base64 binascii.unhexlify bytes.fromhex bytearray.fromhex")
def _decode(call: Call[None]) -> Value:
    given, cell = call.value(0, "s"), call.cell(0, "s")
    if is_record(given) or not cell.term.columns:
        return given  # The record's own bytes, on their way to being decoded.
    extra = "_\\-" if "urlsafe" in call.name else "!-<>-~" if call.arg(1, "altchars") else ""
    form = forms.HEXADECIMAL if "hex" in call.name else forms.base64(extra, call.option(2, "validate") is True)
    reason = f"the task decodes it as {form.noun}"
    call.state.require_present(cell, "TypeError", reason)
    call.state.require_kind(cell, kinds.TEXT, "TypeError", reason)
    call.state.crash(forms.misreads(cell.term, form), "ValueError", reason, cell.rows)
    if any(_holds_json(text) for place in cell.term.places for text in place.values[:1]):
        call.lost("no check can look into JSON that is encoded as base64")
    return unknown(cell, kind="text")


def _holds_json(text: object) -> bool:
    return isinstance(text, str) and text.startswith(("eyJ", "ewo", "W3s"))  # As `{"`, `{\n` and `[{` are encoded.
