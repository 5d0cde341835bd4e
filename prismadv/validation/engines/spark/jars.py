"""Java libraries, resolved once by the user's own Maven, so that their mirror and proxy apply."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from prismadv.documents import content_hash
from prismadv.errors import EngineError

# PyDeequ 1.7 names 2.0.21, which did not resolve from the Maven mirror that we test with. Every analyzer that we use
# is in 2.0.7. PRISMADV_DEEQU_JARS takes another version.
DEEQU = "com.amazon.deequ:deequ:2.0.7-spark-3.5"

_COORDINATE = re.compile(r"([\w.-]+):([\w.-]+):([\w.-]+)(?::([\w.-]+):([\w.-]+))?")
_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
_TIMEOUT_SECONDS = 900


def resolve_jars(coordinates: Sequence[str], *, transitive: bool) -> Path:
    """A cached folder that holds the jars of these `group:artifact:version[:type:classifier]` coordinates."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "prismadv" / "jars" / content_hash([sorted(coordinates), transitive])
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix="resolving-") as scratch:
            jars = _run_maven(coordinates, transitive, Path(scratch))
            # The rename is atomic: a concurrent caller sees no folder or a whole one, and the first to finish wins.
            jars.rename(folder)
    except OSError as error:
        if not folder.is_dir():
            raise EngineError(f"cannot keep jars in {folder.parent}: {error.strerror}") from error
    return folder


def deequ_jars() -> list[Path]:
    local = os.environ.get("PRISMADV_DEEQU_JARS")
    folder = Path(local) if local else resolve_jars([DEEQU], transitive=False)
    jars = sorted(folder.resolve().glob("*.jar"))
    if not jars:
        raise EngineError(f"{folder} holds no jar; it must hold {DEEQU}")
    return jars


def require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        raise EngineError("Java was not found: install Java 17, and put it on PATH or name it in JAVA_HOME")


def _run_maven(coordinates: Sequence[str], transitive: bool, scratch: Path) -> Path:
    wanted = ", ".join(coordinates)
    (scratch / "pom.xml").write_text(_pom(coordinates, transitive), encoding="utf-8")
    maven = shutil.which("mvn")
    if maven is None:
        raise EngineError(f"Maven is needed once to fetch {wanted}, but mvn is not on PATH")
    require_java()
    command = [maven, "--batch-mode", "--quiet", _GOAL, "-DoutputDirectory=jars", "-DincludeScope=runtime"]
    try:
        run = subprocess.run(command, cwd=scratch, capture_output=True, text=True, timeout=_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise EngineError(f"Maven did not fetch {wanted} within {_TIMEOUT_SECONDS} s") from error
    if run.returncode != 0:
        cause = re.search(r"\[ERROR\] (.+)", run.stdout)
        raise EngineError(f"Maven could not fetch {wanted}: {cause[1] if cause else run.stderr.strip()}")
    return scratch / "jars"


def _pom(coordinates: Sequence[str], transitive: bool) -> str:
    exclusions = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
    dependencies = ""
    for coordinate in coordinates:
        parts = _COORDINATE.fullmatch(coordinate)
        if parts is None:
            raise EngineError(f"{coordinate!r} is not a Maven coordinate of the form group:artifact:version")
        variant = f"<type>{parts[4]}</type><classifier>{parts[5]}</classifier>" if parts[4] else ""
        dependencies += (
            f"<dependency><groupId>{parts[1]}</groupId><artifactId>{parts[2]}</artifactId>"
            f"<version>{parts[3]}</version>{variant}{'' if transitive else exclusions}</dependency>"
        )
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>prismadv</groupId><artifactId>jars</artifactId>"
        f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
    )
