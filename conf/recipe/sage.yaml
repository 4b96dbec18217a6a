# @package _global_
defaults:
  - /gcnbench_recipe_sage  # made from gcnbench/training/recipes.py
