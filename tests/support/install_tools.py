"""Installs the programs that the tests run, unless they are on PATH.

python -m tests.support.install_tools [PROGRAM...]
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from ctypes.util import find_library
from getpass import getuser
from pathlib import Path
from tempfile import TemporaryDirectory

TOOLS = Path(__file__).parents[2] / ".venv" / "tools"

_FROM_CONDA_FORGE = {
    "etcd": "etcd>=3.4",
    "go": "go-nocgo>=1.23",
    "helm": "kubernetes-helm>=3.17",
    "javac": "openjdk=17",
    "kube-apiserver": "kubernetes-server>=1.30",
    "mvn": "maven",
    "npm": "nodejs>=20",
    "openssl": "openssl",
    "prometheus": "prometheus>=2.34",
    "ps": "procps-ng",
}
# Kafka needs Java 17 or later, and Spark 3.5 takes none later.
_VERSIONS = {
    "javac": (["javac", "-version"], r"javac 17\b"),
    "go": (["go", "version"], r"go1\.(2[3-9]|[3-9]\d)"),
    "npm": (["node", "--version"], r"v(1[89]|[2-9]\d)\."),
}


def use_installed_tools():
    os.environ["PATH"] = os.pathsep.join([str(TOOLS / "bin"), os.environ.get("PATH", os.defpath)])
    if (TOOLS / "bin" / "javac").exists():
        os.environ["JAVA_HOME"] = str((TOOLS / "bin" / "javac").resolve().parents[1])


def _is_usable(program):
    # Playwright's driver needs libatomic.
    if not shutil.which(program) or (program == "chromium" and shutil.which("apt-get") and not find_library("atomic")):
        return False
    command, pattern = _VERSIONS.get(program, (["true"], ""))
    return re.search(pattern, subprocess.run(command, capture_output=True, text=True).stdout) is not None


async def _install_from_conda_forge(programs):
    from rattler import VirtualPackage, install, solve

    # Whatever is not asked for again would be removed.
    kept = [program for program in _FROM_CONDA_FORGE if (TOOLS / "bin" / program).exists()]
    packages = [_FROM_CONDA_FORGE[program] for program in {*programs, *kept}]
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, TOOLS, show_progress=False)


def _unpack_promtool():
    """conda-forge's Prometheus comes without it. Unpacking Debian's package needs no root."""
    with TemporaryDirectory() as scratch:
        Path(scratch, "lists", "partial").mkdir(parents=True)
        options = [f"APT::Sandbox::User={getuser()}", f"Dir::State::lists={scratch}/lists", f"Dir::Cache={scratch}"]
        apt = ["apt-get", "-qq", *(f"-o{option}" for option in options)]
        subprocess.run([*apt, "update"], check=True)
        # Later releases give promtool a package of its own.
        if subprocess.run([*apt, "download", "promtool"], cwd=scratch, capture_output=True).returncode:
            subprocess.run([*apt, "download", "prometheus"], cwd=scratch, check=True)
        subprocess.run(["dpkg", "-x", next(Path(scratch).glob("*.deb")), scratch], check=True)
        (TOOLS / "bin").mkdir(parents=True, exist_ok=True)
        shutil.move(Path(scratch, "usr", "bin", "promtool"), TOOLS / "bin")


def _install_chromium():
    """The only program that goes into the system, since it needs dozens of the system's libraries."""
    apt = [*([] if os.geteuid() == 0 else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    subprocess.run([*apt, "update"], check=True)
    packages = ["--no-install-recommends", "chromium", "libatomic1"]
    subprocess.run([*apt, "install", *packages], check=True, stdout=subprocess.DEVNULL)


_FROM_DEBIAN = {"promtool": _unpack_promtool, "chromium": _install_chromium}


def main(programs):
    use_installed_tools()
    missing = [program for program in programs or [*_FROM_CONDA_FORGE, *_FROM_DEBIAN] if not _is_usable(program)]
    if missing:
        print("Installing", ", ".join(missing), flush=True)
    if from_conda_forge := [program for program in missing if program in _FROM_CONDA_FORGE]:
        asyncio.run(_install_from_conda_forge(from_conda_forge))
    for program in filter(_FROM_DEBIAN.__contains__, missing):
        if not shutil.which("apt-get"):
            sys.exit(f"The tests need {program} on PATH, or apt-get to fetch it.")
        _FROM_DEBIAN[program]()


if __name__ == "__main__":
    main(sys.argv[1:])
