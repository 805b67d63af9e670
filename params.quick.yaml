# What `make quick` lays over params.yaml: few trials, and no download.
runner:
  workers: 1        # stages run side by side instead
trials: 2
stand_in: true
pretrain:
  epochs: 3
theorem1:
  lambdas: [0.001, 1, 100]
  epochs: 10
model_changes: &small {max_epochs: 5, gan_epochs: 5, lambdas: [0.01, 1, 100], n_trees: 5, n_draws: 20}
lesson_changes: *small
paper_tuning: &one_trial
  screens: [ccle]
  trials: 1
tuning: *one_trial
bartpy:
  trials: 2
departures:
  trials: 2
bias:
  eta: [0]
drug_count:
  drug_share: [0.4]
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
  coverage_simulations: 3
  null_simulations: 3
calibration_gp:
  n: 500
  coverage_simulations: 2
  null_simulations: 2
sharper_effects:
  simulations: [steps]
  n: 500
  seeds: 2
  trees: 100
  draws: 10
rate_for_drugs:
  screens: [gdsc17]
  seeds: 2
  pairs: 3
actg175:
  source: simulated
  trees: 100
  seeds: 2
well_measured:
  screens: [gdsc17]
  trials: 2
  most_measured: 3
social_pressure:
  source: simulated
  trees: 20
  splits: 1
drug_trial:
  choices: [evenly matched]
  seeds: 1
  repeats: 1
many_arms_coverage:
  simulations: 2
  population: 10000
