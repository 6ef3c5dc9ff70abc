import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import jsonschema
import pytest

from turnlog import InvalidInputError
from turnlog.schemas.json_schemas import generated
from turnlog.schemas.turn import parse_turn

ROOT = Path(__file__).parent.parent
FOLDERS = {
    "api": "",
    "schemas": "schemas/",
    "language": "language/",
    "log": "log/",
    "migrations": "migrations/",
    "projections": "projections/",
    "streams": "streams/",
    "ops": "ops/",
}


@pytest.mark.model
def test_the_wheel_is_whole_and_runs_beside_another_schemas_module(tmp_path):
    source, ignored = tmp_path / "source", shutil.ignore_patterns("__pycache__", "Dockerfile")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=ignored)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    expected = {
        f"turnlog/{prefix}{file.relative_to(source / folder).as_posix()}"
        for folder, prefix in FOLDERS.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    }
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(tmp_path / "site")
    (tmp_path / "schemas.py").write_text("raise SystemExit('the wrong schemas')")
    code = "import turnlog.cli; print(turnlog.__file__); turnlog.cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "demo"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith(str(tmp_path / "site")), done.stderr
    assert "The user lives in Trieste." in done.stdout and "complete" in done.stdout
    assert done.stdout.endswith('facts: 0; files that hold "Trieste": 0\n')


def test_the_json_schemas_are_current():
    """If not: python -m turnlog.schemas.json_schemas"""
    assert {
        file.name: file.read_text() for file in (ROOT / "schemas/json").iterdir()
    } == generated()


@pytest.mark.parametrize(
    ("change", "valid"),
    [
        ({}, True),
        ({"content": [{"type": "text", "text": "hi"}], "timestamp": "2026-06-02T09:30:00Z"}, True),
        ({"content": None, "tool_calls": [{"id": "c"}]}, True),
        ({"content": None}, False),
        ({"role": "wizard"}, False),
        ({"user_id": ""}, False),
        ({"id": "x" * 257}, False),
        ({"tenant": "acme"}, False),
    ],
)
def test_the_turn_schema_agrees_with_the_parser(change, valid):
    turn = {"user_id": "ana", "role": "user", "content": "hi", **change}
    schema = json.loads(generated()["turn.v1.json"])
    assert jsonschema.Draft202012Validator(schema).is_valid(turn) == valid
    if valid:
        assert parse_turn(turn).user_id == "ana"
    else:
        with pytest.raises(InvalidInputError):
            parse_turn(turn)
