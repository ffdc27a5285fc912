"""Many chains for the price of few: they share each pass over the past, and are played in turn.

A pass for one chain is bound by memory, so K chains that step together cost far less than K steps.
A round goes `advance` → `_sweep`, if one is due → `_play`.
"""

from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bayesbandit.core import compiled
from bayesbandit.core.blocks import take
from bayesbandit.core.protocols import Info
from bayesbandit.core.saveable import learnt, restore
from bayesbandit.posterior.target import LinearTarget, Position, Target
from bayesbandit.samplers import jump
from bayesbandit.samplers.base import Sampler, Upcoming
from bayesbandit.samplers.chain import CATCH_UP, ByChain, Chain, Move, has_diverged
from bayesbandit.samplers.markov import Markov
from bayesbandit.samplers.modes import Modes, renew_if_due

Count = Int[Array, ""]

_AGE_PER_WAIT = 24  # the chains step again before the past has grown by one part in so many
_WAIT_OF_FEW_SETS = 8  # rounds; with more distinct arm sets than this, they wait a round for each
_WORK_PER_DRAW = 2**17  # the work of a pass that a choice without a new reward pays for
_LEAST_READ = 256  # sets; a pass reads a whole page, however few there are
_WORK_PER_PATIENCE = 2**17
_MOST_PATIENCE = 6
_WORK_PER_WAIT = 2**25  # for each so much work of a sweep, its draws serve one more turn each,
_LONGEST_WAIT = 64  # up to this many rounds in all
_WORK_PER_JUMP = 2**21  # the work of placing the modes that one round pays for
_SWEEPS_IF_INDEPENDENT = 6
_NEVER = 2**40


class Members(NamedTuple):
    """What is carried between rounds.

    Attributes:
        z: The position in play.
        chains: Their states, stacked. Their `rounds` are those of the last sweep.
        acceptance: Each one's chance of acceptance in that sweep.
        modes: Where they may jump to, or None.
        turn: The number of choices so far.
        played: The number of choices since the last sweep.
        rounds: How many rounds the last choice's target had seen.
    """

    z: Position
    chains: Chain
    acceptance: Float[Array, " chains"]
    modes: Modes | None
    turn: Count
    played: Count
    rounds: Count

    @property
    def cache_fields(self) -> tuple[str, ...]:
        return "z", "acceptance", "modes", "turn", "played", "rounds"

    def saved(self) -> ByChain:
        """`PerTask` has put an axis over tasks in front, which in a file comes second."""
        chains = learnt(self.chains)
        by_chain = ByChain(chains.z, chains.raw, chains.step_size, chains.transitions)
        return jax.tree.map(lambda values: np.moveaxis(values, self.turn.ndim, 0), by_chain)

    def restored(self, saved: ByChain) -> "Members":
        """A file with fewer chains gives copies of them, which part at the next choice."""
        sources = np.arange(self.acceptance.shape[-1]) % len(saved.z)
        fields = jax.tree.map(lambda values: np.moveaxis(values[sources], 0, self.turn.ndim), saved)
        chains = learnt(self.chains)._replace(**fields._asdict())
        return self._replace(chains=restore(self.chains, chains))


class Population(Sampler):
    """Runs a kernel's chains in play: choice t is made with chain t mod K.

    Between sweeps a chain keeps its whitened position, so under a Gaussian prior its θ follows
    every reward. Which mode matters can change with a single reward, so a chain tries its jump when
    its turn comes, and not in the sweep.

    Attributes:
        kernel: Gives the move, and the number K of chains.
        spaced: False makes a sweep for every reward, and plays no draw twice.
    """

    kernel: Markov
    spaced: bool = eqx.field(static=True)

    @property
    def adjusted(self) -> bool:  # type: ignore[override]
        return self.kernel.adjusted

    def init(self, target: Target, key: PRNGKeyArray) -> Members:
        count = self.kernel.chains
        chains = jax.vmap(partial(self.kernel.init, target))(jax.random.split(key, count))
        zero = jnp.zeros((), int)
        return Members(
            z=chains.z[0],
            chains=chains._replace(modes=None),
            acceptance=jnp.zeros(count),
            modes=take(chains.modes, 0),
            turn=zero,
            played=zero + _NEVER,
            rounds=zero,
        )

    def advance(self, members: Members, target: Target, key: PRNGKeyArray) -> tuple[Members, Info]:
        if members.modes is not None:
            modes = renew_if_due(members.modes, target, _patience(target))
            members = members._replace(modes=modes)

        due = self._sweeps_due(members, target)

        def is_owed(carry: tuple[Count, Members]) -> Bool[Array, ""]:
            done, members = carry
            has_caught_up = (done >= _SWEEPS_IF_INDEPENDENT) & self._mixes_at_once(members, target)
            return (done < due) & ~has_caught_up

        def sweep(carry: tuple[Count, Members]) -> tuple[Count, Members]:
            done, members = carry
            return done + 1, self._sweep(members, target, jax.random.fold_in(key, done + 1))

        _, members = jax.lax.while_loop(is_owed, sweep, (jnp.zeros_like(due), members))
        return self._play(members, target, key)

    def unspaced(self) -> "Population":
        return Population(self.kernel, spaced=False)

    def upcoming(self, members: Members, target: Target, choices: int) -> Upcoming | None:
        """Until the next sweep or search for modes, if no chain would try a jump."""
        chains, modes = members.chains, members.modes
        if not self.spaced or chains.raw is not None:
            return None
        wait, plays = self._spacing(members, target)
        last_round = chains.rounds[0] + wait - 1
        plays_left = plays - members.played
        if modes is not None:
            last_round = jnp.minimum(last_round, modes.due - 1)
            plays_left = jnp.where(_may_jump(modes, target), 0, plays_left)
        numbers = (members.turn + jnp.arange(choices)) % self.kernel.chains
        return Upcoming(chains.z[numbers], last_round - target.rounds, plays_left)

    def _sweeps_due(self, members: Members, target: Target) -> Count:
        count = self.kernel.chains
        swept_at = members.chains.rounds[0]
        rewards = target.rounds - swept_at
        if not self.spaced:
            due = (rewards != 0) | (members.played >= count)
            return jnp.where(due, jnp.clip(rewards, 1, CATCH_UP), 0)

        wait, plays = self._spacing(members, target)
        due = (rewards >= wait) | (members.played >= plays)
        # After many rewards at once, as many sweeps as the growth of the past would have brought.
        growth = jnp.log1p(rewards / (swept_at + _AGE_PER_WAIT))
        owed = jnp.clip((_AGE_PER_WAIT * growth).astype(int), 1, CATCH_UP)
        return jnp.where(due, owed, 0)

    def _mixes_at_once(self, members: Members, target: Target) -> Bool[Array, ""]:
        """Whether most chains take the longest step, which on a Gaussian forgets its start."""
        kernel = self.kernel
        is_longest = members.chains.step_size[0] >= kernel.longest_step
        is_accepted = members.acceptance.mean() > kernel.acceptance
        return (self.spaced and target.gaussian and kernel.adapts) & is_longest & is_accepted

    def _spacing(self, members: Members, target: Target) -> tuple[Count, Count]:
        """The rewards, or else the choices, from one sweep to the next. Neither shrinks between."""
        count = self.kernel.chains
        wait = jnp.maximum(members.chains.rounds[0] // _AGE_PER_WAIT, min(2, count))
        if not isinstance(target, LinearTarget):
            return jnp.minimum(wait, count), jnp.array(count)
        optimism = target.optimism
        turns = 1 + count * optimism.work() // _WORK_PER_WAIT
        wait = jnp.minimum(wait, jnp.minimum(count * turns, max(count, _LONGEST_WAIT)))
        wait = jnp.minimum(wait, jnp.maximum(optimism.sets.filled, _WAIT_OF_FEW_SETS))
        plays_each = 1 + optimism.work(least_sets=_LEAST_READ) // _WORK_PER_DRAW
        return wait, count * plays_each

    def _sweep(self, members: Members, target: Target, key: PRNGKeyArray) -> Members:
        """One local move of every chain. They adapt one step size, to their mean acceptance."""
        kernel = self.kernel
        keys = jax.random.split(jax.random.fold_in(key, 0), kernel.chains)
        chains, _ = jax.vmap(kernel.resumed, (0, None, 0))(members.chains, target, keys)
        moves, modes = kernel.move_all(chains, target, members.modes, key)
        acceptance = moves.info["acceptance"]
        pooled = jnp.full_like(acceptance, acceptance.mean())
        moves = moves._replace(info={"acceptance": pooled})
        chains, _ = jax.vmap(partial(kernel.record, adapting=True))(chains, moves)
        chains = jax.vmap(kernel.paused, (0, None))(chains, target)
        played = jnp.zeros_like(members.played)
        return members._replace(chains=chains, acceptance=acceptance, modes=modes, played=played)

    def _play(self, members: Members, target: Target, key: PRNGKeyArray) -> tuple[Members, Info]:
        """Take the next chain, after its jump."""
        chains = members.chains
        number = members.turn % self.kernel.chains
        z = chains.z[number] if chains.raw is None else target.whitening.whiten(chains.raw[number])
        z, jumped = self._jump(members, z, target, key)
        chains = chains._replace(z=chains.z.at[number].set(z))
        if chains.raw is not None:
            chains = chains._replace(raw=chains.raw.at[number].set(target.whitening.raw(z)))
        info = {
            "acceptance": members.acceptance[number],
            "step_size": chains.step_size[number],
            "jumped": jumped,
            "chain_number": number.astype(jnp.int32),
        }
        members = members._replace(z=z, chains=chains, rounds=target.rounds)
        return members._replace(turn=members.turn + 1, played=members.played + 1), info

    def _jump(
        self, members: Members, z: Position, target: Target, key: PRNGKeyArray
    ) -> tuple[Position, Bool[Array, ""]]:
        """A draw that is played again, for want of a new reward, makes none.

        With thousands of weights it is costly to place the modes, so a chain tries only in some
        of its turns.
        """
        stay = z, jnp.zeros((), bool)
        modes = members.modes
        if modes is None:
            return stay

        def attempt() -> tuple[Position, Bool[Array, ""]]:
            move = jump.attempt(modes, target, Move(z, None, {}), jax.random.fold_in(key, 0))
            return move.z, move.info["jumped"]

        is_new = (target.rounds != members.rounds) | (members.played < self.kernel.chains)
        places, *_ = modes
        work = places.size * places.shape[-1]
        period = int(np.clip(work // _WORK_PER_JUMP, 1, _MOST_PATIENCE))
        has_turn = sum(divmod(members.turn, self.kernel.chains)) % period == 0
        return compiled.rarely(is_new & has_turn & _may_jump(modes, target), attempt, lambda: stay)

    def healthy(self, members: Members) -> Bool[Array, ""]:
        """One chain among many may be idle for long by chance, so it takes most to stall them."""
        return ~(has_diverged(members.z) | (members.chains.stalled.mean() > 0.5))

    def fault(self, members: Members) -> Exception:
        chains = members.chains
        return self.kernel.fault(take(chains, int(chains.idle.argmax())))

    def sample(
        self, target: Target, key: PRNGKeyArray, chains: int, draws: int, warmup: int
    ) -> tuple[Any, Info]:
        return self.kernel.sample(target, key, chains, draws, warmup)


def _may_jump(modes: Modes, target: Any) -> Bool[Array, ""]:
    return modes.several | modes.are_exact(target)


def _patience(target: Target) -> Count | int:
    """How much longer than a lone chain to wait between searches for modes, as passes get dear."""
    if not isinstance(target, LinearTarget):
        return 1
    by_cost = target.optimism.work(least_sets=_LEAST_READ) // _WORK_PER_PATIENCE
    return jnp.clip(by_cost, 1, jnp.minimum(target.optimism.sets.filled.clip(1), _MOST_PATIENCE))
