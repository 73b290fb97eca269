"""Pre-trained vectors, and the folder that keeps them."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from scipy import sparse

from ktf.data import students
from ktf.data.vocabulary import RESERVED, Vocabulary
from ktf.errors import UserError
from ktf.files import PathLike, atomic, write_json
from ktf.pretraining.tags import means

FORMAT_VERSION = 1
DESCRIPTION, VECTORS = "embeddings.json", "vectors.npz"


@dataclass(frozen=True)
class Embeddings:
    items: list[str]
    skills: list[str]
    item_vectors: np.ndarray
    skill_vectors: np.ndarray  # the centre of each skill's items
    learned: np.ndarray  # hashes of the students whom they were learned from
    record: dict[str, Any]  # how they were made

    def rows_for(self, vocabulary: Vocabulary, tags: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """A vector for each item row and each skill row of a vocabulary, whose items have the skills in `tags`.

        A new skill gets the centre of its known items, and a new item that of its skills. What is left, and each
        reserved row, gets zeros: the centre of all items.
        """
        items, known_items = _look_up(vocabulary.items, self.items, self.item_vectors)
        skills, known_skills = _look_up(vocabulary.skills, self.skills, self.skill_vectors)
        if not (known_items.any() or known_skills.any()):
            raise UserError("The pre-trained embeddings have no item or skill in common with this log.")
        skills[~known_skills] = means(tags[known_items].T, items[known_items])[~known_skills]
        items[~known_items] = means(tags[~known_items], skills)
        return items, skills

    def fingerprint(self) -> str:
        digest = hashlib.sha256(json.dumps([self.items, self.skills, students.to_text(self.learned)]).encode())
        digest.update(self.item_vectors.tobytes() + self.skill_vectors.tobytes())
        return digest.hexdigest()

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        check_free(path, overwrite)
        with atomic(path) as draft:
            draft.mkdir()
            np.savez(draft / VECTORS, items=self.item_vectors, skills=self.skill_vectors)
            ids = {"items": self.items, "skills": self.skills, "students": students.to_text(self.learned)}
            head = {"format_version": FORMAT_VERSION, "checksum": self.fingerprint(), "record": self.record}
            write_json(draft / DESCRIPTION, head | ids, None)

    @classmethod
    def load(cls, path: PathLike) -> "Embeddings":
        folder = Path(path).expanduser()
        if not (folder / DESCRIPTION).is_file():
            raise UserError(
                f"{folder} is not a folder of embeddings: it has no {DESCRIPTION}. `ktf pretrain` makes one."
            )
        try:
            return cls._read(folder)
        except UserError:
            raise
        except (ValueError, KeyError, TypeError, OSError, EOFError, OverflowError, BadZipFile) as error:
            raise UserError(
                f"The embeddings in {folder} are damaged ({type(error).__name__}). Make them again."
            ) from None

    @classmethod
    def _read(cls, folder: Path) -> "Embeddings":
        text = json.loads((folder / DESCRIPTION).read_bytes())
        if text["format_version"] > FORMAT_VERSION:
            raise UserError(f"{folder} has format version {text['format_version']}, from a newer ktf. Upgrade ktf.")
        with (folder / VECTORS).open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
            vectors = arrays["items"], arrays["skills"]
        found = cls(text["items"], text["skills"], *vectors, students.from_text(text["students"]), text["record"])
        if found.fingerprint() != text["checksum"]:
            raise UserError(f"The embeddings in {folder} are damaged: their checksum does not match. Make them again.")
        return found


def check_free(path: PathLike, overwrite: bool = False) -> None:
    """Refuse a place where saving would destroy anything but, with `overwrite`, earlier embeddings."""
    folder = Path(path).expanduser()
    if not folder.exists():
        return
    held = {entry.name for entry in folder.iterdir()} if folder.is_dir() else {folder.name, ""}
    if held - {DESCRIPTION, VECTORS}:
        raise UserError(f"{folder} exists and holds something other than embeddings. Choose a new or empty folder.")
    if held and not overwrite:
        raise UserError(f"{folder} holds embeddings already. Use --overwrite to replace them, or another folder.")


def _look_up(wanted: list[str], names: list[str], vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A table with the reserved rows and one for each of `wanted`, and which of its rows were found."""
    place = {name: row for row, name in enumerate(names)}
    rows = np.array([-1] * RESERVED + [place.get(name, -1) for name in wanted])
    table = np.zeros((len(rows), vectors.shape[1]), np.float32)
    table[rows >= 0] = vectors[rows[rows >= 0]]
    return table, rows >= 0
