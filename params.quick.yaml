# What `make quick` lays over params.yaml: few trials, and no download.
sprint_accord:
  data: simulated
  n_estimators: 100
  seeds: 2
trial_size:
  sizes: [500, 1000]
  heterogeneity: [0, 1]
  n_estimators: 48
  seeds: 1
grf_agreement:
  n_estimators: 100
  seeds: 1
rate_power:
  simulations: 10
calibration:
  n: 500
  trees: 48
  coverage_simulations: 6
  null_simulations: 3
rate_for_drugs:
  screens: [gdsc17]
  models: [Drug mean, GraphGP]
  seeds: 2
  pairs: 3
actg175:
  source: simulated
  trees: 100
  seeds: 2
