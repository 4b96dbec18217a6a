"""From the command line to a validated plan. The only importer of Hydra."""
