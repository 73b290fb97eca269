"""Graphs over exercises. Each is a sparse matrix whose row e holds how much an answer on e moves each other node."""

import csv

import numpy as np
import pandas as pd
from scipy import sparse

from ktf.data.vocabulary import RESERVED
from ktf.errors import UserError


def of_transitions(nodes: np.ndarray, student: np.ndarray, count: int) -> sparse.csr_array:
    """How often students went from one node to another, or back, given each answer's nodes [answers, K]."""
    row, place = np.nonzero(nodes >= RESERVED)
    at = sparse.csr_array((np.ones(len(row), np.float32), (row, nodes[row, place])), (len(nodes), count))
    forward = (at[:-1] * (student[1:] == student[:-1])[:, None]).T @ at[1:]
    return sparse.csr_array(forward + forward.T)


def of_edge_list(path: str, rows: dict[str, int], count: int) -> sparse.csr_array:
    """A CSV file with the columns `source`, `target` and optionally `weight`. Edges of unknown ids are left out."""
    try:
        edges = pd.read_csv(path, dtype=str, keep_default_na=False, sep=None, engine="python", encoding="utf-8-sig")
        edges = edges.rename(columns=lambda name: name.strip().lower())
        source, target = (edges[name].str.strip().map(rows).fillna(0).to_numpy(int) for name in ("source", "target"))
        weight = edges["weight"].to_numpy(float) if "weight" in edges else np.ones(len(edges))
    except (OSError, ValueError, KeyError, csv.Error) as error:
        raise UserError(
            f"graph={path} is not dense, transitions, or a UTF-8 CSV file with the columns source, target and "
            f"optionally weight ({type(error).__name__}: {error})."
        ) from None
    known = (source > 0) & (target > 0)
    if not known.any() or not (np.isfinite(weight) & (weight >= 0)).all():
        raise UserError(f"{path} must have an edge between two exercises of the log, and weights of 0 or more.")
    return sparse.csr_array((weight[known], (source[known], target[known])), (count, count))


def of_similarity(vectors: np.ndarray, neighbours: int) -> sparse.csr_array:
    """Each node's nearest others by cosine, weighted by an RBF kernel of their distance on the unit sphere."""
    unit = vectors[RESERVED:] / (np.linalg.norm(vectors[RESERVED:], axis=1, keepdims=True) + 1e-9)
    kept = min(neighbours + 1, len(unit))
    columns, cosines = [], []
    for start in range(0, len(unit), 1024):
        cosine = unit[start : start + 1024] @ unit.T
        columns.append(np.argpartition(cosine, -kept, axis=1)[:, -kept:].copy())
        cosines.append(np.take_along_axis(cosine, columns[-1], axis=1))
    places = (np.arange(len(unit)).repeat(kept) + RESERVED, np.concatenate(columns).ravel() + RESERVED)
    return sparse.csr_array((np.exp(2 * np.concatenate(cosines).ravel() - 2), places), (len(vectors), len(vectors)))


def strongest(graph: sparse.csr_array, neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    """Each node's heaviest neighbours [nodes, neighbours], padded with 0, and their weights over the heaviest's."""
    edges = graph.tocoo()
    real = (edges.row != edges.col) & (edges.data > 0)
    order = np.lexsort((-edges.data[real], edges.row[real]))
    row, column, weight = (part[real][order] for part in (edges.row, edges.col, edges.data))
    rank = np.arange(len(row)) - np.searchsorted(row, row)
    kept = rank < neighbours
    nodes, weights = np.zeros((graph.shape[0], neighbours), np.int32), np.zeros((graph.shape[0], neighbours))
    nodes[row[kept], rank[kept]], weights[row[kept], rank[kept]] = column[kept], weight[kept]
    return nodes, weights / np.maximum(weights[:, :1], 1e-30)
