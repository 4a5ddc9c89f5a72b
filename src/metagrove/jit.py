"""numba's options and disk cache, set in one place.

numba misses changes to a callee in another file, so the cache is keyed on every source file in
the kernel's folder. A kernel therefore calls only kernels of its own folder.

Under NUMBA_DISABLE_JIT=1 the kernels run as plain Python on numpy arrays, which checks every index.
"""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from llvmlite import binding as llvm
from numba import types
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

PLAIN = bool(numba.config.DISABLE_JIT)  # type: ignore[attr-defined]

# No fastmath: results must not depend on how a CPU's compiler reorders sums.
# No numba runtime: passing arrays costs nothing, threads share no counters, and a process need
# not compile that runtime before its first call. So compiled code cannot allocate arrays.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    if PLAIN:
        return cast(Function, np.errstate(all="ignore")(function))  # as silent as compiled code
    dispatcher = numba.njit(**_OPTIONS, nogil=True)(function)
    folder = _cache_folder(Path(function.__code__.co_filename).parent)
    if folder is not None:
        usual = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        numba.config.CACHE_DIR = str(folder)  # type: ignore[attr-defined]
        try:
            dispatcher._cache = _RepairingCache(function)
        finally:
            numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]
    return cast(Function, dispatcher)


def helper(function: Function, inline: bool = False) -> Function:
    """Compile a function that only kernels call."""
    if PLAIN:
        return function
    options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": inline}
    dispatcher = numba.njit(**options)(function)
    # Left alone, numba compiles another copy for each constant or narrow integer passed in.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(_widened, args)), kws)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """A helper that is always copied into its callers."""
    return helper(function, inline=True)


def instruction(plain: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Define, for kernels, an operation in LLVM's instructions. `plain` is the same in numpy."""
    return lambda definition: plain if PLAIN else intrinsic(definition)


def _widened(kind: Any) -> types.Type:
    if isinstance(kind, types.BaseTuple):
        items = [_widened(item) for item in cast(Any, kind)]
        return types.BaseTuple.from_types(items, getattr(kind, "instance_class", None))
    return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)


class _RepairingCache(FunctionCache):
    """A damaged or unwritable cache costs a compilation, never the run."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:  # numba's own method first imports all that compiling needs, for a tenth of a second
            compiled = self._load_overload(sig, target_context)
        except Exception:  # a truncated pickle can raise almost anything
            compiled = None
            with suppress(OSError):
                self.flush()
        if compiled is None:
            _announce_compilation()
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


@cache
def _announce_compilation() -> None:
    print("metagrove: compiling its numerical code. This happens once.", file=sys.stderr)


@cache
def _cache_folder(source: Path) -> Path | None:
    machine = (numba.__version__, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    checks = numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
    digest = hashlib.sha256(repr((machine, checks)).encode())
    for file in [Path(__file__), *sorted(source.glob("*.py"))]:
        digest.update(file.read_bytes())
    # The project's own folder stands in for a read-only home; a shared /tmp would not be safe.
    roots = [os.environ.get("METAGROVE_CACHE"), platformdirs.user_cache_dir("metagrove")]
    if Path(".snakemake").is_dir():
        roots.append(".snakemake/metagrove")
    for root in filter(None, roots):
        folder = Path(root).absolute() / digest.hexdigest()[:16]
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None
