"""The benchmark's applications: their manifests, recipes and recorded verdicts."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import AliasPath, BaseModel, Field

from prismadv.errors import InputError, validation_errors
from prismadv.research.bench.eid_cases import read_yaml
from prismadv.research.bench.real.recipes import Recipe

FOLDER = Path("benchmarks", "EIDBench-real")
RESERVED = ("bank_marketing_analysis", "omop_cdm_databricks")
_RECORDED = "validation_results__prismadv_real_etl--*--*.yaml"
_Model = TypeVar("_Model", bound=BaseModel)


class _TableEntry(BaseModel):
    clean_path: Path


class _Manifest(BaseModel):
    source_repo: str = Field(pattern=r"/[\w.-]+/[\w.-]+$")
    upstream_entrypoints: list[Path]
    tables: dict[str, _TableEntry]


class _Recorded(BaseModel):
    failed_error: int = Field(validation_alias=AliasPath("summary", "failed_error"))


@dataclass(frozen=True)
class Application:
    root: Path
    name: str
    repository: str  # OWNER/NAME
    tasks: list[Path]  # From the repository's root.
    tables: dict[str, Path]
    recipes: dict[str, Recipe]  # By the batch's name.

    def recorded_rejections(self, batch: str) -> dict[str, bool]:
        """By model, from its last run. A run's file ends in its time."""
        folder = self.root / "data_processed/eid_bench_real" / self.name / "constraints_validation/project/corrupted"
        last = {file.name.split("--")[1]: file for file in sorted((folder / batch).glob(_RECORDED))}
        return {model: _load(file, _Recorded).failed_error > 0 for model, file in last.items()}


def find_applications(root: Path, reserved: bool) -> list[Application]:
    """The reserved ones come only if they are asked for."""
    folders = [file.parent for file in sorted((root / FOLDER).glob("*/manifest.yaml"))]
    if not (folders := [folder for folder in folders if reserved or folder.name not in RESERVED]):
        raise InputError(f"{root} has no applications to score under {FOLDER}")
    return [_application(root, folder) for folder in folders]


def _application(root: Path, folder: Path) -> Application:
    manifest = _load(folder / "manifest.yaml", _Manifest)
    recipes = sorted(folder.glob("errors/*.yaml"), key=lambda file: (len(file.stem), file.stem))
    return Application(
        root,
        folder.name,
        "/".join(manifest.source_repo.split("/")[-2:]),
        manifest.upstream_entrypoints,
        {name: folder / table.clean_path for name, table in manifest.tables.items()},
        {file.stem: _load(file, Recipe) for file in recipes},
    )


def _load(file: Path, model: type[_Model]) -> _Model:
    with validation_errors(f"{file} is not as in EIDBench-real"):
        return model.model_validate(read_yaml(file))
