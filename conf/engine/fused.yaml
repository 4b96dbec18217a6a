target: gcnbench.engines.fused:FusedEngine
