target: gcnbench.models.first_order_term:FirstOrderTerm
