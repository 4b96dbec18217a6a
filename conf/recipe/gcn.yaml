# @package _global_
defaults:
  - /gcnbench_recipe_gcn  # made from gcnbench/training/recipes.py
