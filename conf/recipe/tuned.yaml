# @package _global_
defaults:
  - /gcnbench_recipe_tuned  # made from gcnbench/training/recipes.py
