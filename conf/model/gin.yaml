target: gcnbench.models.gin:GIN
