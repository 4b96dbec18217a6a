target: gcnbench.models.chebyshev:Chebyshev
