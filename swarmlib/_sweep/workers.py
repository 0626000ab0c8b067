"""Compute a sweep's runs: in this process, in joblib's processes, or on a Dask cluster."""

import hashlib
import os
import pickle
import reprlib
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._utils.threads import resolve_worker_count
from .inputs import compute_signature, has_changed, is_user_file, record_inputs

Arrays = dict[str, np.ndarray]
Run = tuple[int, int]  # (parameter set index, repeat index)

_PARENT_POLL_SECONDS = 0.25  # the longest that a worker outlives its parent
_PROCESS_ID = uuid.uuid4().hex  # a pid is not unique across nodes

#: Once glibc has freed an allocation of this size, just under its limit of 32 MiB, it keeps smaller
#: ones for reuse. Otherwise it returns each run's arrays to the kernel, and the next run faults.
_ALLOCATOR_WARM_UP_BYTES = 30 * 2**20


class RunResult(NamedTuple):
    run: Run
    arrays: Arrays
    inputs: dict[str, str]  #: the signature of each file and variable that it read


@dataclass(frozen=True)
class Runner:
    """The function, parameter sets and seed of a sweep, and the backends that compute it."""

    function: Callable[..., Any]
    parameters: Sequence[Mapping[str, Any]]
    seed: int
    n_jobs: int | None
    records_inputs: bool

    def compute_runs(self, runs: Sequence[Run]) -> Generator[RunResult]:
        """Yield each result as it finishes. Closing the generator cancels the others."""
        import joblib

        if not runs:
            return
        backend, configured_job_count = joblib.parallel.get_active_backend()
        process_count = resolve_worker_count(self.n_jobs or configured_job_count)
        if hasattr(backend, "client"):
            yield from self._compute_on_dask(runs, backend)
        elif process_count > 1:
            yield from self._compute_in_pool(runs, process_count)
        else:
            for run in runs:
                parameters = self.parameters[run[0]]
                yield _compute_run(self.function, parameters, self.seed, run, self.records_inputs)

    def _compute_in_pool(self, runs: Sequence[Run], process_count: int) -> Generator[RunResult]:
        import joblib

        parallel = joblib.Parallel(
            process_count,
            batch_size=1,
            return_as="generator_unordered",
            initializer=_initialise_worker,
            # joblib reuses its processes until these arguments change.
            initargs=(os.getpid(), _compute_pool_key()),
        )
        create_task = joblib.delayed(_compute_run)
        tasks = (
            create_task(self.function, self.parameters[run[0]], self.seed, run) for run in runs
        )
        with warnings.catch_warnings():
            # joblib replaces a worker whose memory has grown, as after compiling. No run is lost.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            warnings.filterwarnings("ignore", ".* adjusting the input task iterator")
            for result in parallel(tasks):
                _pool_state.add_inputs(result.inputs)
                yield result

    def _compute_on_dask(self, runs: Sequence[Run], backend: Any) -> Generator[RunResult]:
        """Queue every run, since joblib would count the workers once and fail if there are none."""
        import cloudpickle
        from distributed import as_completed

        def submit_task(*arguments: Any) -> Any:
            return backend.client.submit(*arguments, **{"pure": False} | backend.submit_kwargs)

        # As tasks, these are sent once. Scattered data needs a worker now, and is lost if it exits.
        function_future = submit_task(bytes, cloudpickle.dumps(self.function))
        parameter_futures = {
            index: submit_task(bytes, cloudpickle.dumps(self.parameters[index]))
            for index in {index for index, _ in runs}
        }
        caller_state = _PROCESS_ID, uuid.uuid4(), _compute_module_signatures()
        caller_future = submit_task(bytes, pickle.dumps(caller_state))
        pending_futures = {
            submit_task(
                _compute_dask_run,
                caller_future,
                function_future,
                parameter_futures[run[0]],
                self.seed,
                run,
            )
            for run in runs
        }
        try:
            with backend.retrieval_context():  # frees the thread, if the caller is itself a task
                for future in as_completed(pending_futures, loop=backend.client.loop):
                    result = future.result()
                    pending_futures.remove(future)
                    yield result
        finally:
            backend.client.cancel(
                [*pending_futures, *parameter_futures.values(), function_future, caller_future]
            )


def create_run_generator(seed: int, run: Run) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=run))


def _compute_run(
    function: Callable[..., Any],
    parameters: Mapping[str, Any],
    seed: int,
    run: Run,
    records_inputs: bool = True,
) -> RunResult:
    rng = create_run_generator(seed, run)
    try:
        with record_inputs() if records_inputs else nullcontext(dict[str, str]()) as inputs:
            result = function(seed=rng, **parameters)
    except Exception as error:
        error.add_note(f"Raised in repeat {run[1]} of the parameters {dict(parameters)}.")
        raise
    if isinstance(result, Mapping) and all(isinstance(name, str) for name in result):
        arrays = {name: np.asarray(value) for name, value in result.items()}
        if not any(array.dtype.hasobject for array in arrays.values()):
            return RunResult(run, arrays, inputs)
    raise TypeError(
        "A sweep's function must return a dictionary of numbers or arrays, such as "
        f"{{'betti': crocker(run, scales).betti}}, not {reprlib.repr(result)}."
    )


def _compute_module_signatures() -> dict[str, str]:
    """Return the signature of each imported module that is neither installed nor ``__main__``."""
    signatures = {}
    for name, module in sys.modules.copy().items():
        path = getattr(module, "__dict__", {}).get("__file__")  # getattr could import lazily
        if isinstance(path, str) and is_user_file(path) and not name.startswith("__"):
            signatures[name] = compute_signature(f"file:{path}")
    return signatures


class _WorkerState:
    """The inputs that workers have read, and may retain as imported modules or memoised values."""

    def __init__(self) -> None:
        self._inputs: dict[str, str] = {}
        self.change_count = 0

    def add_inputs(self, inputs: Mapping[str, str]) -> None:
        for name, signature in inputs.items():
            self._inputs.setdefault(name, signature)

    def clear_changed_inputs(self) -> bool:
        """Clear the recorded inputs if any has changed, and return whether they were cleared."""
        if not has_changed(self._inputs.copy()):
            return False
        self._inputs.clear()
        self.change_count += 1
        return True


def _compute_pool_key() -> str:
    """Return a key that changes if new processes could give other results than the old ones."""
    _pool_state.clear_changed_inputs()
    module_signatures = _compute_module_signatures()
    state = _pool_state.change_count, module_signatures, dict(os.environ), os.getcwd(), sys.path
    return hashlib.sha256(ascii(state).encode()).hexdigest()


_pool_state = _WorkerState()


def _initialise_worker(parent_pid: int, pool_key: str) -> None:
    """Warm the allocator up, and poll for the parent. `pool_key` is only compared, by joblib."""
    np.empty(_ALLOCATOR_WARM_UP_BYTES, np.uint8)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """Exit when the parent process has exited, since a killed parent cannot stop its workers."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)


class _DaskWorkerState(_WorkerState):
    """A cluster's processes cannot be replaced after an edit, so they reimport edited modules."""

    def __init__(self) -> None:
        super().__init__()
        self._call_id: uuid.UUID | None = None
        self._modules: dict[str, str] = {}
        self._lock = threading.Lock()

    def unload_stale_modules(self, call_id: uuid.UUID, modules: dict[str, str]) -> None:
        """Unload the user's `modules`, if one of them or a file that was read has changed."""
        with self._lock:
            if call_id == self._call_id:
                return
            is_edited = any(
                self._modules.get(name, signature) != signature
                for name, signature in modules.items()
            )
            if self.clear_changed_inputs() or is_edited:
                for name in modules:
                    sys.modules.pop(name, None)
            self._modules |= modules
            self._call_id = call_id


_dask_worker_state = _DaskWorkerState()


def _compute_dask_run(
    pickled_caller: bytes, pickled_function: bytes, pickled_parameters: bytes, seed: int, run: Run
) -> RunResult:
    caller_id, call_id, module_signatures = pickle.loads(pickled_caller)
    if caller_id != _PROCESS_ID:  # else the worker is a thread of the caller
        _dask_worker_state.unload_stale_modules(call_id, module_signatures)
    function = pickle.loads(pickled_function)
    parameters = pickle.loads(pickled_parameters)
    result = _compute_run(function, parameters, seed, run)
    _dask_worker_state.add_inputs(result.inputs)
    return result
