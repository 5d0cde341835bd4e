"""A Protobuf schema as descriptors. Each of its files may be `.proto` text, or a descriptor in base64."""

import base64
import importlib
import pkgutil
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import google.type
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from prismadv.tables.wire.errors import UnusableSchema
from prismadv.tables.wire.schemas import Bundle

_ROOT = "prismadv-root.proto"
_COMPILE_SECONDS = 20
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_BUILT_IN = re.compile(r"(?:google|confluent)/[\w/]+\.proto")
_PROBLEM = re.compile(r":\d+:\d+: (?!warning)(.{1,200})")
_RELATIVE_PATH = re.compile(r"(?:\w[\w. -]*/)*\w[\w. -]*")

# Producers do not register Google's and Confluent's own files. Their modules put them in the default pool.
importlib.import_module("confluent_kafka.schema_registry.protobuf")
for _module in pkgutil.iter_modules(google.type.__path__, "google.type."):
    importlib.import_module(_module.name)


def parse_protobuf(bundle: Bundle) -> tuple[Any, Any]:
    """A pool with all of the schema's files, and the `FileDescriptorProto` of its root."""
    files: dict[str, Any] = {}
    texts: dict[str, str] = {}
    for name, text in {**bundle.named, _ROOT: bundle.root}.items():
        if _BASE64.fullmatch(text):
            files[name] = FileDescriptorProto.FromString(base64.b64decode(text))
            files[name].name = name
        else:
            texts[name] = text
    wanted = [name for file in files.values() for name in file.dependency]
    wanted += [name for text in texts.values() for name in _BUILT_IN.findall(text)]
    for name in wanted:
        if name not in files and name not in texts and _BUILT_IN.fullmatch(name):
            with suppress(KeyError):
                files[name] = FileDescriptorProto.FromString(
                    descriptor_pool.Default().FindFileByName(name).serialized_pb
                )
                wanted.extend(files[name].dependency)
    if texts:
        files |= {file.name: file for file in _compile(texts, files.values())}
    pool, root = descriptor_pool.DescriptorPool(), files[_ROOT]
    _add(pool, _ROOT, files)
    return pool, root


def _add(pool: Any, name: str, waiting: dict[str, Any]) -> None:
    if (file := waiting.pop(name, None)) is not None:
        for dependency in file.dependency:
            _add(pool, dependency, waiting)
        pool.Add(file)


def _compile(texts: Mapping[str, str], compiled: Iterable[Any]) -> Any:
    """protoc runs apart, so that no schema can crash or hold up this process."""
    with TemporaryDirectory(prefix="prismadv-") as scratch:
        sources, given, result = (Path(scratch, name) for name in ("sources", "given", "result"))
        for name, text in texts.items():
            if not _RELATIVE_PATH.fullmatch(name):
                raise UnusableSchema("imports a file whose name is not a plain relative path")
            (sources / name).parent.mkdir(parents=True, exist_ok=True)
            (sources / name).write_text(text, encoding="utf-8")
        given.write_bytes(FileDescriptorSet(file=compiled).SerializeToString())
        options = ["-I.", f"--descriptor_set_in={given}", f"--descriptor_set_out={result}"]
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *options, *texts]
        run = subprocess.run(command, cwd=sources, capture_output=True, timeout=_COMPILE_SECONDS)
        if run.returncode != 0:
            problem = _PROBLEM.search(run.stderr.decode(errors="replace"))
            raise UnusableSchema(f"does not compile: {problem[1] if problem else 'protoc failed'}")
        return FileDescriptorSet.FromString(result.read_bytes()).file
