"""The default sampler."""

from bayesbandit.samplers.driver import Sampler
from bayesbandit.samplers.hmc import HMC
from bayesbandit.samplers.mala import MALA


class Auto(MALA):
    """A MALA step and a mode jump each round. `posterior()` can afford HMC in place of MALA."""

    def __init__(self, *, steps: int = 1, step_size: float | None = None) -> None:
        super().__init__(steps=steps, step_size=step_size, jump=True)

    def offline(self) -> Sampler:
        return HMC(steps=self.steps, step_size=self.step_size, jump=True)
