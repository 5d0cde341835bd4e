"""The first release's own code, out of the repository's history."""

import os
import subprocess
import sys
from pathlib import Path

FIRST_RELEASE = "70dc4368df09116e56e88695cc45a7a50fb143ed"
ROOT = Path(__file__).parents[2]


def exported(folder):
    """The environment in which Python finds the first release."""
    command = ["git", "-C", ROOT, "archive", FIRST_RELEASE, "prismadv", "services", "sifta", "examples"]
    archive = subprocess.run(command, capture_output=True, check=False)
    assert archive.returncode == 0, f"this test needs the repository's whole history: {archive.stderr}"
    Path(folder).mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    environment = {"PYTHONPATH": f"{folder}{os.pathsep}{folder / 'services'}"}
    where = "import prismadv_services, prismadv.errors as e; print(prismadv_services.__file__, e.__file__, sep='\\n')"
    found = subprocess.check_output([sys.executable, "-P", "-c", where], env=os.environ | environment, text=True)
    assert all(Path(file).is_relative_to(folder) for file in found.splitlines())
    return environment
