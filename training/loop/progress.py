"""How far a run has come, and when it ends."""

from dataclasses import dataclass

from training.settings import Stop


@dataclass(frozen=True)
class Budget:
    stop: Stop
    default_iterations: int

    def share_used(self, iterations: float, timesteps: int, elapsed_s: float) -> float:
        """What schedules run over. With no limit but a reward, that is the default budget."""
        shares = self._shares(iterations, timesteps, elapsed_s)
        return min(1.0, max(shares.values(), default=iterations / max(1, self.default_iterations)))

    def reason_to_stop(
        self, iterations: int, timesteps: int, elapsed_s: float, best_reward: float | None
    ) -> str | None:
        if self.reward_reached(best_reward):
            return "reward"
        shares = self._shares(iterations, timesteps, elapsed_s)
        return next((name for name, share in shares.items() if share >= 1), None)

    def reward_reached(self, best_reward: float | None) -> bool:
        wanted = self.stop.stop_reward
        return wanted is not None and best_reward is not None and best_reward >= wanted

    def _shares(self, iterations: float, timesteps: int, elapsed_s: float) -> dict[str, float]:
        stop = self.stop
        limits = {
            "iterations": self.default_iterations if stop == Stop() else stop.stop_iters,
            "timesteps": stop.stop_timesteps,
            "seconds": stop.stop_seconds,
        }
        used = {"iterations": iterations, "timesteps": timesteps, "seconds": elapsed_s}
        return {
            name: used[name] / limit if limit else 1.0
            for name, limit in limits.items()
            if limit is not None
        }
