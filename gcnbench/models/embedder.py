"""The karate club's network: appendix A of Kipf & Welling 2017 (arXiv:1609.02907).

    H' = tanh(Â dropout(H) W),   logits = H C

The last of the convolutions has two outputs, which can be drawn, and C is 2 x classes.
"""

from dataclasses import dataclass

from gcnbench.models.model import Activation, Model, Parameter, Widths


@dataclass(frozen=True)
class Embedder(Model):
    activation: Activation = "tanh"

    module = "gcnbench.models.modules.embedder:Embedder"
    formula = "gcnbench.models.reference.formulas:embedder"

    def __post_init__(self) -> None:
        self.refuse("the karate club's network is fixed", "bias", "norm", "skip", "head")

    def parameters(self, widths: Widths) -> list[Parameter]:
        classifier = Parameter((2, widths.classes), None, 2 + widths.classes)
        return [*super().parameters(widths._replace(classes=2)), classifier]
