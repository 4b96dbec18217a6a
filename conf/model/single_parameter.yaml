target: gcnbench.models.single_parameter:SingleParameter
