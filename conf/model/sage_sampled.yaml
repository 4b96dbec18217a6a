target: gcnbench.models.sage_sampled:SampledSage
batch_size: 1024
fanout: 10
inductive: false
