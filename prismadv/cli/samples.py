"""`--sample`: one file, or one for each of a task's tables."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from glob import glob
from pathlib import Path

from prismadv.errors import InputError
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.suites.constraints.metrics import REFERENCE_NAME
from prismadv.suites.suite import MAX_TABLES, InputOptions

SAMPLE_HELP = "Rows on which the task works. For a task that reads several tables, NAME=FILE for each."


def sample_files(samples: Sequence[str]) -> Path | dict[str, Path] | None:
    """A path that exists is no NAME=FILE, even if it holds `=`, as `day=1/orders.parquet` does."""
    if samples and not any(map(_is_named, samples)):
        # As with any option that is given again, the last counts.
        return Path(samples[-1])
    files: dict[str, Path] = {}
    for sample in samples:
        name, _, file = sample.partition("=")
        if not _is_named(sample):
            raise InputError(
                f"of several samples each is given as NAME=FILE, unlike {sample!r}; "
                "a name is a letter and up to 63 letters, digits, '_' or '-'"
            )
        if name.lower() in map(str.lower, files):
            raise InputError(f"--sample gives two files for {name!r}")
        if not _exists(file):
            raise InputError(f"cannot read --sample {sample}: there is no file {file}")
        files[name] = Path(file)
    if len(files) > MAX_TABLES:
        raise InputError(f"{len(files)} samples are more than the limit of {MAX_TABLES}")
    return files or None


def read_samples(files: Mapping[str, Path], options: InputOptions) -> list[NamedSample]:
    from prismadv.tables import read_sample

    names = file_names(files)
    return [NamedSample(name, names[name], path, read_sample(path, options)) for name, path in files.items()]


def file_names(files: Mapping[str, Path]) -> dict[str, str]:
    """What each is called in a batch's folder: as it is now, unless two would then be called the same."""
    counts = Counter(file.name.lower() for file in files.values())
    return {
        name: file.name if counts[file.name.lower()] == 1 and file.name and file.exists() else name + file.suffix
        for name, file in files.items()
    }


def _is_named(sample: str) -> bool:
    name, _, file = sample.partition("=")
    return bool(file and re.fullmatch(REFERENCE_NAME, name)) and not _exists(sample)


def _exists(path: str) -> bool:
    return bool(glob(path, recursive=True)) or Path(path).exists()  # noqa: PTH207 (the pattern may be absolute)
