# Long stages fit models and write results/; numbered notebooks turn those into tables and figures.
# Outputs live in git rather than in a DVC cache, so no remote is needed.
stages:
  pretrain:
    cmd: python scripts/execute.py notebooks/stages/pretrain.ipynb pretrain
    deps: [notebooks/stages/pretrain.ipynb, graphite/covariates.py, graphite/datasets/bundled,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/screens.py,
      graphite/estimator.py, graphite/inputs.py, graphite/models/base.py,
      graphite/models/components.py, graphite/models/graphs.py, graphite/models/network_model.py,
      graphite/models/networks/encoder.py, graphite/models/networks/layers.py,
      graphite/models/networks/neighbourhoods.py, graphite/models/networks/plain.py,
      graphite/models/networks/training.py, graphite/models/salts.py, graphite/study/pretraining.py]
    params: [pretrain, stand_in]
    outs:
      - results/pretrain.csv: &in_git {cache: false}
      - results/runs/pretrain.json: *in_git
      - graphite/models/networks/encoder.safetensors: {cache: false, persist: true}

  table1:
    cmd: python scripts/execute.py notebooks/stages/table1.ipynb table1
    deps: [notebooks/stages/table1.ipynb, graphite/datasets/bundled,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/screens.py]
    params: [stand_in]
    outs:
      - results/table1.csv: *in_git
      - results/runs/table1.json: *in_git

  tuning:
    cmd: python scripts/execute.py notebooks/stages/tuning.ipynb tuning
    deps: [notebooks/stages/tuning.ipynb, graphite/covariates.py, graphite/datasets/bundled,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/screens.py,
      graphite/estimator.py, graphite/evaluation/metrics.py, graphite/inputs.py, graphite/models,
      graphite/study/experiments.py, graphite/study/protocol.py, graphite/study/scoring.py]
    params: [tuning, stand_in, "methods.Drug mean", methods.BART, "methods.Treatment Embedding",
      methods.TARNet, methods.GANITE, methods.GNN, methods.SIN, "methods.Boosted trees"]
    outs:
      - results/tuning.csv: *in_git
      - results/runs/tuning.json: *in_git

  table2:
    cmd: python scripts/execute.py notebooks/stages/compare.ipynb table2
    deps: &comparison [notebooks/stages/compare.ipynb, graphite/covariates.py,
      graphite/datasets/bundled, graphite/datasets/downloads.csv, graphite/datasets/downloads.py,
      graphite/datasets/screens.py, graphite/estimator.py, graphite/evaluation/metrics.py,
      graphite/inputs.py, graphite/models, graphite/study/experiments.py,
      graphite/study/protocol.py, graphite/study/scoring.py]
    params: [table2, stand_in, trials, methods.Mean, methods.OLS, methods.BART,
      "methods.Treatment Embedding", methods.TARNet, methods.CFR, methods.GANITE, methods.GNN,
      methods.GNN+MMD, methods.GraphITE, "methods.Drug mean", methods.GraphGP]
    outs:
      - results/table2.csv: *in_git
      - results/runs/table2.json: *in_git

  bartpy:
    cmd: python scripts/execute.py notebooks/stages/compare.ipynb bartpy
    deps: *comparison
    params: [bartpy, stand_in, "methods.BART (bartpy)"]
    outs:
      - results/bartpy.csv: *in_git
      - results/runs/bartpy.json: *in_git

  pretraining_gain:
    cmd: python scripts/execute.py notebooks/stages/compare.ipynb pretraining_gain
    deps: *comparison
    params: [pretraining_gain, stand_in, trials, "methods.GNN, no pre-training"]
    outs:
      - results/pretraining_gain.csv: *in_git
      - results/runs/pretraining_gain.json: *in_git

  bias:
    cmd: python scripts/execute.py notebooks/stages/compare.ipynb bias
    deps: *comparison
    params: [bias, stand_in, trials, methods.BART, "methods.Treatment Embedding", methods.TARNet,
      methods.CFR, methods.GNN, methods.GNN+MMD, methods.GraphITE, "methods.Drug mean",
      methods.GraphGP]
    outs:
      - results/bias.csv: *in_git
      - results/runs/bias.json: *in_git

  drug_count:
    cmd: python scripts/execute.py notebooks/stages/compare.ipynb drug_count
    deps: *comparison
    params: [drug_count, stand_in, trials, methods.BART, "methods.Treatment Embedding",
      methods.TARNet, methods.CFR, methods.GNN, methods.GNN+MMD, methods.GraphITE,
      "methods.Drug mean", methods.GraphGP]
    outs:
      - results/drug_count.csv: *in_git
      - results/runs/drug_count.json: *in_git

  zero_shot:
    cmd: python scripts/execute.py notebooks/stages/compare.ipynb zero_shot
    deps: *comparison
    params: [zero_shot, stand_in, trials, methods.Mean, methods.GNN, methods.GNN+MMD,
      methods.GraphITE, methods.SIN, "methods.Boosted trees", methods.GraphGP]
    outs:
      - results/zero_shot.csv: *in_git
      - results/runs/zero_shot.json: *in_git

  rivals:
    cmd: python scripts/execute.py notebooks/stages/compare.ipynb rivals
    deps: *comparison
    params: [rivals, stand_in, trials, methods.SIN, "methods.Boosted trees"]
    outs:
      - results/rivals.csv: *in_git
      - results/runs/rivals.json: *in_git

  untuned:
    cmd: python scripts/execute.py notebooks/stages/compare.ipynb untuned
    deps: *comparison
    params: [untuned, stand_in, trials, methods.BART, methods.GNN, methods.GraphITE,
      "methods.Drug mean", methods.SIN, "methods.Boosted trees", methods.GraphGP]
    outs:
      - results/untuned.csv: *in_git
      - results/runs/untuned.json: *in_git

  ablation:
    cmd: python scripts/execute.py notebooks/stages/compare.ipynb ablation
    deps: *comparison
    params: [ablation, stand_in, trials, "methods.GraphGP, no correction",
      "methods.GraphGP, no counts", "methods.GraphGP, no structure", "methods.GraphGP, no products",
      "methods.GraphGP, one scale", "methods.GraphGP, no heavy tails"]
    outs:
      - results/ablation.csv: *in_git
      - results/runs/ablation.json: *in_git

  robustness:
    cmd: python scripts/execute.py notebooks/stages/robustness.ipynb robustness
    deps: [notebooks/stages/robustness.ipynb, graphite/covariates.py, graphite/datasets/bundled,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/screens.py,
      graphite/estimator.py, graphite/evaluation/metrics.py, graphite/inputs.py,
      graphite/models/base.py, graphite/models/components.py, graphite/models/fingerprints.py,
      graphite/models/gp, graphite/models/graphgp.py, graphite/models/graphs.py,
      graphite/models/salts.py, graphite/study/experiments.py, graphite/study/protocol.py,
      graphite/study/robustness.py, graphite/study/scoring.py, graphite/study/stress.py]
    params: [robustness, stand_in, trials, methods.GraphGP, "methods.GraphGP, no correction"]
    outs:
      - results/robustness.csv: *in_git
      - results/runs/robustness.json: *in_git

  floor:
    cmd: python scripts/execute.py notebooks/stages/floor.ipynb floor
    deps: [notebooks/stages/floor.ipynb, graphite/covariates.py, graphite/datasets/bundled,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/screens.py,
      graphite/estimator.py, graphite/evaluation/metrics.py, graphite/inputs.py,
      graphite/models/base.py, graphite/models/components.py, graphite/models/graphs.py,
      graphite/models/salts.py, graphite/study/experiments.py, graphite/study/protocol.py,
      graphite/study/robustness.py, graphite/study/scoring.py, graphite/study/stress.py]
    params: [floor, stand_in, trials]
    outs:
      - results/floor.csv: *in_git
      - results/runs/floor.json: *in_git

  rate_power:
    cmd: python scripts/execute.py notebooks/stages/rate_power.ipynb rate_power
    deps: [notebooks/stages/rate_power.ipynb, graphite/evaluation/rate.py,
      graphite/evaluation/toc.py, graphite/inputs.py, graphite/study/rate_power.py]
    params: [rate_power]
    outs:
      - results/rate_power.csv: *in_git
      - results/runs/rate_power.json: *in_git

  calibration:
    cmd: python scripts/execute.py notebooks/stages/calibration.ipynb calibration
    deps: [notebooks/stages/calibration.ipynb, graphite/covariates.py,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/trials.py,
      graphite/estimator.py, graphite/evaluation/folds.py, graphite/evaluation/rate.py,
      graphite/evaluation/sequential.py, graphite/evaluation/toc.py, graphite/forests,
      graphite/inputs.py, graphite/overlap.py, graphite/study/calibration.py]
    params: [calibration]
    outs:
      - results/calibration.csv: *in_git
      - results/calibration_trials.csv: *in_git
      - results/runs/calibration.json: *in_git

  sprint_accord:
    cmd: python scripts/execute.py notebooks/stages/sprint_accord.ipynb sprint_accord
    deps: [notebooks/stages/sprint_accord.ipynb, graphite/covariates.py,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/trials.py,
      graphite/estimator.py, graphite/evaluation/rate.py, graphite/evaluation/toc.py,
      graphite/forests, graphite/inputs.py, graphite/overlap.py, graphite/study/sprint_accord.py]
    params: [sprint_accord]
    outs:
      - results/sprint_accord.csv: *in_git
      - results/sprint_accord_toc.csv: *in_git
      - results/sprint_accord_follow_up.csv: *in_git
      - results/runs/sprint_accord.json: *in_git

  trial_size:
    cmd: python scripts/execute.py notebooks/stages/trial_size.ipynb trial_size
    deps: [notebooks/stages/trial_size.ipynb, graphite/covariates.py,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/trials.py,
      graphite/estimator.py, graphite/evaluation/rate.py, graphite/evaluation/toc.py,
      graphite/forests, graphite/inputs.py, graphite/overlap.py, graphite/study/sprint_accord.py]
    params: [trial_size]
    outs:
      - results/trial_size.csv: *in_git
      - results/runs/trial_size.json: *in_git

  grf_agreement:
    cmd: python scripts/execute.py notebooks/stages/grf_agreement.ipynb grf_agreement
    deps: [notebooks/stages/grf_agreement.ipynb, tests/fixtures/grf, results/sprint_accord.csv,
      graphite/covariates.py, graphite/datasets/downloads.csv, graphite/datasets/downloads.py,
      graphite/datasets/trials.py, graphite/estimator.py, graphite/evaluation/rate.py,
      graphite/evaluation/toc.py, graphite/forests, graphite/inputs.py, graphite/overlap.py,
      graphite/study/grf_agreement.py, graphite/study/sprint_accord.py]
    params: [grf_agreement, sprint_accord.data]
    outs:
      - results/grf_agreement.csv: *in_git
      - results/grf_simulations.csv: *in_git
      - results/grf_by_seed.csv: *in_git
      - results/runs/grf_agreement.json: *in_git

  rate_for_drugs:
    cmd: python scripts/execute.py notebooks/stages/rate_for_drugs.ipynb rate_for_drugs
    deps: [notebooks/stages/rate_for_drugs.ipynb, graphite/covariates.py, graphite/datasets/bundled,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/screens.py,
      graphite/estimator.py, graphite/evaluation/aipw.py, graphite/evaluation/folds.py,
      graphite/evaluation/rate.py, graphite/evaluation/toc.py, graphite/inputs.py,
      graphite/models/base.py, graphite/models/components.py, graphite/models/fingerprints.py,
      graphite/models/gp, graphite/models/graphgp.py, graphite/models/graphs.py,
      graphite/models/network_model.py, graphite/models/networks, graphite/models/neural.py,
      graphite/models/salts.py, graphite/models/simple.py, graphite/overlap.py,
      graphite/study/drug_pairs.py, graphite/study/experiments.py, graphite/study/protocol.py]
    params: [rate_for_drugs, "methods.Drug mean", methods.GraphITE, methods.GraphGP]
    outs:
      - results/rate_for_drugs.csv: *in_git
      - results/rate_for_drugs_toc.csv: *in_git
      - results/runs/rate_for_drugs.json: *in_git

  actg175:
    cmd: python scripts/execute.py notebooks/stages/actg175.ipynb actg175
    deps: [notebooks/stages/actg175.ipynb, graphite/covariates.py, graphite/datasets/downloads.csv,
      graphite/datasets/downloads.py, graphite/datasets/trials.py, graphite/estimator.py,
      graphite/evaluation/folds.py, graphite/evaluation/rate.py, graphite/evaluation/sequential.py,
      graphite/evaluation/toc.py, graphite/files/cells.py, graphite/files/layout.py,
      graphite/files/reading.py, graphite/files/values.py, graphite/forests, graphite/inputs.py,
      graphite/overlap.py, graphite/study/own_trial.py, graphite/study/trial_report.py]
    params: [actg175]
    outs:
      - results/actg175_arms.csv: *in_git
      - results/actg175_average.csv: *in_git
      - results/actg175_heterogeneity.csv: *in_git
      - results/actg175_rules.csv: *in_git
      - results/actg175_toc.csv: *in_git
      - results/actg175_covariates.csv: *in_git
      - results/runs/actg175.json: *in_git

  00_start_here:
    cmd: python scripts/execute.py notebooks/00_start_here.ipynb
    deps: [notebooks/00_start_here.ipynb, results/table2.csv, graphite/covariates.py,
      graphite/datasets/bundled, graphite/datasets/downloads.csv, graphite/datasets/downloads.py,
      graphite/datasets/screens.py, graphite/datasets/trials.py, graphite/estimator.py,
      graphite/evaluation/metrics.py, graphite/evaluation/rate.py, graphite/evaluation/toc.py,
      graphite/forests, graphite/inputs.py, graphite/models/base.py,
      graphite/models/fingerprints.py, graphite/models/gp, graphite/models/graphgp.py,
      graphite/models/graphs.py, graphite/models/salts.py, graphite/models/simple.py,
      graphite/overlap.py, graphite/plots/screens.py, graphite/plots/style.py,
      graphite/plots/toc.py, graphite/report/published.csv, graphite/report/results.py,
      graphite/study/project.py, graphite/study/protocol.py]
    params: [stand_in]

  01_data:
    cmd: python scripts/execute.py notebooks/01_data.ipynb
    deps: [notebooks/01_data.ipynb, results/table1.csv, graphite/datasets/bundled,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/screens.py,
      graphite/evaluation/paired.py, graphite/inputs.py, graphite/models/graphs.py,
      graphite/models/salts.py, graphite/plots/explore.py, graphite/plots/style.py, graphite/report,
      graphite/study/project.py, graphite/study/protocol.py]
    params: [stand_in]
    outs:
      - results/claims/01.csv: *in_git

  02_graphite:
    cmd: python scripts/execute.py notebooks/02_graphite.ipynb
    deps: [notebooks/02_graphite.ipynb, results/pretrain.csv, graphite/covariates.py,
      graphite/datasets/bundled, graphite/datasets/downloads.csv, graphite/datasets/downloads.py,
      graphite/datasets/screens.py, graphite/datasets/simulated_screen.py, graphite/estimator.py,
      graphite/evaluation/metrics.py, graphite/inputs.py, graphite/models/base.py,
      graphite/models/components.py, graphite/models/graphs.py, graphite/models/network_model.py,
      graphite/models/networks, graphite/models/neural.py, graphite/models/salts.py,
      graphite/plots/explore.py, graphite/plots/style.py, graphite/study/project.py,
      graphite/study/protocol.py]
    outs:
      - figures/theorem1.png: *in_git
      - figures/theorem1.pdf: *in_git

  03_table2:
    cmd: python scripts/execute.py notebooks/03_table2.ipynb
    deps: [notebooks/03_table2.ipynb, results/table2.csv, results/pretraining_gain.csv,
      results/tuning.csv, results/bartpy.csv, graphite/covariates.py, graphite/datasets/bundled,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/screens.py,
      graphite/estimator.py, graphite/evaluation/metrics.py, graphite/evaluation/paired.py,
      graphite/inputs.py, graphite/models/base.py, graphite/models/components.py,
      graphite/models/graphs.py, graphite/models/network_model.py, graphite/models/networks,
      graphite/models/neural.py, graphite/models/salts.py, graphite/models/simple.py,
      graphite/plots/screens.py, graphite/plots/style.py, graphite/report,
      graphite/study/project.py, graphite/study/protocol.py]
    params: [stand_in]
    outs:
      - figures/table2.png: *in_git
      - figures/table2.pdf: *in_git
      - results/tables/table2.csv: *in_git
      - results/tables/table2.md: *in_git
      - results/tables/table2.tex: *in_git
      - results/claims/03.csv: *in_git

  04_figure4_regularisation:
    cmd: python scripts/execute.py notebooks/04_figure4_regularisation.ipynb
    deps: [notebooks/04_figure4_regularisation.ipynb, results/table2.csv, graphite/covariates.py,
      graphite/datasets/bundled, graphite/datasets/downloads.csv, graphite/datasets/downloads.py,
      graphite/datasets/screens.py, graphite/estimator.py, graphite/evaluation/metrics.py,
      graphite/evaluation/paired.py, graphite/inputs.py, graphite/models/base.py,
      graphite/models/components.py, graphite/models/graphs.py, graphite/models/network_model.py,
      graphite/models/networks, graphite/models/neural.py, graphite/models/salts.py,
      graphite/plots/screens.py, graphite/plots/style.py, graphite/report,
      graphite/study/project.py, graphite/study/protocol.py]
    params: [stand_in]
    outs:
      - figures/figure4.png: *in_git
      - figures/figure4.pdf: *in_git
      - results/claims/04.csv: *in_git

  05_figure5_bias:
    cmd: python scripts/execute.py notebooks/05_figure5_bias.ipynb
    deps: [notebooks/05_figure5_bias.ipynb, results/table2.csv, results/bias.csv,
      graphite/covariates.py, graphite/datasets/bundled, graphite/datasets/downloads.csv,
      graphite/datasets/downloads.py, graphite/datasets/screens.py, graphite/estimator.py,
      graphite/evaluation/metrics.py, graphite/evaluation/paired.py, graphite/inputs.py,
      graphite/models/base.py, graphite/models/graphs.py, graphite/models/salts.py,
      graphite/models/simple.py, graphite/plots/screens.py, graphite/plots/style.py,
      graphite/report, graphite/study/project.py, graphite/study/protocol.py]
    params: [stand_in]
    outs:
      - figures/figure5.png: *in_git
      - figures/figure5.pdf: *in_git
      - results/claims/05.csv: *in_git

  06_figure6_treatments:
    cmd: python scripts/execute.py notebooks/06_figure6_treatments.ipynb
    deps: [notebooks/06_figure6_treatments.ipynb, results/table2.csv, results/drug_count.csv,
      graphite/covariates.py, graphite/datasets/bundled, graphite/datasets/downloads.csv,
      graphite/datasets/downloads.py, graphite/datasets/screens.py, graphite/estimator.py,
      graphite/evaluation/metrics.py, graphite/evaluation/paired.py, graphite/inputs.py,
      graphite/models/base.py, graphite/models/graphs.py, graphite/models/salts.py,
      graphite/models/simple.py, graphite/plots/screens.py, graphite/plots/style.py,
      graphite/report, graphite/study/project.py, graphite/study/protocol.py]
    params: [stand_in]
    outs:
      - figures/figure6.png: *in_git
      - figures/figure6.pdf: *in_git
      - results/claims/06.csv: *in_git

  07_figure7_popularity:
    cmd: python scripts/execute.py notebooks/07_figure7_popularity.ipynb
    deps: [notebooks/07_figure7_popularity.ipynb, results/table2.csv, graphite/covariates.py,
      graphite/datasets/bundled, graphite/datasets/downloads.csv, graphite/datasets/downloads.py,
      graphite/datasets/screens.py, graphite/estimator.py, graphite/evaluation/metrics.py,
      graphite/evaluation/paired.py, graphite/inputs.py, graphite/models/base.py,
      graphite/models/graphs.py, graphite/models/salts.py, graphite/models/simple.py,
      graphite/plots/screens.py, graphite/plots/style.py, graphite/report,
      graphite/study/project.py, graphite/study/protocol.py, graphite/study/scoring.py]
    params: [stand_in]
    outs:
      - figures/figure7.png: *in_git
      - figures/figure7.pdf: *in_git
      - results/claims/07.csv: *in_git

  08_table3_zero_shot:
    cmd: python scripts/execute.py notebooks/08_table3_zero_shot.ipynb
    deps: [notebooks/08_table3_zero_shot.ipynb, results/zero_shot.csv, graphite/covariates.py,
      graphite/datasets/bundled, graphite/datasets/downloads.csv, graphite/datasets/downloads.py,
      graphite/datasets/screens.py, graphite/estimator.py, graphite/evaluation/metrics.py,
      graphite/evaluation/paired.py, graphite/inputs.py, graphite/models/base.py,
      graphite/models/components.py, graphite/models/graphs.py, graphite/models/network_model.py,
      graphite/models/networks, graphite/models/neural.py, graphite/models/salts.py,
      graphite/models/simple.py, graphite/plots/screens.py, graphite/plots/style.py,
      graphite/report, graphite/study/project.py, graphite/study/protocol.py]
    params: [stand_in]
    outs:
      - figures/table3.png: *in_git
      - figures/table3.pdf: *in_git
      - results/tables/table3.csv: *in_git
      - results/tables/table3.md: *in_git
      - results/tables/table3.tex: *in_git
      - results/claims/08.csv: *in_git

  09_rate:
    cmd: python scripts/execute.py notebooks/09_rate.ipynb
    deps: [notebooks/09_rate.ipynb, results/rate_power.csv, results/calibration.csv,
      results/calibration_trials.csv, graphite/covariates.py, graphite/estimator.py,
      graphite/evaluation/aipw.py, graphite/evaluation/folds.py, graphite/evaluation/rate.py,
      graphite/evaluation/sequential.py, graphite/evaluation/toc.py, graphite/forests/base.py,
      graphite/forests/binning.py, graphite/forests/causal.py, graphite/forests/engine.py,
      graphite/forests/leaves.py, graphite/forests/projection.py, graphite/forests/ratio.py,
      graphite/forests/tree.py, graphite/inputs.py, graphite/overlap.py, graphite/plots/explore.py,
      graphite/plots/style.py, graphite/plots/toc.py, graphite/study/project.py,
      graphite/study/rate_power.py]
    outs:
      - figures/rate_toy.png: *in_git
      - figures/rate_toy.pdf: *in_git
      - figures/rate_power.png: *in_git
      - figures/rate_power.pdf: *in_git
      - figures/rate_calibration.png: *in_git
      - figures/rate_calibration.pdf: *in_git

  10_sprint_accord:
    cmd: python scripts/execute.py notebooks/10_sprint_accord.ipynb
    deps: [notebooks/10_sprint_accord.ipynb, results/sprint_accord.csv,
      results/sprint_accord_toc.csv, results/sprint_accord_follow_up.csv, results/trial_size.csv,
      results/grf_agreement.csv, results/grf_by_seed.csv, graphite/covariates.py,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/trials.py,
      graphite/estimator.py, graphite/evaluation/rate.py, graphite/evaluation/toc.py,
      graphite/forests, graphite/inputs.py, graphite/overlap.py, graphite/plots/explore.py,
      graphite/plots/style.py, graphite/plots/toc.py, graphite/plots/trials.py,
      graphite/study/project.py]
    params: [sprint_accord]
    outs:
      - figures/sprint_accord_follow_up.png: *in_git
      - figures/sprint_accord_follow_up.pdf: *in_git
      - figures/sprint_accord_toc.png: *in_git
      - figures/sprint_accord_toc.pdf: *in_git
      - figures/sprint_accord_seeds.png: *in_git
      - figures/sprint_accord_seeds.pdf: *in_git
      - figures/trial_size.png: *in_git
      - figures/trial_size.pdf: *in_git

  11_beyond_graphite:
    cmd: python scripts/execute.py notebooks/11_beyond_graphite.ipynb
    deps: [notebooks/11_beyond_graphite.ipynb, results/table2.csv, results/rivals.csv,
      results/floor.csv, results/zero_shot.csv, results/ablation.csv, results/robustness.csv,
      results/untuned.csv, graphite/covariates.py, graphite/datasets/bundled,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/screens.py,
      graphite/estimator.py, graphite/evaluation/paired.py, graphite/inputs.py,
      graphite/models/base.py, graphite/models/fingerprints.py, graphite/models/gp,
      graphite/models/graphgp.py, graphite/models/graphs.py, graphite/models/salts.py,
      graphite/plots/screens.py, graphite/plots/style.py, graphite/report,
      graphite/study/project.py, graphite/study/protocol.py]
    params: [stand_in]
    outs:
      - figures/beyond_graphite.png: *in_git
      - figures/beyond_graphite.pdf: *in_git
      - figures/untuned_screen.png: *in_git
      - figures/untuned_screen.pdf: *in_git
      - results/tables/graphgp_targets.csv: *in_git

  12_rate_for_drugs:
    cmd: python scripts/execute.py notebooks/12_rate_for_drugs.ipynb
    deps: [notebooks/12_rate_for_drugs.ipynb, results/rate_for_drugs.csv,
      results/rate_for_drugs_toc.csv, graphite/covariates.py, graphite/datasets/bundled,
      graphite/datasets/downloads.csv, graphite/datasets/downloads.py, graphite/datasets/screens.py,
      graphite/estimator.py, graphite/evaluation/aipw.py, graphite/evaluation/folds.py,
      graphite/evaluation/rate.py, graphite/evaluation/toc.py, graphite/inputs.py,
      graphite/models/base.py, graphite/models/fingerprints.py, graphite/models/gp,
      graphite/models/graphgp.py, graphite/models/graphs.py, graphite/models/salts.py,
      graphite/overlap.py, graphite/plots/explore.py, graphite/plots/style.py,
      graphite/plots/toc.py, graphite/study/drug_pairs.py, graphite/study/project.py,
      graphite/study/protocol.py]
    params: [rate_for_drugs]
    outs:
      - figures/rate_for_drugs.png: *in_git
      - figures/rate_for_drugs.pdf: *in_git
      - figures/rate_for_drugs_toc.png: *in_git
      - figures/rate_for_drugs_toc.pdf: *in_git

  13_your_own_screen:
    cmd: python scripts/execute.py notebooks/13_your_own_screen.ipynb
    deps: [notebooks/13_your_own_screen.ipynb, notebooks/examples/screen_outcomes.csv,
      notebooks/examples/screen_covariates.csv, notebooks/examples/screen_smiles.csv,
      graphite/covariates.py, graphite/datasets/bundled, graphite/datasets/downloads.csv,
      graphite/datasets/downloads.py, graphite/datasets/screens.py, graphite/estimator.py,
      graphite/files, graphite/inputs.py, graphite/models, graphite/plots/own_screen.py,
      graphite/plots/style.py, graphite/study/own_screen.py, graphite/study/own_screen_verdict.py,
      graphite/study/project.py]

  14_your_own_trial:
    cmd: python scripts/execute.py notebooks/14_your_own_trial.ipynb
    deps: [notebooks/14_your_own_trial.ipynb, notebooks/examples/trial.csv,
      results/actg175_arms.csv, results/actg175_average.csv, results/actg175_heterogeneity.csv,
      results/actg175_rules.csv, results/actg175_toc.csv, results/actg175_covariates.csv,
      graphite/covariates.py, graphite/datasets/downloads.csv, graphite/datasets/downloads.py,
      graphite/datasets/trials.py, graphite/estimator.py, graphite/evaluation/folds.py,
      graphite/evaluation/rate.py, graphite/evaluation/sequential.py, graphite/evaluation/toc.py,
      graphite/files, graphite/forests, graphite/inputs.py, graphite/overlap.py,
      graphite/plots/style.py, graphite/plots/toc.py, graphite/study/own_trial.py,
      graphite/study/project.py, graphite/study/trial_report.py]
    outs:
      - figures/actg175.png: *in_git
      - figures/actg175.pdf: *in_git

  15_scorecard:
    cmd: python scripts/execute.py notebooks/15_scorecard.ipynb
    deps: [notebooks/15_scorecard.ipynb, results/table2.csv, results/sprint_accord.csv,
      results/sprint_accord_follow_up.csv, results/rate_power.csv, results/claims/01.csv,
      results/claims/03.csv, results/claims/04.csv, results/claims/05.csv, results/claims/06.csv,
      results/claims/07.csv, results/claims/08.csv, results/runs/pretrain.json,
      results/runs/table1.json, results/runs/tuning.json, results/runs/table2.json,
      results/runs/bartpy.json, results/runs/pretraining_gain.json, results/runs/bias.json,
      results/runs/drug_count.json, results/runs/zero_shot.json, results/runs/rivals.json,
      results/runs/untuned.json, results/runs/ablation.json, results/runs/robustness.json,
      results/runs/floor.json, results/runs/rate_power.json, results/runs/calibration.json,
      results/runs/sprint_accord.json, results/runs/trial_size.json,
      results/runs/grf_agreement.json, results/runs/rate_for_drugs.json, results/runs/actg175.json,
      graphite/evaluation/paired.py, graphite/report, graphite/study/project.py]
    params: [stand_in]
    outs:
      - results/scorecard.csv: *in_git
      - results/scorecard.md: *in_git
    metrics:
      - results/metrics.json: *in_git
