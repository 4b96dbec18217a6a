"""An engine that writes down what it was given, and on request fails by quoting it."""

import os

from gcnbench.engines.scipy_manual import ScipyEngine


class QuotingEngine(ScipyEngine):
    def __init__(self, problem, word, fails):
        super().__init__(problem)
        told = " ".join([word, *(os.environ.get(name, "-") for name in ("WANDB_API_KEY", "DB"))])
        if not problem.checking:
            with open("told", "a") as file:
                print(told, file=file)
        if fails:
            print(told)
            raise RuntimeError(f"refused {told}")
