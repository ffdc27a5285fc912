"""The MDP algorithms in plain NumPy, as the pseudocode has them.

Every episode refits on all the kept ones.
"""

from typing import NamedTuple

import jax
import numpy as np

from bayesbandit.core.keys import Purpose, key_for, round_keys


class Episodes(NamedTuple):
    """What was seen at each stage of some episodes."""

    features: np.ndarray
    rewards: np.ndarray
    next_states: np.ndarray


def randomness(env, rounds, seed=0):
    """The world's random numbers and those of `ThompsonLSVI`, as run 0 of `simulate` draws them."""
    # Saved results are replayed with this length of a block, so it never changes.
    stages, dim = env.problem.stages, env.problem.dim
    length = max(1, min(4096, 2**19 // (stages * (dim + 2))))

    @jax.jit
    def draw_block(truth_key, world_key, policy_key, times):
        truth = env.init(truth_key, rounds)
        chance = env.block(truth, jax.random.fold_in(world_key, times[0]), times)
        keys = jax.vmap(round_keys, (None, 0))(policy_key, times).policy
        noise = jax.vmap(lambda key: jax.random.normal(key, (stages, dim), np.float32))(keys)
        return chance._replace(errors=getattr(env, "noise", 0) * chance.errors), noise

    with jax.enable_x64(True):
        purposes = (Purpose.TRUTH, Purpose.ROUNDS, Purpose.CHOOSE)
        keys = [key_for(seed, 0, purpose) for purpose in purposes]
        starts = range(0, rounds, length)
        blocks = [draw_block(*keys, start + np.arange(length)) for start in starts]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:rounds], *blocks)


def value_of(transitions, rewards, plan):
    """The expected return from each state."""
    stages, states = plan.shape
    value = np.zeros(states)
    for stage in reversed(range(stages)):
        played = (stage, np.arange(states), plan[stage])
        value = rewards[played] + transitions[played] @ value
    return value


def dslsvi(truth, chance, threshold, radius):
    """Algorithm 2 of the gap paper."""
    features = truth.features.values
    stages = truth.sizes["stage"]

    def width(phi, gram):
        return np.sqrt(((phi @ np.linalg.inv(gram)) * phi).sum(-1))

    def values(episode, stage, weights, gram, past_rewards):
        q = features @ weights + radius * width(features, gram)
        return q, np.minimum(q.max(1), stages * np.abs(past_rewards).max(initial=1))

    def keeps(phis, grams):
        return max(map(width, phis, grams)) >= threshold

    return _play(truth, chance, values, keeps)


def thompson_lsvi(truth, chance, noise, scale):
    """The same regression with random weights in place of a bonus. It keeps every episode."""
    features = truth.features.values
    stages = truth.sizes["stage"]

    def values(episode, stage, weights, gram, past_rewards):
        size = np.abs(past_rewards).max(initial=1)
        shift = np.linalg.solve(np.linalg.cholesky(gram).T, noise[episode, stage])
        q = features @ (weights + scale * shift)
        return q, np.clip(q.max(1), -size * stages, size * stages)

    return _play(truth, chance, values, keeps=lambda phis, grams: True)


def fglsvi(episodes, states, actions, rng, beta, feel_good, scale):
    """One draw of Q on a table, from arrays (episodes, stages) of s, a, r and s′."""
    stages = episodes[0].shape[1]
    reach = 2 * stages * (np.abs(episodes[2]).max(initial=0) or 1)
    q, value = np.zeros((stages, states, actions)), np.zeros(states)
    for stage in reversed(range(stages)):
        state, action, reward, next_state = (field[:, stage] for field in episodes)
        visits, sums = np.zeros((2, states, actions))
        np.add.at(visits, (state, action), 1)
        np.add.at(sums, (state, action), reward + value[next_state])
        variances = 1 / (2 * beta * visits + scale**-2)
        means, tilts = 2 * beta * sums * variances, beta * feel_good * visits.sum(1)
        for own in range(states):
            q[stage, own] = _tilted_draw(means[own], variances[own], tilts[own], rng)
        value = q[stage].max(1).clip(-reach, reach)
    return q


def _tilted_draw(means, variances, tilt, rng):
    """From N(means, variances)·exp(tilt·max q), by keeping a tilted arm only where it is best."""
    logs = tilt * means + tilt**2 * variances / 2
    while True:
        arm = np.argmax(logs + rng.gumbel(size=len(means)))
        q = rng.normal(means, np.sqrt(variances))
        q[arm] += tilt * variances[arm]
        if q.argmax() == arm:
            return q


def _play(truth, chance, values, keeps):
    """The records of a run. `values` gives a stage's Q and V, and `keeps` judges an episode."""
    features = truth.features.values
    transitions = truth.transitions.values
    rewards = truth.rewards.values
    optimal = truth.optimal_value.values[0]
    states, _, dim = features.shape
    episodes, stages = chance.moves.shape

    # The first `count` rows are the kept episodes, and the next is the one being played.
    seen = Episodes(
        features=np.zeros((episodes, stages, dim)),
        rewards=np.zeros((episodes, stages)),
        next_states=np.zeros((episodes, stages), int),
    )
    count = 0
    records = {"regret": [], "reward": [], "arm": [], "kept": []}
    for episode in range(episodes):
        past = Episodes(*(field[:count] for field in seen))
        plan, grams = _plan(past, episode, states, values)

        start = state = chance.start[episode]
        for stage in range(stages):
            action = plan[stage, state]
            error = chance.errors[episode, stage]
            seen.features[count, stage] = features[state, action]
            seen.rewards[count, stage] = rewards[stage, state, action] + error
            cumulative = transitions[stage, state, action].cumsum()
            state = np.searchsorted(cumulative, chance.moves[episode, stage], "right")
            seen.next_states[count, stage] = state

        kept = bool(keeps(seen.features[count], grams))
        records["regret"].append(optimal[start] - value_of(transitions, rewards, plan)[start])
        records["reward"].append(seen.rewards[count].sum())
        records["arm"].append(plan[0, start])
        records["kept"].append(kept)
        if kept:
            count += 1
    return {name: np.array(column) for name, column in records.items()}


def _plan(past, episode, states, values):
    """Least-squares value iteration: an action for each stage and state, and each stage's U."""
    _, stages, dim = past.features.shape
    plan = np.zeros((stages, states), int)
    grams = np.zeros((stages, dim, dim))
    value = np.zeros(states)
    for stage in reversed(range(stages)):
        design = past.features[:, stage]
        targets = past.rewards[:, stage] + value[past.next_states[:, stage]]
        grams[stage] = np.eye(dim) + design.T @ design
        weights = np.linalg.solve(grams[stage], design.T @ targets)
        q, value = values(episode, stage, weights, grams[stage], past.rewards)
        # Of the actions that are best up to rounding, the first is played.
        is_best = np.isclose(q, q.max(1, keepdims=True), rtol=1e-11, atol=0)
        plan[stage] = is_best.argmax(1)
    return plan, grams
