target: gcnbench.models.chebyshev:Chebyshev
order: 2
