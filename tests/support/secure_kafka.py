"""A real broker like a managed one: SASL over TLS, only what an ACL allows, and no topic with records over 1 MiB."""

import base64
import json
import re
import subprocess
import time
from pathlib import Path

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from prismadv.stream.kafka import Cluster
from prismadv.validation.engines.spark.jars import resolve_jars
from prismadv_services.local_broker import KAFKA, LocalBroker
from tests.support.kafka import eventually
from tests.support.tools import tool

MANUAL = Path(__file__).parents[2] / "docs" / "security.md"
KEY_PASSWORD = "hush-of-the-key"
SCRAM_USERS = ("generator", "red")
TOKEN_USERS = ("validator", "blue_consumer")
CAP = 2**20


def password(user):
    return f"hush-of-{user}"


def token(user, seconds=3600):
    """An unsigned JSON Web Token, which Kafka's default OAUTHBEARER validator takes, and its expiry."""
    claims = {"sub": user, "iat": int(time.time()) - 1, "exp": int(time.time()) + seconds}
    head, body = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({"alg": "none"}, claims))
    return f"{head}.{body}.".replace("=", ""), claims["exp"]


def short_token(config):
    """With its expiry in milliseconds, as MSK's signer gives it."""
    text, expiry = token(config.removeprefix("user="), 20)
    return text, expiry * 1000


_UNUSED = {"letters": "dead-letters", "group": "unused"}


def documented_rows(role):
    """The resource, the names, the operations and the commands of each of the role's rows in the manual."""
    (lines,) = re.findall(rf"^{role}\n((?:  .*\n)+)", MANUAL.read_text(), re.MULTILINE)
    rows = (re.fullmatch(r"  (\w+) +(.+?): (.+?)(?:  \((.+)\))?", line).groups("") for line in lines.splitlines())
    return [(resource, names, operations, only_for) for resource, operations, names, only_for in rows]


def documented_acls(role, user, prefix, shared=False, **names):
    """The ACLs that the manual's table gives to `role`; `names` fill its placeholders."""
    for resource, patterns, operations, only_for in documented_rows(role):
        if "--delivery shared" in only_for and not shared:
            continue
        for pattern in patterns.split():
            name = re.sub(r"<(\w+)>", lambda found: (_UNUSED | names)[found[1]], pattern)
            for operation in operations.split():
                yield AclBinding(
                    ResourceType[_constant(resource)],
                    name if pattern.startswith("<") else prefix + name.removesuffix("*"),
                    ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL,
                    f"User:{user}",
                    "*",
                    AclOperation[_constant(operation)],
                    AclPermissionType.ALLOW,
                )


def _constant(word):
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", word).upper()


class SecureBroker(LocalBroker):
    """`address` is a plain listener on which the test itself is the super user."""

    def __init__(self, folder, users):
        self.folder = folder
        _make_certificates(folder)
        plain = " ".join(f'user_{user}="{password(user)}"' for user in users if user not in SCRAM_USERS)
        listener, modules = "listener.name.sasl_ssl", "org.apache.kafka.common.security"
        properties = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
            f"{listener}.oauthbearer.sasl.jaas.config": f"{modules}.oauthbearer.OAuthBearerLoginModule required;",
            # The broker then ends a session when its token expires.
            f"{listener}.oauthbearer.connections.max.reauth.ms": 3_600_000,
            "message.max.bytes": CAP,
            "create.topic.policy.class.name": "ManagedPolicy",
            f"{listener}.plain.sasl.jaas.config": f"{modules}.plain.PlainLoginModule required {plain};",
            f"{listener}.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
            f"{listener}.ssl.client.auth": "required",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.both",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "client.pem",
        }
        policy, jars = Path(__file__).with_name("ManagedPolicy.java"), resolve_jars([KAFKA], transitive=True)
        javac = [tool("javac"), "--release", "17", "-proc:none", "-cp", jars / "*"]
        subprocess.run([*javac, "-d", folder / "policy", policy], check=True)
        super().__init__(folder, properties=properties, protocols=["SASL_SSL"], plugins=[folder / "policy"])
        for user in users:
            (folder / f"{user}.password").write_text(password(user) + "\n")

    def admit(self, acls):
        admin, scram = Cluster(self.address).admin(), ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        logins = [UserScramCredentialUpsertion(user, scram, password(user).encode()) for user in SCRAM_USERS]
        for answer in (*admin.alter_user_scram_credentials(logins).values(), *admin.create_acls(list(acls)).values()):
            answer.result()
        every = AclBindingFilter(
            ResourceType.ANY, None, ResourcePatternType.ANY, None, None, AclOperation.ANY, AclPermissionType.ANY
        )
        eventually(lambda: len(admin.describe_acls(every).result()) == len(acls))

    def settings(self, user):
        """SCRAM users give their TLS material as PEM text, and the others as locations."""
        kafka = {"security.protocol": "sasl_ssl", "sasl.username": user, "compression.type": "gzip"}
        files = {"sasl.password": f"{user}.password", "ssl.key.password": "key.password"}
        tls = {"ssl.ca": "broker.pem", "ssl.certificate": "client.pem", "ssl.key": "client.key"}
        if user in SCRAM_USERS:
            kafka["sasl.mechanism"] = "SCRAM-SHA-512"
            files |= {f"{name}.pem": file for name, file in tls.items()}
        else:
            kafka["sasl.mechanism"] = "PLAIN"
            kafka |= {f"{name}.location": str(self.folder / file) for name, file in tls.items()}
        if user in TOKEN_USERS:
            del kafka["sasl.username"], kafka["sasl.mechanism"], files["sasl.password"]
            kafka |= {"prismadv.token.function": f"{__name__}:short_token", "sasl.oauthbearer.config": f"user={user}"}
        paths = {name: str(self.folder / file) for name, file in files.items()}
        return {"broker": self.addresses["SASL_SSL"], "kafka": kafka, "kafka_files": paths}


def _make_certificates(folder):
    """Each side trusts the other's self-signed certificate."""
    (folder / "key.password").write_text(KEY_PASSWORD + "\n")
    for name, protection in (("broker", "-nodes"), ("client", "-passout file:key.password")):
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -days 2 -subj /CN={name}"
        command += f" -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem {protection}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "broker.both").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
