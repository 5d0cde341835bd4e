"""A rendered pod's container as a local process: the kubelet's part, with a folder for the file system."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from tests.helm.chart import ROOT

_IMAGE_FOLDER = "/opt/prismadv"


def instructions(keyword):
    """The arguments of the Dockerfile's instructions of this kind."""
    text = (ROOT / "services" / "Dockerfile").read_text().replace("\\\n", " ")
    return [shlex.split(line) for line in re.findall(rf"^{keyword} (.+)$", text, re.MULTILINE)]


def bake_jars(folder):
    """Run the Dockerfile's own command, with `folder` in the place of the image's."""
    (command,) = (command for command in instructions("RUN") if "deequ_jars" in " ".join(command))
    arguments = [argument.replace(_IMAGE_FOLDER, str(folder)) for argument in command[1:]]
    subprocess.run([sys.executable, *arguments], check=True)


class Container:
    def __init__(self, name, pod, folder, image, secrets):
        (self._spec,) = pod["containers"]
        self._places = {_IMAGE_FOLDER: image}
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in self._spec["volumeMounts"]:
            volume = volumes[mount["name"]]
            claim = volume.get("persistentVolumeClaim", {}).get("claimName")
            place = self._places[mount["mountPath"]] = folder / claim if claim else folder / name / mount["name"]
            place.mkdir(parents=True, exist_ok=True)
            for source in volume.get("projected", {}).get("sources", []):
                for item in source["secret"]["items"]:
                    (place / item["path"]).parent.mkdir(exist_ok=True)
                    (place / item["path"]).write_text(secrets[source["secret"]["name"]][item["key"]])
        self._log = folder / name / "log"
        self.environment = self._environment({"metadata.name": name, "status.podIP": "127.0.0.1"})
        self.process = None

    def _environment(self, fields):
        given = dict(pair.split("=", 1) for pairs in instructions("ENV") for pair in pairs)
        for variable in self._spec["env"]:
            if "valueFrom" in variable:
                given[variable["name"]] = fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]
            else:
                given[variable["name"]] = re.sub(
                    r"\$\$|\$\((\w+)\)", lambda m: given.get(m[1], m[0]) if m[1] else "$", variable["value"]
                )
        environment = {name: self._mapped(value) for name, value in given.items()}
        # The image's Python and Java are this machine's.
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return environment | {name: os.environ[name] for name in ["JAVA_HOME"] if name in os.environ}

    def _mapped(self, text):
        return re.sub("|".join(map(re.escape, self._places)), lambda match: str(self._places[match[0]]), text)

    @contextmanager
    def running(self):
        assert self.environment["PRISMADV_HTTP_HOST"] == "127.0.0.1"
        command, folder = self._spec["command"] + self._spec.get("args", []), self._mapped(self._spec["workingDir"])
        with (
            self._log.open("wb") as log,
            subprocess.Popen(command, env=self.environment, cwd=folder, stdout=log, stderr=log) as self.process,
        ):
            try:
                yield self
            finally:
                self.process.kill()

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path, port="http"):
        """The text of a 200 answer, otherwise None."""
        assert self.process.poll() is None, self.log
        (number,) = (entry["containerPort"] for entry in self._spec["ports"] if entry["name"] == port)
        connection = HTTPConnection("127.0.0.1", number, timeout=10)
        try:
            with suppress(OSError):
                connection.request("GET", path)
                response = connection.getresponse()
                return response.read().decode() if response.status == 200 else None
            return None
        finally:
            connection.close()

    def probes_answer(self):
        return all(self.get(**self._spec[f"{kind}Probe"]["httpGet"]) for kind in ("startup", "liveness", "readiness"))
