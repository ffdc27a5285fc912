"""All that an agent holds. The other modules here work on it."""

import copy
import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bayesbandit.core import checks
from bayesbandit.core.policy import as_policy, check_rewards
from bayesbandit.core.protocols import Offer
from bayesbandit.live.engine import capacity
from bayesbandit.live.engine.player import Player
from bayesbandit.live.learner.alerts import Alerts
from bayesbandit.live.learner.history import LearntHistory
from bayesbandit.live.ledger.ledger import Ledger
from bayesbandit.live.ledger.records import Change
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.repeats import Repeats
from bayesbandit.live.traffic.delays import Delays
from bayesbandit.live.traffic.traffic import Traffic
from bayesbandit.mdp.protocol import refuse_episodic


class Settings(NamedTuple):
    """The arguments of `Agent` that say nothing of its arms or features."""

    max_pending: int | None
    max_expired: int | None
    max_log: int | None
    default_reward: float | None
    floor: float
    seed: int


@dataclass(eq=False)
class AgentState:
    """The random state is the seed and the number of turns.

    Attributes:
        player: None until the first features give the state its sizes.
        lineage: Marks its own decisions, and those of its saves and copies.
        has_all_rounds: Whether every round that the policy has learnt is in the ledger or its base,
            so that it could learn them all anew.
        seen: The fingerprints of logs' rows that it has learnt from.
        notes: Warnings that wait for the end of the call, as those of `alerts` do.
        lessons: What the policy has been taught in this call, if the ledger is durable.
        needs_checkpoint: Whether this call has changed more than those lessons can tell.
    """

    policy: Any
    settings: Settings
    layout: Layout
    ledger: Ledger
    player: Player | None = None
    turns: int = 0
    lineage: str = field(default_factory=lambda: os.urandom(8).hex())
    has_all_rounds: bool = True
    history: LearntHistory = field(default_factory=LearntHistory)
    seen: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    alerts: Alerts = field(default_factory=Alerts)
    repeats: Repeats = field(default_factory=Repeats)
    notes: list[str] = field(default_factory=list)
    lessons: list[Change] = field(default_factory=list)
    needs_checkpoint: bool = False

    def __post_init__(self) -> None:
        self.policy = as_policy("policy", self.policy)
        refuse_episodic(self.policy, "Agent")
        self.traits = self.policy.traits
        self.corrects = self.policy.can("corrected")
        self.takes_briefings = self.policy.can("briefed")
        self.states_no_model = self.policy.can("states_no_model") and self.policy.states_no_model()
        self.settings = self.checked_settings(self.settings)

    def start_traffic(self) -> None:
        """Before any round. A policy that follows time or tasks, or states a model, has no use."""
        takes_all_alike = not (self.traits.follows_time or self.traits.uses_tasks)
        if takes_all_alike and (self.states_no_model or self.policy.is_scale_free()):
            self.history.traffic = Traffic()

    @property
    def delays(self) -> Delays | None:
        """Those of its rewards, where they are kept and silence counts as a reward."""
        traffic = self.history.traffic
        return traffic.delays if traffic is not None and self.presumes else None

    @property
    def rounds(self) -> int:
        """The rewards that it has learnt, without those that it presumes or has taken back."""
        return 0 if self.player is None else self.player.rounds - self.ledger.tally["uncounted"]

    @property
    def presumes(self) -> bool:
        """Whether a decision counts as the default while it waits."""
        return self.settings.default_reward is not None and self.corrects

    @property
    def learns_in_order(self) -> bool:
        return self.traits.follows_time and self.presumes

    def player_for(self, layout: Layout, offer: Offer) -> Player:
        """A player that suits this layout. The agent does not hold a new one until `keep`."""
        player = self._with_features_of(layout)
        if player is None:
            has_items = layout.items is not None and self.takes_briefings
            sizes = capacity.first_capacity(self.traits, offer, has_items)
            player = Player(self.policy, self.settings.seed, sizes)
            if self.settings.default_reward is not None:
                player.check_support(np.array([self.settings.default_reward]))
        return player

    def keep(self, layout: Layout, player: Player | None = None, turns: int = 0) -> None:
        """Commit the new encoding and the player, and advance the turn."""
        player = player or self._with_features_of(layout)
        self.layout, self.player, self.turns = layout, player, self.turns + turns

    def checked_reward(self, name: str, value: Any) -> float:
        low, high = self.traits.reward_range
        if isinstance(value, float | int) and low <= value <= high:  # the usual case, without NumPy
            return float(value)
        return float(check_rewards(self.policy, checks.array(name, value, ())))

    def checked_settings(self, given: Settings) -> Settings:
        default = given.default_reward
        return Settings(
            max_pending=checks.optional_integer("max_pending", given.max_pending),
            max_expired=checks.optional_integer("max_expired", given.max_expired, least=0),
            max_log=checks.optional_integer("max_log", given.max_log, least=0),
            default_reward=default
            if default is None
            else self.checked_reward("default_reward", default),
            floor=checks.number(
                "floor", 0 if given.floor is None else given.floor, least=0, most=1
            ),
            seed=checks.seed(given.seed),
        )

    def _with_features_of(self, layout: Layout) -> Player | None:
        """The agent's player, or a wider copy if the layout has gained features."""
        player = self.player
        if player is None or player.problem.dim >= layout.offered_dim:
            return player
        is_old = np.ones(layout.offered_dim, bool)
        last = layout.constant_dim
        is_old[player.problem.dim - last : layout.offered_dim - last] = False
        player = copy.copy(player)
        player.widen(is_old)
        return player
