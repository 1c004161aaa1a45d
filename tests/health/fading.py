from tiny_envs import Tiny, registered


@registered
class Fading(Tiny):
    """Episodes of one step. Their pay rises from 0 to 10, and is 0 again from step `ends` to step `returns`."""

    def __init__(self, ends=1000, returns=10**9):
        super().__init__()
        self.ends, self.returns, self.steps = ends, returns, 0

    def play(self, action):
        self.steps += 1
        pay = 0 if self.ends < self.steps < self.returns else min(self.steps / 50, 10)
        return pay + self.np_random.normal(), True, False


@registered
class Lucky(Fading):
    """Pays nothing, except at one step."""

    def play(self, action):
        self.steps += 1
        return float(self.steps == 500), True, False
