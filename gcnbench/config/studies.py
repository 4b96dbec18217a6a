from gcnbench.config.schema import bundled_choices

STUDIES = bundled_choices("study")  # TEMPORARY: use bundled_choices("study")
