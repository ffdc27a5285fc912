"""How the library's steps are compiled."""

import os
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jax.extend.core import Literal
from jax.stages import Compiled, Traced
from jaxtyping import Array, Bool

from bayesbandit.core import forks, memory

P = ParamSpec("P")
T = TypeVar("T")

_LEVEL = "xla_backend_optimization_level"
# LLVM's higher levels take half as long again to compile a round, which then runs no faster.
# A level in the user's own flags stands.
OPTIONS: dict[str, Any] = {} if _LEVEL in os.environ.get("XLA_FLAGS", "") else {_LEVEL: 1}
if jax.__version_info__ < (0, 11):
    # The older emitters compile a round in half the time, and it runs no slower. Later releases
    # lack them.
    OPTIONS["xla_cpu_use_fusion_emitters"] = False

jit = partial(jax.jit, compiler_options=OPTIONS)
"""`jax.jit` for outermost steps. The options touch no global setting."""

jit_unoptimised = partial(jax.jit, compiler_options=OPTIONS | {_LEVEL: 0})
"""The same for a step that does so little that optimising it would take longer than it saves."""

_BY_NAME = {
    "enable_x64": True,
    "default_matmul_precision": "highest",
    "default_prng_impl": "threefry2x32",
    "threefry_partitionable": True,
    "legacy_prng_key": "allow",
    "numpy_dtype_promotion": "standard",
    "numpy_rank_promotion": "allow",
    "softmax_custom_jvp": False,
    "debug_nans": False,  # NaN marks a diverged run, and infinity an arm that is not on offer
    "debug_infs": False,
    "debug_key_reuse": False,
    "transfer_guard_host_to_device": "allow",
    "transfer_guard_device_to_device": "allow",
    "transfer_guard_device_to_host": "allow",
}

SETTINGS = {getattr(jax, name): value for name, value in _BY_NAME.items() if hasattr(jax, name)}
"""JAX's settings that could change a result or stop a run, with the library's value for each."""

_FINE_VALUES = [(setting, (own, None)) for setting, own in SETTINGS.items()]


def entry_point(function: Callable[P, T]) -> Callable[P, T]:
    """Mark a function through which a user's call, or a new thread, comes to run JAX.

    The function runs under `SETTINGS`, for this call and this thread alone. In a process where JAX
    would hang, it raises `InputError` instead.
    """

    @wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        forks.require_working_jax()
        # A live round takes microseconds, so only the settings that differ are switched. None is
        # JAX's default for those that have it, and will do.
        users = {each: each.value for each, fine in _FINE_VALUES if each.value not in fine}
        switches = [setting(SETTINGS[setting]) for setting in users]
        try:
            for switch in switches:
                switch.__enter__()
            try:
                return function(*args, **kwargs)
            finally:
                for switch in switches:
                    switch.__exit__(None, None, None)
        except BaseException:
            for setting, value in users.items():
                if setting.value != value:  # Ctrl-C fell within a switch
                    setting(value).__enter__()
            raise

    return wrapped


def within_memory(traced: Traced, what: str, advice: str) -> Compiled:
    """Compile a traced call, or raise `InputError` if its results and its workspace cannot fit."""
    # XLA ends the process at a shape whose size overflows, so the results are checked first.
    memory.require(memory.size_of(jax.tree.leaves(traced.out_info)), what, advice)
    executable = traced.lower().compile()
    sizes = executable.memory_analysis()
    if sizes is not None:
        memory.require(sizes.output_size_in_bytes + sizes.temp_size_in_bytes, what, advice)
    return executable


def batched() -> bool:
    """Whether runs go side by side under `vmap`.

    On a CPU they go one to a thread, since under `vmap` a `cond` takes both of its branches.
    """
    return jax.default_backend() != "cpu"


def in_any_run(needed: Bool[Array, ""]) -> Bool[Array, ""]:
    """`needed` for a lone run. For runs side by side, one answer for all: whether any has it."""
    return _any_in_batch(needed) if batched() else needed


@custom_vmap
def _any_in_batch(needed: Bool[Array, ""]) -> Bool[Array, ""]:
    return needed


@_any_in_batch.def_vmap
def _reduce_batch(size: int, is_batched: list[bool], needed: Array) -> tuple[Array, bool]:
    return _any_in_batch(needed.any()), False


def rarely(needed: Bool[Array, ""], costly: Callable[[], T], usual: Callable[[], T]) -> T:
    """A `cond` that, for runs side by side, skips `costly` unless one of them needs it."""
    either = partial(jax.lax.cond, needed, costly, usual)
    return jax.lax.cond(in_any_run(needed), either, usual) if batched() else either()


def update_if(needed: Any, change: Callable[[T], T], state: T) -> T:
    """`change(state)` if `needed`, and otherwise `state`.

    It is a loop of one turn or none, which writes in place where `cond` would copy the state.
    """

    def is_to_do(carry: tuple[Array, T]) -> Array:
        to_do, _ = carry
        return to_do

    def turn(carry: tuple[Array, T]) -> tuple[Array, T]:
        _, state = carry
        return jnp.array(False), change(state)

    _, state = jax.lax.while_loop(is_to_do, turn, (jnp.asarray(needed, bool), state))
    return state


def now(function: Callable[[], T]) -> T:
    """The function's result on the host, even while another function is being traced."""
    result: T = jax.device_get(jit(function).lower().compile()())
    return result


def depends_on(
    function: Callable[..., Any], arguments: tuple[Array, ...], sources: tuple[bool, ...]
) -> list[bool]:
    """For each array that the function returns, whether a marked argument may flow into it."""
    program = jax.make_jaxpr(function)(*arguments).jaxpr
    reached = {name for name, marked in zip(program.invars, sources, strict=True) if marked}

    def is_reached(value: Any) -> bool:
        return not isinstance(value, Literal) and value in reached

    for step in program.eqns:
        if any(map(is_reached, step.invars)):
            reached.update(step.outvars)
    return [is_reached(value) for value in program.outvars]
