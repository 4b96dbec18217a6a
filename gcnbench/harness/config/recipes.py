"""The library's recipes as configs, which the files in conf/recipe include.

Stored in the group itself, one would be merged into a user's file of the same name.
"""

from typing import Any

from hydra.core.config_store import ConfigStore

from gcnbench.training.recipes import RECIPES, Recipe


def store_recipes(store: ConfigStore) -> None:
    for name, recipe in RECIPES.items():
        config: dict[str, Any] = {
            section: {key: _written(recipe, key) for key in values}
            for section, values in recipe.sections.items()
        }
        if recipe.model:
            config["defaults"] = [{"override /model": recipe.model}]
        store.store(f"gcnbench_recipe_{name}", config, package="_global_")


def _written(recipe: Recipe, key: str) -> Any:
    if key not in recipe.by_data_set:
        return recipe.values[key]
    table = ",".join(f"{graph}:{value}" for graph, value in recipe.by_data_set[key].items())
    return "${gcnbench.pick:${graph.name},{" + table + "}," + f"{recipe.values[key]}}}"
