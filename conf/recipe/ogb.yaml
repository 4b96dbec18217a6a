# @package _global_
defaults:
  - /gcnbench_recipe_ogb  # made from gcnbench/training/recipes.py
