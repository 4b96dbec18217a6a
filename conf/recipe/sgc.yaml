# @package _global_
defaults:
  - /gcnbench_recipe_sgc  # made from gcnbench/training/recipes.py
