target: gcnbench.models.sage_sampled:SampledSage
