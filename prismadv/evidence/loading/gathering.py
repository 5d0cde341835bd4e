"""Follow a task's imports on disk, and find the root that they need."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from prismadv.evidence.loading.disk import MAX_CODE_BYTES, Disk
from prismadv.evidence.loading.imports import Found, could_be_local, folders_above, resolve
from prismadv.evidence.loading.mentions import Mention, mentioned_folders, mentioned_modules, mentioned_queries

MAX_MODULES = 1_000


@dataclass
class Gathered:
    base: str
    """The lowest folder that holds the files and from which their imports resolve."""
    texts: dict[str, str] = field(default_factory=dict)
    omitted: list[str] = field(default_factory=list)


def lowest_disk(disk: Disk, task: Path, code: str, also: Sequence[Path], held: Sequence[Path]) -> Disk:
    """The lowest that holds the task, `also`, what they import, and the files `held`."""
    path, seeds = disk.path_of(task), [disk.path_of(file) for file in also]
    base = next(folder for folder in folders_above(path) if all(disk.path_of(file).startswith(folder) for file in held))
    # A higher root brings the `__init__.py` of more packages, and they have imports of their own.
    while True:
        gathered = gather(disk, path, code, seeds, MAX_CODE_BYTES, base)
        opened = disk.bounds.opened | {
            Path(os.path.normpath((disk.root / file).parent / folder))
            for file, text in ({path: code} | gathered.texts).items()
            for folder in mentioned_folders(text)
        }
        if opened != disk.bounds.opened:
            disk = Disk(disk.root, replace(disk.bounds, opened=opened))
        elif gathered.base == base:
            return Disk(disk.root / base, disk.bounds)
        base = gathered.base


def gather(disk: Disk, task: str, code: str, also: Sequence[str], room: int, base: str = "") -> Gathered:
    """The files that the task reaches, nearest first, as far as `room` bytes go."""
    gathered, seen = Gathered(base), {task}
    waiting = [*(Found(file, folders_above(file)[0]) for file in also), *_reached(disk, task, task, code, base)]
    for file, needed in waiting:
        if not needed.startswith(gathered.base):
            gathered.base = next(folder for folder in folders_above(needed) if gathered.base.startswith(folder))
        if file in seen:
            continue
        seen.add(file)
        text = disk.read(file) if len(gathered.texts) < MAX_MODULES else None
        if text is None or len(text.encode()) > room:
            gathered.omitted.append(file)
            continue
        room -= len(text.encode())
        gathered.texts[file] = text
        waiting += _reached(disk, task, file, text, base) if file.endswith(".py") else ()
    return gathered


def _reached(disk: Disk, task: str, file: str, code: str, base: str) -> Iterator[Found]:
    folders = [folder for folder in folders_above(file) if folder.startswith(base)]
    packages = (f"{folder}__init__.py" for folder in folders if folder != base)
    yield from (Found(package, base) for package in packages if disk.has(package))
    # Most names are libraries, or texts that only look like modules.
    is_near = cache(partial(could_be_local, disk, task, file))
    for mention in mentioned_modules(code):
        if mention.level or is_near(mention.module.partition(".")[0]):
            meant = _meant(disk, task, file, mention)
            yield from (found for found in meant if not mention.is_guess or found.base.startswith(base))
    folders += [folder for folder in folders_above(task) if folder.startswith(base)]
    for name in mentioned_queries(code):
        yield from [Found(folder + name, base) for folder in folders if disk.has(folder + name)][:1]


def _meant(disk: Disk, task: str, importer: str, mention: Mention) -> Iterator[Found]:
    found = resolve(disk, task, mention.module, importer, mention.level)
    if found is None or found.path == "/":
        return
    if mention.level and disk.has(package := f"{folders_above(importer)[mention.level - 1]}__init__.py"):
        yield Found(package, found.base)
    definition = rf"(?m)^(?:(?:async def|def|class)[ \t]+{mention.defining}\b|{mention.defining}[ \t]*[:=])"
    if not found.path.endswith("/") and (not mention.defining or re.search(definition, disk.text(found.path))):
        yield found
    if mention.whole and found.path.endswith(("/", "/__init__.py")):
        yield from (Found(file, found.base) for file in disk.modules_in(folders_above(found.path)[0]))
