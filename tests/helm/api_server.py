"""A real kube-apiserver and its etcd, on loopback. No controller runs, and so no pod."""

import json
import secrets
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPSConnection

from tests.helm.chart import free_ports
from tests.support.kafka import eventually
from tests.support.tools import tool


class ApiServer:
    def __init__(self, folder, port):
        self.kubeconfig = folder / "kubeconfig"
        self.certificate = folder / "apiserver.crt"
        self.port = port
        self.token = secrets.token_hex()
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(self.certificate)}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def request(self, path, body=None):
        """The status and the text of the answer to a GET, or with a body to a POST."""
        context = ssl.create_default_context(cafile=self.certificate)
        connection = HTTPSConnection("127.0.0.1", self.port, context=context, timeout=30)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def send(self, path, body=None):
        status, text = self.request(path, body)
        assert status < 300, text
        return json.loads(text)

    def define(self, group, kind):
        plural = f"{kind.lower()}s"
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
        spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
        definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        self.send("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        eventually(lambda: plural in self.request(f"/apis/{group}/v1")[1])


@contextmanager
def api_server(folder):
    port, etcd_port, peer_port = free_ports(3)
    server = ApiServer(folder, port)
    store, peer = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
    key, tokens = folder / "accounts.key", folder / "tokens.csv"
    subprocess.run([tool("openssl"), "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    tokens.write_text(f"{server.token},test,test,system:masters\n")
    programs = {
        "etcd": {
            "data-dir": folder / "etcd",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
        },
        "kube-apiserver": {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": tokens,
            "anonymous-auth": "false",
            "service-account-issuer": "test",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.96.0.0/24",
        },
    }
    with ExitStack() as stack:
        processes = {}
        for name, options in programs.items():
            log = stack.enter_context((folder / f"{name}.log").open("wb"))
            command = [tool(name), *(f"--{option}={value}" for option, value in options.items())]
            processes[name] = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, env={}))
            stack.callback(processes[name].kill)

        def is_ready():
            for name, process in processes.items():
                assert process.poll() is None, (folder / f"{name}.log").read_text()[-2000:]
            with suppress(OSError):
                return server.request("/readyz")[0] == 200
            return False

        eventually(is_ready)
        yield server
