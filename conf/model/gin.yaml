target: gcnbench.models.gin:GIN
epsilon: 0
