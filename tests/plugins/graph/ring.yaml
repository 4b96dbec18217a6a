target: ring:ring
reach: 1
