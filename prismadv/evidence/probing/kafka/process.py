"""Start the user's consumer away from their cluster, and end it with all that it started. This is no sandbox."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL

from prismadv.errors import TaskError

PLACEHOLDER = re.compile(r"\{(task|broker|topic|output_topic|dead_letter_topic|registry)\}")
_OF_KAFKA = re.compile(r"KAFKA|BOOTSTRAP|BROKER|CONFLUENT|REDPANDA|SCHEMA_?REGISTRY", re.IGNORECASE)
_ADDRESS = re.compile(r"(SERVERS?|BROKERS?|BOOTSTRAP|_LIST|UR[LI]S?|HOSTS?|ADDR(ESS)?(ES)?|ENDPOINTS?|SEEDS?)$")
_ACCESS = re.compile(r"SASL|SSL|TLS|SECUR|JAAS|PASS|SECRET|TOKEN|USER|API_?KEY|AUTH")
_IN_OPTIONS = re.compile(r"(?i)(bootstrap[._-]?servers?=)\S+")
# The quick compiler alone halves a JVM's start.
_JAVA_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions -XX:TieredStopAtLevel=1 -XX:-UsePerfData -XX:+NeverActAsServerClassMachine"
)
# Its input ends when this process does, even by SIGKILL.
_GUARD = 'read _; kill -s KILL -- "-$0"'


class Process:
    def __init__(self, words: Sequence[str], places: Mapping[str, str]) -> None:
        """`places` fills the placeholders."""
        arguments = [PLACEHOLDER.sub(lambda name: places[name[1]], word) for word in words]
        try:
            self._child = subprocess.Popen(
                arguments,
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment(os.environ, places),
                start_new_session=True,
            )
        except OSError as error:
            raise TaskError(f"cannot run the consumer: {error}") from error
        guard = ["/bin/sh", "-c", _GUARD, str(self._child.pid)]
        self._guard = subprocess.Popen(guard, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)
        assert self._child.stdout is not None
        self.log = self._child.stdout
        os.set_blocking(self.log.fileno(), False)

    @property
    def ending(self) -> str | None:
        """None while it runs."""
        code = self._child.poll()
        return None if code is None else f"signal {-code}" if code < 0 else f"exit status {code}"

    def signal(self, number: int) -> None:
        with suppress(OSError):
            os.killpg(self._child.pid, number)

    def stop(self) -> None:
        # A wrapper such as `timeout` puts its child in another group.
        for pid in list(_descendants(self._child.pid)) if self.ending is None else ():
            with suppress(OSError):
                os.kill(pid, SIGKILL)
        self.signal(SIGKILL)
        with self._child, self._guard:  # Leaving each closes its pipes and waits for it.
            self._guard.kill()


def environment(inherited: Mapping[str, str], places: Mapping[str, str]) -> dict[str, str]:
    """An address is replaced and not removed, since the consumer's default may be a real cluster too."""
    kept = {}
    for name, value in inherited.items():
        is_kafkas = _OF_KAFKA.search(name)
        if name.startswith("PRISMADV_") or (is_kafkas and _ACCESS.search(name.upper())):
            continue
        if is_kafkas and (_ADDRESS.search(name.upper()) or re.fullmatch(r"[\w.:/,-]+:\d{2,5}", value)):
            value = places.get("registry", "") if "REGISTRY" in name.upper() else places["broker"]
        kept[name] = _IN_OPTIONS.sub(rf"\g<1>{places['broker']}", value)
    java = f"{_JAVA_OPTIONS} {places.get('java_options', '')} {kept.get('JAVA_TOOL_OPTIONS', '')}".strip()
    return kept | {"PYTHONUNBUFFERED": "1", "NO_COLOR": "1", "JAVA_TOOL_OPTIONS": java}


def _descendants(pid: int) -> Iterator[int]:
    """Known on Linux alone."""
    with suppress(OSError):
        for file in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError):
                for child in map(int, file.read_text().split()):
                    yield child
                    yield from _descendants(child)
