"""Running graphs quickly on a CPU.

These models are made of many small operations, which gain nothing from being split across cores. So each graph runs
on the thread that calls it, and two threads ("lanes") work on two batches at once.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import RLock
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from ktf.layers import GPUS

LANES = 2
_EXECUTOR = "" if GPUS else "SINGLE_THREADED_EXECUTOR"
_TRACING = RLock()

A = TypeVar("A")
B = TypeVar("B")


class Graph:
    """`function`, traced once for the given (nested) tensor specs when it is first needed. It takes NumPy arrays too."""

    def __init__(self, function: Callable[..., Any], *specs: Any) -> None:
        self._function, self._specs = function, specs
        self._flat_specs = tf.nest.flatten(specs)
        self._traced: Any = None

    def __call__(self, *arguments: Any) -> Any:
        values = zip(tf.nest.flatten(arguments), self._flat_specs, strict=True)
        traced = self._traced or self._trace()
        tensors = [_tensor(value, spec.dtype) for value, spec in values]
        with tf.experimental.function_executor_type(_EXECUTOR):
            # The public call matches every argument to the signature twice, which takes longer than a live step does.
            return traced._call_flat(tensors, traced.captured_inputs)

    def _trace(self) -> Any:
        def flat(*tensors: tf.Tensor) -> Any:
            return self._function(*tf.nest.pack_sequence_as(self._specs, tensors))

        with _TRACING, tf.experimental.function_executor_type(_EXECUTOR):
            self._traced = self._traced or tf.function(flat, autograph=False).get_concrete_function(*self._flat_specs)
        return self._traced


def _tensor(value: Any, dtype: tf.DType) -> tf.Tensor:
    """`tf.convert_to_tensor`, without its slow dispatch for the two usual kinds of value."""
    if isinstance(value, tf.Tensor) and value.dtype is dtype:
        return value
    return tf.constant(value, dtype) if isinstance(value, np.ndarray) else tf.convert_to_tensor(value, dtype)


def in_lanes(function: Callable[[A], B], jobs: Iterable[A]) -> Iterator[B]:
    """`map`, on both lanes, holding only a few results at a time."""
    with ThreadPoolExecutor(LANES) as lanes:
        pending: deque[Future[B]] = deque()
        for job in jobs:
            pending.append(lanes.submit(function, job))
            if len(pending) > 2 * LANES:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def each_in_lanes(function: Callable[[A], None], jobs: Iterable[A]) -> None:
    deque(in_lanes(function, jobs), maxlen=0)
