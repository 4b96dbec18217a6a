target: gcnbench.graphs.karate:karate_club
generated: false
