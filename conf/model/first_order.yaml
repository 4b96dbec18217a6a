target: gcnbench.models.first_order:FirstOrder
