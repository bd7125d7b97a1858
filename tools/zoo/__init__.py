"""Real models by name. `catalog` lists them; `export` makes those that need PyTorch."""
