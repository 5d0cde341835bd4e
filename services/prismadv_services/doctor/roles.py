"""The least that each principal needs. A test keeps the list in docs/security.md the same as this one."""

from typing import Literal, NamedTuple


class Grant(NamedTuple):
    resource: Literal["Topic", "Group", "TransactionalId"]
    names: str
    operations: str
    only_for: str = ""
    """The commands or the task's option that need it, if the principal's other work does not."""


SHARED = "--delivery shared"
_FOLLOWERS = "tasks.follower suites.follower prompts.follower candidates.follower"

GRANTS = {
    "validator": [
        Grant("Topic", "<source> suites", "Read"),
        Grant("Topic", "verdicts", "Write"),
        Grant("Topic", "gated.* quarantine.* audit.*", "Write Alter"),
        Grant("Topic", "pending.*", "Read Write Delete Alter"),
        Grant("Group", "validator.<source>", "Read"),
        Grant("Group", "suites.follower", "Describe"),
        Grant("TransactionalId", "validator.*", "Write"),
        Grant("Topic", "decisions.<source>", "Write Alter", SHARED),
    ],
    "generator": [
        Grant("Topic", "registrations.* tasks suites prompts candidates", "Read Write"),
        Grant("Topic", "verdicts releases", "Describe"),
        Grant("Group", "prismadv-generator", "Read"),
        Grant("Group", _FOLLOWERS, "Describe"),
    ],
    "optimizer": [
        Grant("Topic", "verdicts outcomes.* tasks suites prompts", "Read"),
        Grant("Topic", "candidates", "Read Write"),
        Grant("Topic", "releases", "Describe"),
        Grant("Group", f"prismadv-optimizer {_FOLLOWERS}", "Describe"),
        Grant("Topic", "gated.* <letters>", "Read", "--infer-outcomes"),
        Grant("Group", "gated.* <group>", "Describe", "--infer-outcomes"),
        Grant("Topic", "<source> decisions.<source>", "Read", f"--infer-outcomes {SHARED}"),
    ],
    "owner": [
        Grant("Topic", "registrations.<owner>", "Read Write"),
        Grant("Topic", "<source>", "Describe DescribeConfigs"),
        Grant("Topic", "gated.<task> quarantine.<task> audit.<task> pending.<task> outcomes.<task>", "Describe"),
        Grant("Group", "registrations.<owner>.answers", "Describe"),
        Grant("Topic", "<source>", "Read", "sample"),
        Grant("Group", "validator.<source> gated.<task>", "Describe", "remove"),
        Grant("Topic", "decisions.<source>", "Read", SHARED),
        Grant("Group", "<group>", "Describe", SHARED),
    ],
    "consumer": [
        Grant("Topic", "gated.<task>", "Read"),
        Grant("Topic", "outcomes.<task>", "Write"),
        Grant("Group", "gated.<task>", "Read"),
        Grant("Topic", "audit.<task>", "Read", "audit"),
        Grant("Group", "audit.<task>", "Read", "audit"),
        Grant("Topic", "<source> decisions.<source>", "Read", SHARED),
    ],
    "operator": [
        Grant("Topic", "tasks candidates registrations.* audit.* outcomes.*", "Create Describe DescribeConfigs"),
        Grant("Topic", "suites prompts verdicts releases", "Create Read DescribeConfigs"),
        Grant("Topic", "gated.* quarantine.* pending.*", "Create Read DescribeConfigs"),
        Grant("Topic", "<source>", "Read DescribeConfigs"),
        Grant("Group", "suites.follower prompts.follower verdicts.follower releases.follower", "Describe"),
        Grant("Group", "<source>.follower validator.* gated.* quarantine.* pending.*", "Describe"),
        Grant("Topic", "gated.* quarantine.* audit.* pending.*", "Alter", "topics"),
        Grant("Topic", "gated.* releases", "Write", "quarantine"),
        Grant("TransactionalId", "release.*", "Write", "quarantine"),
        Grant("Topic", "candidates", "Write", "quarantine"),
        Grant("Topic", "registrations.<owner>", "Read Write", "adopt remove"),
        Grant("Group", "registrations.<owner>.answers", "Describe", "adopt remove"),
        Grant("Group", "<group>", "Read", "adopt"),
        Grant("Topic", "gated.* quarantine.* audit.* pending.* outcomes.*", "Delete", "remove"),
        Grant("Topic", "decisions.<source>", "Create Read DescribeConfigs Alter Delete", SHARED),
    ],
}
