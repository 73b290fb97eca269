"""The five public benchmarks, downloaded on first use."""

import hashlib
import json
import os
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from ktf.data.log import DTYPES, NUMBERING, SKILL_NAMES
from ktf.errors import UserError, unknown
from ktf.files import PathLike

SOURCES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
BENCHMARKS = tuple(SOURCES)
FOLDS = 5


def fetch(name: str, data_dir: PathLike | None = None) -> Path:
    """The folder of a benchmark's verified files. Only files that are absent are downloaded."""
    if name not in SOURCES:
        raise unknown("benchmark", name, BENCHMARKS)
    folder = _cache(data_dir) / name
    missing = {}
    for remote, checksum in SOURCES[name]["files"].items():
        path, address = folder / Path(remote).name, SOURCES[name]["address"] + remote
        if not path.exists():
            missing[address] = checksum
        elif hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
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


def load_folds(name: str, data_dir: PathLike | None = None) -> list[pd.DataFrame]:
    """A benchmark's five folds, as logs with no student in common."""
    import pyarrow as pa

    folder = fetch(name, data_dir)
    files = sorted(folder / f for f in SOURCES[name]["files"] if f.endswith(".csv"))
    if name == "synthetic5":
        rows = files[0].read_text().split()
        ids = ",".join(map(str, range(1, 51)))
        texts = [[x for r in rows[k * 800 : k * 800 + 800] for x in ("50", ids, r)] for k in range(5)]
    else:
        texts = [f.read_text().split() for f in files]
    step, folds, n = 4 if name in ("assist2009", "assist2017") else 3, [], 0
    for lines in texts:
        heads = lines[::step]
        students = [h.split(",")[1] if "," in h else str(n + i + 1) for i, h in enumerate(heads)]
        n += len(heads)
        who = np.repeat(np.arange(len(heads)), [x.count(",") + 1 for x in lines[1::step]])
        item, skill, correct = (np.fromstring(",".join(lines[k::step]), int, sep=",") for k in (1, step - 2, step - 1))
        first = np.ones(len(who), bool)
        if name == "assist2009":
            last, seen = None, set()
            for i, (*key, s) in enumerate(zip(who.tolist(), item.tolist(), correct.tolist(), skill.tolist())):
                if key == last and s not in seen:
                    first[i] = False
                else:
                    last, seen = key, set()
                seen.add(s)
        at = np.flatnonzero(first)
        skills = pa.ListArray.from_arrays(np.append(at, len(who)), pa.array(skill).cast(pa.string()))
        log = pd.DataFrame(
            {
                "student": pd.array(pa.array(students).take(who[at]), dtype="str"),
                "item": pd.array(pa.array(item[at]).cast(pa.string()), dtype="str"),
                "skills": pd.arrays.ArrowExtensionArray(skills),
                "correct": pd.array(correct[at], dtype="Int8"),
                "time": pd.Series(pd.NaT, index=range(len(at)), dtype=DTYPES["time"]),
            }
        )
        if "," not in heads[0]:
            log.attrs[NUMBERING] = name
        if (folder / "skill.json").exists():
            log.attrs[SKILL_NAMES] = {str(v): k for k, v in json.loads((folder / "skill.json").read_text()).items()}
        folds.append(log)
    return folds
