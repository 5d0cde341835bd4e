"""The regular expressions by which Deequ 2.0.7 (Apache-2.0) defines its types and its `contains` checks."""

_INTEGRAL = r"[-+]? ?\d+"
_FRACTIONAL = _INTEGRAL + r"(?:\.\d+|(?:\.\d+)?[Ee][-+]?\d+)"
_NUMERIC, _BOOLEAN = f"{_INTEGRAL}|{_FRACTIONAL}", "true|false"
TYPES = {"Integral": _INTEGRAL, "Fractional": _FRACTIONAL, "Numeric": _NUMERIC, "Boolean": _BOOLEAN}
NO_STRING = f"{_NUMERIC}|{_BOOLEAN}"

_ATOM = r"[a-z0-9!#$%&'*+/=?^_`{|}~-]+"
_ESCAPED = r"\\[\x01-\x09\x0b\x0c\x0e-\x7f]"
_QUOTED = rf'"(?:[\x01-\x08\x0b\x0c\x0e-\x1f\x21\x23-\x5b\x5d-\x7f]|{_ESCAPED})*"'
_LABEL = "[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_OCTET = "25[0-5]|2[0-4][0-9]|[01]?[0-9][0-9]?"
_TAGGED = rf"[a-z0-9-]*[a-z0-9]:(?:[\x01-\x08\x0b\x0c\x0e-\x1f\x21-\x7f]|{_ESCAPED})+"
_ADDRESS = rf"\[(?:(?:{_OCTET})\.){{3}}(?:{_OCTET}|{_TAGGED})\]"

CONTAINS = {
    "containsEmail": rf"(?:{_ATOM}(?:\.{_ATOM})*|{_QUOTED})@(?:(?:{_LABEL}\.)+{_LABEL}|{_ADDRESS})",
    "containsURL": r"(https?|ftp)://[^\s/$.?#].[^\s]*",
    "containsSocialSecurityNumber": "|".join(
        r"(?!219_09_9999|078_05_1120)(?!666|000|9\d{2})\d{3}_(?!00)\d{2}_(?!0{4})\d{4}".replace("_", gap)
        for gap in ("-", " ", "")
    ),
    "containsCreditCardNumber": (
        r"\b(?:3[47]\d{2}([ -]?)\d{6}\1\d|(?:(?:4\d|5[1-5]|65)\d{2}|6011)([ -]?)\d{4}\2\d{4}\2)\d{4}\b"
    ),
}
