target: spilling:SpillingEngine
space: 1000
share: 0.25
