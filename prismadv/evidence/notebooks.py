"""The file format of Jupyter notebooks."""

import json

from prismadv.errors import TaskError


def code_cells(file: str, text: str) -> list[str]:
    """The source of every cell in order; that of a cell which is not code is empty."""
    try:
        cells = json.loads(text)["cells"]
        return ["".join(cell["source"]) if cell["cell_type"] == "code" else "" for cell in cells]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise TaskError(f"{file} is not a Jupyter notebook of format 4") from error


def without_outputs(file: str, text: str) -> str:
    """Outputs hold the user's data and change with each run, so they are no part of the task."""
    cells = [
        {"cell_type": "code", "source": code.splitlines(keepends=True), "outputs": [], "execution_count": None}
        if code
        else {"cell_type": "markdown", "source": []}
        for code in code_cells(file, text)
    ]
    notebook: dict[str, object] = {"cells": [cell | {"metadata": {}} for cell in cells], "metadata": {}}
    return json.dumps(notebook | {"nbformat": 4, "nbformat_minor": 4}, indent=1)
