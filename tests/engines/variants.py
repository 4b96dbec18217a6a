"""Every model and each variant of one, as overrides."""

from tests.helpers import ROOT, case_of

NAMES = sorted(path.stem for path in (ROOT / "conf" / "model").glob("*.yaml"))
VARIANTS = {
    **{name: f"model={name}" for name in NAMES},
    "residual": "model.residual=true model.inner_dropout=false",
    "drop_edge": "model.drop_edge=0.3",
    "lambda": "model.self_loop=2.5",
    "no lambda": "model.self_loop=0 model.activation=tanh",
    "learnt lambda": "model.self_loop=0.5 model.learn_self_loop=true",
    "chebyshev 3": "model=chebyshev model.order=3",
    "gat recipe": "model=gat model.head_dropout=true model.bias=true model.heads=2",
    "gin epsilon": "model=gin model.epsilon=0.5",
}
FEW_SAMPLES = {"sage_sampled": "model.fanout=2", "fastgcn": "model.samples=40"}
INPUTS = {
    "identity": "",
    "dense, weighted": "graph.features=7 graph.weighted=true graph.train_share=0.5 "
    "model.dropout=0.4",
    "sparse": "graph.features=90 graph.feature_density=0.05 model.dropout=0.4",
}
OPTIONS = {
    "ogb": "model.bias=true model.norm=batch model.input_dropout=false model.layers=3",
    "tuned": "model.bias=true model.norm=layer model.input_dropout=false model.skip=true "
    "model.head=true",
    "all": "model.bias=true model.norm=batch model.skip=true model.head=true",
    "one layer": "model.bias=true model.input_dropout=false model.layers=1",
    "one layer and a head": "model.skip=true model.head=true model.layers=1",
}


def variant_case(variant, *overrides):
    words = " ".join([VARIANTS[variant], "graph.classes=7 graph.labels=random", *overrides])
    return case_of(*words.split())
