"""A parallel map on threads, whose results do not depend on the thread count."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from .feedback import Feedback


def map_in_parallel[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], feedback: Feedback
) -> Iterator[Result]:
    """Yield `function(task)` in task order. Cancellation waits for running tasks, so keep each under a second."""
    thread_count = min(os.cpu_count() or 1, len(tasks))
    pool = ThreadPoolExecutor(max(thread_count, 1))
    # At most 2 * thread_count tasks are queued, which bounds the memory of pending results.
    futures: deque[Future[Result]] = deque()
    try:
        for index, task in enumerate(tasks):
            feedback.set_progress(index / len(tasks))
            futures.extend(
                pool.submit(function, queued_task)
                for queued_task in tasks[index + len(futures) : index + 2 * thread_count]
                if thread_count > 1
            )
            yield futures.popleft().result() if futures else function(task)
    finally:
        pool.shutdown(cancel_futures=True)


def simulate_in_parallel[Task, Result](
    function: Callable[[Task, np.random.Generator], Result],
    tasks: Sequence[Task],
    rng: np.random.Generator,
    feedback: Feedback,
) -> Iterator[Result]:
    """`map_in_parallel` with an independent generator for each task, seeded by one draw from `rng`."""
    seed = int(rng.integers(2**63))
    return map_in_parallel(
        lambda index: function(tasks[index], np.random.default_rng([seed, index])), range(len(tasks)), feedback
    )
