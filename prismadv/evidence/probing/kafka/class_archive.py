"""Shorten a JVM's restarts with an archive of the classes that it loads."""

from dataclasses import replace
from pathlib import Path

from prismadv.evidence.probing.kafka.lane import ConsumerError, Lane, Setup

_DUMP_SECONDS = 20


def archive_classes(setup: Setup, folder: Path) -> None:
    """In a process of its own, since a JVM that cannot write one may refuse to start. Then nothing changes."""
    archive, habits = folder / "classes.jsa", setup.habits
    lane = Lane(replace(setup, places=setup.places | {"java_options": f'"-XX:ArchiveClassesAtExit={archive}"'}))
    try:
        lane.run([habits.renewed(follower.record) for follower in habits.followers])
        session = lane.open()
        session.process.ask_to_end()
        if session.wait(lambda: session.process.ending, _DUMP_SECONDS) and archive.is_file():
            setup.places["java_options"] = f'-Xshare:auto "-XX:SharedArchiveFile={archive}"'
    except ConsumerError:
        pass
    finally:
        lane.close()
