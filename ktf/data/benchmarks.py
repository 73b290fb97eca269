"""The five public benchmarks, downloaded on first use."""

import hashlib
import json
import os
import sys
import tomllib
from pathlib import Path
from typing import Any

import pandas as pd

from ktf.data.log import NUMBERING, SKILL_NAMES
from ktf.data.readers.delimited import Delimited
from ktf.data.readers.files import File, checksum
from ktf.data.readers.layouts import gradebook, lines
from ktf.data.readers.reading import Account, Reading
from ktf.data.readers.rows import to_log
from ktf.errors import UserError, unknown
from ktf.files import PathLike

SOURCES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
BENCHMARKS = tuple(SOURCES)
FOLDS = 5


def load_folds(name: str, data_dir: PathLike | None = None, account: Account | None = None) -> list[pd.DataFrame]:
    """A benchmark's five folds, as logs with no student in common. An `account` is told how they were read."""
    folder = fetch(name, data_dir)
    paths = [folder / remote for remote in SOURCES[name]["files"] if remote.endswith(".csv")]
    files = [File(str(path), path) for path in paths]
    reading = Reading()
    reading.account = account or Account()
    if name == "synthetic5":  # one matrix, cut into blocks of students
        log = to_log(name, gradebook.read(Delimited(files[0]), reading, []), reading)
        size = len(log) // FOLDS
        folds = [log[start : start + size].reset_index(drop=True) for start in range(0, len(log), size)]
    else:
        folds, students = [], 0
        for file in files:
            rows = lines.read_files([file], numbered_from=students + 1)
            rows.whole = name == "assist2017"  # half of its answers are real retries
            students += len(rows.columns["student"].values)
            folds.append(to_log(name, rows, reading))
    attrs: dict[str, Any] = {}
    if NUMBERING in folds[0].attrs:
        attrs[NUMBERING] = checksum(fold.attrs[NUMBERING].encode() for fold in folds)
    if "skill.json" in SOURCES[name]["files"]:
        ids = json.loads((folder / "skill.json").read_bytes())
        attrs[SKILL_NAMES] = {str(skill): label for label, skill in ids.items()}
    for fold in folds:
        fold.attrs = attrs
    reading.account.files = len(files)
    return folds


def not_found(source: str) -> UserError:
    """The error for a source that is neither a path nor a benchmark."""
    if Path(source).suffix or Path(source).name != source:
        return UserError(f"{source} does not exist.")
    return UserError(f"No file or folder is named {source!r}. {unknown('benchmark', source, BENCHMARKS)}")


def fetch(name: str, data_dir: PathLike | None = None) -> Path:
    """The folder of a benchmark's verified files. Only files that are absent are downloaded."""
    if name not in SOURCES:
        raise unknown("benchmark", name, BENCHMARKS)
    folder = _cache(data_dir) / name
    missing = {}
    for remote, sha256 in SOURCES[name]["files"].items():
        path, address = folder / Path(remote).name, SOURCES[name]["address"] + remote
        if not path.exists():
            missing[address] = sha256
        elif hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
            raise UserError(
                f"{path} is damaged or changed: its SHA-256 checksum differs from the published file's. "
                f"Move it away to download it again, or replace it with {address}"
            )
    if missing:
        _download(missing, folder)
    return folder


def synthetic5_concepts(data_dir: PathLike | None = None) -> dict[str, str]:
    """The hidden concept from which each item of `synthetic5` was generated."""
    rows = (fetch("synthetic5", data_dir) / "naive_c5_q50_s4000_v0_info.txt").read_text().splitlines()
    return {str(item): row.split()[2] for item, row in enumerate(rows, 1)}


def _cache(data_dir: PathLike | None) -> Path:
    if chosen := data_dir or os.environ.get("KTF_DATA_DIR"):
        return Path(chosen).expanduser()
    import pooch  # slow to import, and needless when the files are in place

    return Path(pooch.os_cache("ktf"))


def _download(checksums: dict[str, str], folder: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    addresses = list(checksums)
    for done, address in enumerate(addresses):
        print(f"Downloading {address}", file=sys.stderr)
        try:
            pooch.retrieve(address, f"sha256:{checksums[address]}", fname=Path(address).name, path=folder)
        except OSError as error:
            raise UserError(
                f"Could not download {folder.name} ({type(error).__name__}). Put these files in {folder}, "
                f"or name another folder with --data_dir or KTF_DATA_DIR:\n  " + "\n  ".join(addresses[done:])
            ) from error
        except ValueError as error:
            raise UserError(
                f"The download of {address} is damaged: its SHA-256 checksum is wrong. It was not kept. Try again."
            ) from error
