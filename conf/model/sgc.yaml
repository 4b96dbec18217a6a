target: gcnbench.models.sgc:SGC
