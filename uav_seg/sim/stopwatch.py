"""Time spent, by the wall and by the processor. On a shared machine only the second means much."""

from time import perf_counter, process_time


class Stopwatch:
    """Each `with` block is a lap."""

    def __init__(self) -> None:
        self.wall_s: list[float] = []
        self.processor_s: list[float] = []

    def __enter__(self) -> None:
        self._began = perf_counter(), process_time()

    def __exit__(self, *error: object) -> None:
        self.wall_s.append(perf_counter() - self._began[0])
        self.processor_s.append(process_time() - self._began[1])
