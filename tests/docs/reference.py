"""The manual's reference of commands, settings and metrics, taken from the code.

`python -m tests.docs.reference` writes it.
"""

import json
import re
import textwrap
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
from prometheus_client import CollectorRegistry
from pydantic import BaseModel

from prismadv.cli.main import cli
from prismadv.model import ModelSettings
from prismadv_services.demo.stage import in_process_cluster
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_control_topics
from prismadv_services.optimizer.settings import OptimizerSettings
from prismadv_services.runtime.process import Runtime
from prismadv_services.storage.location import StorageSettings
from prismadv_services.validator.metrics import ValidatorMetrics
from sifta.prompts import SiftaSettings

FILE = Path(__file__).parents[2] / "docs" / "reference.md"
PAGE = """\
# Reference

Each command explains itself, with the limits of its options.

```console
$ prismadv validate --help
Usage: prismadv validate [OPTIONS] SUITE BATCH...
...
```

This page is generated from the code by `python -m tests.docs.reference`.

## Commands

{commands}

### Shared options

{shared}

## Settings

A service reads `PRISMADV_<NAME>` from the environment, where a mapping is JSON, or else its own `--config` file.
Defaults stand in parentheses.

{settings}

### Spark: only in the environment

- `PRISMADV_DEEQU_JARS` A folder with Deequ's jar; else Maven fetches it.
- `PRISMADV_SPARK_MASTER` (`local[*]`) The cluster's master.
- `PRISMADV_SPARK_DRIVER_HOST` (127.0.0.1) Where workers reach the driver.
- `PRISMADV_SPARK_SCRATCH` A folder that the workers share.

## Metrics

Each validator reports its own partitions, so sum the counters and the lag, and take the maximum of other gauges.

{metrics}
"""


def _wrap(text, indent=""):
    return textwrap.fill(text, 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _item(name, text):
    return _wrap(f"- `{name}` {text}", "  ")


def _prose(text):
    """Markdown would take a placeholder such as <task> for a tag."""
    return re.sub(r"(`[^`]*`)|<", lambda found: found[1] or r"\<", " ".join(text.split()))


def commands(group=cli, path=()):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def _options(command):
    """The name, the spelling with its value, and the text of each."""
    context = click.Context(command)
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            spelling = re.sub(r"(INTEGER|FLOAT)( RANGE)?$", "N", option.get_help_record(context)[0])
            extra = option.get_help_extra(context)
            text = re.sub(r"\[default(.*?): (.*)\]", r"Default\1: \2.", option.help or "")
            text += f" Default: {extra['default']}." if "default" in extra else " Required." * option.required
            yield option.opts[-1], spelling, _prose(text)


def _commands():
    options = {name: list(_options(command)) for name, command in commands()}
    uses = Counter(option for found in options.values() for option in found)
    # A name can stand for only one of its meanings: the commonest.
    shared = {option[0]: option for option, count in reversed(uses.most_common()) if count > 1}
    sections = []
    for name, command in commands():
        usage = " ".join((name, *command.collect_usage_pieces(click.Context(command))[1:]))
        common = [option[0] for option in options[name] if option in shared.values()]
        own = [_item(*option[1:]) for option in options[name] if option not in shared.values()]
        takes = f" Shared: `{' '.join(common)}`." if common else ""
        sections += [_wrap(f"**`{usage}`** {_prose(command.help)}{takes}"), "\n".join(own)]
    return "\n\n".join(filter(None, sections)), "\n".join(_item(*shared[name][1:]) for name in sorted(shared))


def _default(field):
    value = field.default
    if field.is_required() or field.default_factory or value in (None, "") or isinstance(value, BaseModel):
        return ""
    if isinstance(value, int) and value >= 2**20 and value % 2**20 == 0:
        return f" ({value // 2**20} MiB)"
    return f" ({value if isinstance(value, str) else json.dumps(value).removesuffix('.0')})"


SETTINGS = [
    ("All services", StorageSettings, ()),
    ("The validator", ValidatorSettings, StorageSettings.model_fields),
    ("The optimizer", OptimizerSettings, StorageSettings.model_fields),
    ("Keys of the optimizer's `sifta`", SiftaSettings, ()),
    (
        "A model: `PRISMADV_MODEL_<NAME>`, or `PRISMADV_PROPOSER_<NAME>` for one that rewrites prompts",
        ModelSettings,
        (),
    ),
]


def _setting(name, field):
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    spelling = f"{name}={'|'.join(choices)}" if choices else name
    return _item(spelling, f"{_default(field)} {_prose(field.description or '')}".strip())


def _settings():
    for title, model, inherited in SETTINGS:
        yield f"### {title}"
        yield "\n".join(_setting(name, field) for name, field in model.model_fields.items() if name not in inherited)


def registries():
    """Each service's, with no task yet."""
    from prismadv_services.generator.regenerator import Regenerator
    from prismadv_services.generator.service import Generator
    from prismadv_services.kafka.events import EventParser
    from prismadv_services.optimizer.service import Optimizer

    validator, generator, optimizer = CollectorRegistry(), Runtime(), Runtime()
    ValidatorMetrics(validator)
    EventParser(validator)
    with in_process_cluster() as cluster:
        # Constructed, so that the environment has no say.
        settings = OptimizerSettings.model_construct(broker=cluster.broker, owners={"team": ["source"]})
        create_control_topics(cluster, settings.topics, settings.owners)
        with closing(Generator(settings, generator)), closing(Optimizer(settings, optimizer)):
            # A generator has this part only with a model.
            Regenerator(settings, None, None, generator)
    return {"validator": validator, "generator": generator.registry, "optimizer": optimizer.registry}


def _metrics():
    services = defaultdict(list)
    for service, registry in registries().items():
        for collector in registry._collector_to_names:
            for family in collector.collect():
                if family.name.startswith("prismadv_"):
                    # The client shows the names of labels only on series, and most metrics have none yet.
                    labels = ",".join(getattr(family, "_labelnames", None) or getattr(collector, "_labelnames", ()))
                    name = family.name + "_total" * (family.type == "counter") + (f"{{{labels}}}" if labels else "")
                    services[_item(name, f"({family.type}) {_prose(family.documentation)}")].append(service)
    sections = defaultdict(list)
    for item, names in services.items():
        sections[f"Metrics of the {' and the '.join(names)}" if len(names) < 3 else "Metrics of all services"].append(
            item
        )
    for title, items in sorted(sections.items()):
        yield f"### {title}"
        yield "\n".join(sorted(items))


def reference():
    own, shared = _commands()
    return PAGE.format(commands=own, shared=shared, settings="\n\n".join(_settings()), metrics="\n\n".join(_metrics()))


if __name__ == "__main__":
    FILE.write_text(reference())
