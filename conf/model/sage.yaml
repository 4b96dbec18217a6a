target: gcnbench.models.sage:Sage
