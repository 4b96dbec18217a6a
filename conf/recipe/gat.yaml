# @package _global_
defaults:
  - /gcnbench_recipe_gat  # made from gcnbench/training/recipes.py
