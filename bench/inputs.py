"""What the harness would make for a case, for the benchmarks that run it in their own process."""

from gcnbench.base.targets import load_target
from gcnbench.graphs.dataset import Dataset, as_dataset
from gcnbench.harness.case import Case
from gcnbench.training.inputs import make_problem
from gcnbench.training.problem import Problem


def dataset_of(case: Case) -> Dataset:
    return as_dataset(load_target(case.graph.target)(**case.graph.arguments(case.seed)))


def problem_of(case: Case) -> Problem:
    return make_problem(case, dataset_of(case))
