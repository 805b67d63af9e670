# Long stages fit models and write results/; numbered notebooks turn those into tables and figures.
# Outputs live in git rather than in a DVC cache, so no remote is needed. A stage depends on the
# folders that it imports, which tests/test_pipeline.py checks.
stages:
  pretrain:
    cmd: python scripts/execute.py notebooks/stages/pretrain.ipynb pretrain
    deps: [notebooks/stages/pretrain.ipynb, graphite/core, graphite/molecules, graphite/models,
      graphite/datasets, graphite/pipeline, graphite/__init__.py, graphite/__init__.pyi,
      scripts/execute.py, constraints.txt]
    params: [pretrain, stand_in]
    outs:
      - results/pretrain.csv: &in_git {cache: false}
      - results/runs/pretrain.json: *in_git
      - graphite/pretrained/encoder_16.safetensors: &shipped {cache: false, persist: true}
      - graphite/pretrained/encoder_32.safetensors: *shipped
      - graphite/pretrained/encoder_64.safetensors: *shipped
      - graphite/pretrained/encoder_128.safetensors: *shipped

  theorem1:
    cmd: python scripts/execute.py notebooks/stages/theorem1.ipynb theorem1
    deps: [notebooks/stages/theorem1.ipynb, graphite/core, graphite/molecules, graphite/pretrained,
      graphite/models, graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/study,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [theorem1]
    outs:
      - results/theorem1.csv: *in_git
      - results/runs/theorem1.json: *in_git

  table1:
    cmd: python scripts/execute.py notebooks/stages/table1.ipynb table1
    deps: [notebooks/stages/table1.ipynb, graphite/core, graphite/datasets, graphite/pipeline,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [stand_in]
    outs:
      - results/table1.csv: *in_git
      - results/runs/table1.json: *in_git

  tune:
    foreach: [paper_tuning, tuning]
    do:
      cmd: python scripts/execute.py notebooks/stages/tuning.ipynb ${item}
      deps: [notebooks/stages/tuning.ipynb, graphite/core, graphite/molecules, graphite/gp,
        graphite/pretrained, graphite/models, graphite/evaluation, graphite/datasets,
        graphite/pipeline, graphite/study, graphite/__init__.py, graphite/__init__.pyi,
        scripts/execute.py, constraints.txt]
      params: ["${item}", stand_in, model_changes]
      outs:
        - results/${item}.csv: *in_git
        - results/runs/${item}.json: *in_git

  compare:
    foreach: [table2, table2_tuned, bartpy, pretraining_gain, zero_shot, zero_shot_tuned, rivals,
      untuned, ablation]
    do:
      cmd: python scripts/execute.py notebooks/stages/compare.ipynb ${item}
      deps: [notebooks/stages/compare.ipynb, graphite/core, graphite/molecules, graphite/gp,
        graphite/pretrained, graphite/models, graphite/evaluation, graphite/datasets,
        graphite/pipeline, graphite/study, graphite/__init__.py, graphite/__init__.pyi,
        scripts/execute.py, constraints.txt]
      params: ["${item}", trials, stand_in, model_changes]
      outs:
        - results/${item}.csv: *in_git
        - results/runs/${item}.json: *in_git

  vary:
    foreach: [bias, drug_count, widths]
    do:
      cmd: python scripts/execute.py notebooks/stages/vary.ipynb ${item}
      deps: [notebooks/stages/vary.ipynb, results/table2.csv, graphite/core, graphite/molecules,
        graphite/gp, graphite/pretrained, graphite/models, graphite/evaluation, graphite/datasets,
        graphite/pipeline, graphite/study, graphite/__init__.py, graphite/__init__.pyi,
        scripts/execute.py, constraints.txt]
      params: ["${item}", trials, stand_in, model_changes]
      outs:
        - results/${item}.csv: *in_git
        - results/runs/${item}.json: *in_git

  departures:
    cmd: python scripts/execute.py notebooks/stages/departures.ipynb departures
    deps: [notebooks/stages/departures.ipynb, graphite/core, graphite/molecules, graphite/gp,
      graphite/pretrained, graphite/models, graphite/evaluation, graphite/datasets,
      graphite/pipeline, graphite/study, graphite/__init__.py, graphite/__init__.pyi,
      scripts/execute.py, constraints.txt]
    params: [departures, stand_in, model_changes]
    outs:
      - results/departures.csv: *in_git
      - results/runs/departures.json: *in_git

  robustness:
    cmd: python scripts/execute.py notebooks/stages/robustness.ipynb robustness
    deps: [notebooks/stages/robustness.ipynb, graphite/core, graphite/molecules, graphite/gp,
      graphite/pretrained, graphite/models, graphite/evaluation, graphite/datasets,
      graphite/pipeline, graphite/study, graphite/__init__.py, graphite/__init__.pyi,
      scripts/execute.py, constraints.txt]
    params: [robustness, trials, stand_in, model_changes]
    outs:
      - results/robustness.csv: *in_git
      - results/runs/robustness.json: *in_git

  floor:
    cmd: python scripts/execute.py notebooks/stages/floor.ipynb floor
    deps: [notebooks/stages/floor.ipynb, graphite/core, graphite/molecules, graphite/gp,
      graphite/pretrained, graphite/models, graphite/evaluation, graphite/datasets,
      graphite/pipeline, graphite/study, graphite/__init__.py, graphite/__init__.pyi,
      scripts/execute.py, constraints.txt]
    params: [floor, trials, stand_in]
    outs:
      - results/floor.csv: *in_git
      - results/runs/floor.json: *in_git

  well_measured:
    cmd: python scripts/execute.py notebooks/stages/well_measured.ipynb well_measured
    deps: [notebooks/stages/well_measured.ipynb, graphite/core, graphite/molecules, graphite/gp,
      graphite/pretrained, graphite/models, graphite/evaluation, graphite/datasets,
      graphite/pipeline, graphite/study, graphite/__init__.py, graphite/__init__.pyi,
      scripts/execute.py, constraints.txt]
    params: [well_measured, stand_in, model_changes]
    outs:
      - results/well_measured.csv: *in_git
      - results/well_measured_curves.csv: *in_git
      - results/runs/well_measured.json: *in_git

  rate_power:
    cmd: python scripts/execute.py notebooks/stages/rate_power.ipynb rate_power
    deps: [notebooks/stages/rate_power.ipynb, graphite/core, graphite/inference,
      graphite/evaluation, graphite/pipeline, graphite/__init__.py, graphite/__init__.pyi,
      scripts/execute.py, constraints.txt]
    params: [rate_power]
    outs:
      - results/rate_power.csv: *in_git
      - results/runs/rate_power.json: *in_git

  calibration:
    cmd: python scripts/execute.py notebooks/stages/calibration.ipynb calibration
    deps: [notebooks/stages/calibration.ipynb, graphite/core, graphite/plots, graphite/gp,
      graphite/inference, graphite/forests, graphite/causalgp, graphite/evaluation,
      graphite/datasets, graphite/pipeline, graphite/__init__.py, graphite/__init__.pyi,
      scripts/execute.py, constraints.txt]
    params: [calibration]
    outs:
      - results/calibration.csv: *in_git
      - results/runs/calibration.json: *in_git

  calibration_gp:
    cmd: python scripts/execute.py notebooks/stages/calibration.ipynb calibration_gp
    deps: [notebooks/stages/calibration.ipynb, graphite/core, graphite/plots, graphite/gp,
      graphite/inference, graphite/forests, graphite/causalgp, graphite/evaluation,
      graphite/datasets, graphite/pipeline, graphite/__init__.py, graphite/__init__.pyi,
      scripts/execute.py, constraints.txt]
    params: [calibration_gp]
    outs:
      - results/calibration_gp.csv: *in_git
      - results/runs/calibration_gp.json: *in_git

  sharper_effects:
    cmd: python scripts/execute.py notebooks/stages/sharper_effects.ipynb sharper_effects
    deps: [notebooks/stages/sharper_effects.ipynb, notebooks/stages/grf, graphite/core,
      graphite/plots, graphite/gp, graphite/inference, graphite/forests, graphite/causalgp,
      graphite/datasets, graphite/pipeline, graphite/__init__.py, graphite/__init__.pyi,
      scripts/execute.py, constraints.txt]
    params: [sharper_effects, stand_in]
    outs:
      - results/sharper_effects.csv: *in_git
      - results/runs/sharper_effects.json: *in_git

  sprint_accord:
    cmd: python scripts/execute.py notebooks/stages/sprint_accord.ipynb sprint_accord
    deps: [notebooks/stages/sprint_accord.ipynb, graphite/core, graphite/plots, graphite/gp,
      graphite/inference, graphite/forests, graphite/causalgp, graphite/evaluation,
      graphite/datasets, graphite/pipeline, graphite/study, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [sprint_accord]
    outs:
      - results/sprint_accord.csv: *in_git
      - results/sprint_accord_toc.csv: *in_git
      - results/sprint_accord_follow_up.csv: *in_git
      - results/runs/sprint_accord.json: *in_git

  trial_size:
    cmd: python scripts/execute.py notebooks/stages/trial_size.ipynb trial_size
    deps: [notebooks/stages/trial_size.ipynb, graphite/core, graphite/plots, graphite/gp,
      graphite/inference, graphite/forests, graphite/causalgp, graphite/evaluation,
      graphite/datasets, graphite/pipeline, graphite/study, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [trial_size]
    outs:
      - results/trial_size.csv: *in_git
      - results/runs/trial_size.json: *in_git

  grf_agreement:
    cmd: python scripts/execute.py notebooks/stages/grf_agreement.ipynb grf_agreement
    deps: [notebooks/stages/grf_agreement.ipynb, notebooks/stages/grf, results/sprint_accord.csv,
      graphite/core, graphite/plots, graphite/gp, graphite/inference, graphite/forests,
      graphite/causalgp, graphite/datasets, graphite/pipeline, graphite/study, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [grf_agreement, sprint_accord.data]
    outs:
      - results/grf_agreement.csv: *in_git
      - results/grf_simulations.csv: *in_git
      - results/grf_by_seed.csv: *in_git
      - results/runs/grf_agreement.json: *in_git

  rate_for_drugs:
    cmd: python scripts/execute.py notebooks/stages/rate_for_drugs.ipynb rate_for_drugs
    deps: [notebooks/stages/rate_for_drugs.ipynb, graphite/core, graphite/molecules, graphite/gp,
      graphite/inference, graphite/pretrained, graphite/models, graphite/evaluation,
      graphite/datasets, graphite/pipeline, graphite/study, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [rate_for_drugs, model_changes]
    outs:
      - results/rate_for_drugs.csv: *in_git
      - results/rate_for_drugs_toc.csv: *in_git
      - results/runs/rate_for_drugs.json: *in_git

  actg175:
    cmd: python scripts/execute.py notebooks/stages/actg175.ipynb actg175
    deps: [notebooks/stages/actg175.ipynb, graphite/core, graphite/plots, graphite/molecules,
      graphite/gp, graphite/inference, graphite/forests, graphite/causalgp, graphite/evaluation,
      graphite/datasets, graphite/files, graphite/analysis, graphite/pipeline, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [actg175]
    outs:
      - results/actg175_arms.csv: *in_git
      - results/actg175_average.csv: *in_git
      - results/actg175_heterogeneity.csv: *in_git
      - results/actg175_rules.csv: *in_git
      - results/actg175_toc.csv: *in_git
      - results/actg175_covariates.csv: *in_git
      - results/actg175_verdict.csv: *in_git
      - results/runs/actg175.json: *in_git

  social_pressure:
    cmd: python scripts/execute.py notebooks/stages/social_pressure.ipynb social_pressure
    deps: [notebooks/stages/social_pressure.ipynb, graphite/core, graphite/inference,
      graphite/forests, graphite/evaluation, graphite/datasets, graphite/pipeline,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [social_pressure]
    outs:
      - results/social_pressure_turnout.csv: *in_git
      - results/social_pressure_gains.csv: *in_git
      - results/social_pressure_curves.csv: *in_git
      - results/social_pressure_values.csv: *in_git
      - results/social_pressure_trees.csv: *in_git
      - results/runs/social_pressure.json: *in_git

  drug_trial:
    cmd: python scripts/execute.py notebooks/stages/drug_trial.ipynb drug_trial
    deps: [notebooks/stages/drug_trial.ipynb, graphite/core, graphite/molecules, graphite/gp,
      graphite/inference, graphite/pretrained, graphite/models, graphite/evaluation,
      graphite/datasets, graphite/pipeline, graphite/study, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [drug_trial, model_changes]
    outs:
      - results/drug_trial.csv: *in_git
      - results/drug_trial_curves.csv: *in_git
      - results/runs/drug_trial.json: *in_git

  many_arms_coverage:
    cmd: python scripts/execute.py notebooks/stages/many_arms_coverage.ipynb many_arms_coverage
    deps: [notebooks/stages/many_arms_coverage.ipynb, graphite/core, graphite/inference,
      graphite/forests, graphite/evaluation, graphite/datasets, graphite/pipeline,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [many_arms_coverage]
    outs:
      - results/many_arms_coverage.csv: *in_git
      - results/runs/many_arms_coverage.json: *in_git

  00_start_here:
    cmd: python scripts/execute.py notebooks/00_start_here.ipynb
    deps: [notebooks/00_start_here.ipynb, results/table2.csv, graphite/core, graphite/plots,
      graphite/molecules, graphite/gp, graphite/inference, graphite/models, graphite/forests,
      graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/study, graphite/report,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [stand_in]

  01_data:
    cmd: python scripts/execute.py notebooks/01_data.ipynb
    deps: [notebooks/01_data.ipynb, results/table1.csv, graphite/core, graphite/plots,
      graphite/molecules, graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/study,
      graphite/report, graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py,
      constraints.txt]
    params: [stand_in]
    outs:
      - results/claims/01.csv: *in_git

  02_graphite:
    cmd: python scripts/execute.py notebooks/02_graphite.ipynb
    deps: [notebooks/02_graphite.ipynb, notebooks/stages/theorem1.ipynb, results/pretrain.csv,
      results/theorem1.csv, graphite/core, graphite/plots, graphite/molecules, graphite/pretrained,
      graphite/models, graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/study,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [pretrain, theorem1]
    outs:
      - figures/theorem1.png: *in_git
      - figures/theorem1.pdf: *in_git

  03_table2:
    cmd: python scripts/execute.py notebooks/03_table2.ipynb
    deps: [notebooks/03_table2.ipynb, results/table2.csv, results/table2_tuned.csv,
      results/paper_tuning.csv, results/pretraining_gain.csv, results/tuning.csv,
      results/bartpy.csv, graphite/core, graphite/plots, graphite/molecules, graphite/gp,
      graphite/pretrained, graphite/models, graphite/evaluation, graphite/datasets,
      graphite/pipeline, graphite/study, graphite/report, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [table2, table2_tuned, pretraining_gain, paper_tuning, tuning, bartpy, stand_in, lesson_changes]
    outs:
      - figures/table2.png: *in_git
      - figures/table2.pdf: *in_git
      - results/tables/table2.csv: *in_git
      - results/tables/table2.md: *in_git
      - results/tables/table2.tex: *in_git
      - results/claims/03.csv: *in_git

  04_figure4_regularisation:
    cmd: python scripts/execute.py notebooks/04_figure4_regularisation.ipynb
    deps: [notebooks/04_figure4_regularisation.ipynb, results/table2.csv, graphite/core,
      graphite/plots, graphite/molecules, graphite/gp, graphite/pretrained, graphite/models,
      graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/study, graphite/report,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [table2, stand_in, model_changes, lesson_changes]
    outs:
      - figures/figure4.png: *in_git
      - figures/figure4.pdf: *in_git
      - results/claims/04.csv: *in_git

  05_figure5_bias:
    cmd: python scripts/execute.py notebooks/05_figure5_bias.ipynb
    deps: [notebooks/05_figure5_bias.ipynb, results/table2.csv, results/bias.csv, graphite/core,
      graphite/plots, graphite/molecules, graphite/gp, graphite/pretrained, graphite/models,
      graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/study, graphite/report,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [bias, stand_in, lesson_changes]
    outs:
      - figures/figure5.png: *in_git
      - figures/figure5.pdf: *in_git
      - results/claims/05.csv: *in_git

  06_figure6_treatments:
    cmd: python scripts/execute.py notebooks/06_figure6_treatments.ipynb
    deps: [notebooks/06_figure6_treatments.ipynb, results/table2.csv, results/drug_count.csv,
      graphite/core, graphite/plots, graphite/molecules, graphite/gp, graphite/pretrained,
      graphite/models, graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/study,
      graphite/report, graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py,
      constraints.txt]
    params: [drug_count, stand_in, lesson_changes]
    outs:
      - figures/figure6.png: *in_git
      - figures/figure6.pdf: *in_git
      - results/claims/06.csv: *in_git

  07_figure7_popularity:
    cmd: python scripts/execute.py notebooks/07_figure7_popularity.ipynb
    deps: [notebooks/07_figure7_popularity.ipynb, results/table2.csv, graphite/core, graphite/plots,
      graphite/molecules, graphite/gp, graphite/pretrained, graphite/models, graphite/evaluation,
      graphite/datasets, graphite/pipeline, graphite/study, graphite/report, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [table2, stand_in, lesson_changes]
    outs:
      - figures/figure7.png: *in_git
      - figures/figure7.pdf: *in_git
      - results/claims/07.csv: *in_git

  08_table3_zero_shot:
    cmd: python scripts/execute.py notebooks/08_table3_zero_shot.ipynb
    deps: [notebooks/08_table3_zero_shot.ipynb, results/zero_shot.csv, results/zero_shot_tuned.csv,
      graphite/core, graphite/plots, graphite/molecules, graphite/gp, graphite/pretrained,
      graphite/models, graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/study,
      graphite/report, graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py,
      constraints.txt]
    params: [zero_shot, zero_shot_tuned, stand_in, lesson_changes]
    outs:
      - figures/table3.png: *in_git
      - figures/table3.pdf: *in_git
      - results/tables/table3.csv: *in_git
      - results/tables/table3.md: *in_git
      - results/tables/table3.tex: *in_git
      - results/claims/08.csv: *in_git

  09_rate:
    cmd: python scripts/execute.py notebooks/09_rate.ipynb
    deps: [notebooks/09_rate.ipynb, notebooks/stages/rate_power.ipynb,
      notebooks/stages/calibration.ipynb, results/rate_power.csv, results/calibration.csv,
      graphite/core, graphite/plots, graphite/gp, graphite/inference, graphite/forests,
      graphite/causalgp, graphite/evaluation, graphite/datasets, graphite/pipeline,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [rate_power, calibration]
    outs:
      - figures/rate_toy.png: *in_git
      - figures/rate_toy.pdf: *in_git
      - figures/rate_power.png: *in_git
      - figures/rate_power.pdf: *in_git
      - figures/rate_calibration.png: *in_git
      - figures/rate_calibration.pdf: *in_git

  10_sprint_accord:
    cmd: python scripts/execute.py notebooks/10_sprint_accord.ipynb
    deps: [notebooks/10_sprint_accord.ipynb, notebooks/stages/sprint_accord.ipynb,
      notebooks/stages/trial_size.ipynb, results/sprint_accord.csv, results/sprint_accord_toc.csv,
      results/sprint_accord_follow_up.csv, results/trial_size.csv, results/grf_agreement.csv,
      results/actg175_verdict.csv, results/actg175_toc.csv, results/actg175_heterogeneity.csv,
      results/grf_by_seed.csv, graphite/core, graphite/plots, graphite/gp, graphite/inference,
      graphite/forests, graphite/causalgp, graphite/evaluation, graphite/datasets,
      graphite/pipeline, graphite/study, graphite/report, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [sprint_accord, trial_size, grf_agreement, actg175]
    outs:
      - figures/sprint_accord_follow_up.png: *in_git
      - figures/sprint_accord_follow_up.pdf: *in_git
      - figures/sprint_accord_toc.png: *in_git
      - figures/sprint_accord_toc.pdf: *in_git
      - figures/sprint_accord_seeds.png: *in_git
      - figures/sprint_accord_seeds.pdf: *in_git
      - figures/trial_size.png: *in_git
      - figures/trial_size.pdf: *in_git
      - figures/actg175.png: *in_git
      - figures/actg175.pdf: *in_git

  11_beyond_graphite:
    cmd: python scripts/execute.py notebooks/11_beyond_graphite.ipynb
    deps: [notebooks/11_beyond_graphite.ipynb, results/table2_tuned.csv, results/rivals.csv,
      results/floor.csv, results/zero_shot_tuned.csv, results/ablation.csv, results/robustness.csv,
      results/untuned.csv, graphite/core, graphite/plots, graphite/molecules, graphite/gp,
      graphite/pretrained, graphite/models, graphite/evaluation, graphite/datasets,
      graphite/pipeline, graphite/study, graphite/report, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [rivals, floor, ablation, robustness, untuned, stand_in]
    outs:
      - figures/beyond_graphite.png: *in_git
      - figures/beyond_graphite.pdf: *in_git
      - figures/untuned_screen.png: *in_git
      - figures/untuned_screen.pdf: *in_git

  12_rate_for_drugs:
    cmd: python scripts/execute.py notebooks/12_rate_for_drugs.ipynb
    deps: [notebooks/12_rate_for_drugs.ipynb, notebooks/stages/rate_for_drugs.ipynb,
      results/rate_for_drugs.csv, results/rate_for_drugs_toc.csv, graphite/core, graphite/plots,
      graphite/molecules, graphite/gp, graphite/inference, graphite/pretrained, graphite/models,
      graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/study,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [rate_for_drugs, lesson_changes]
    outs:
      - figures/rate_for_drugs.png: *in_git
      - figures/rate_for_drugs.pdf: *in_git
      - figures/rate_for_drugs_toc.png: *in_git
      - figures/rate_for_drugs_toc.pdf: *in_git

  13_your_own_screen:
    cmd: python scripts/execute.py notebooks/13_your_own_screen.ipynb
    deps: [notebooks/13_your_own_screen.ipynb, notebooks/examples/screen_outcomes.csv,
      notebooks/examples/screen_covariates.csv, notebooks/examples/screen_smiles.csv, graphite/core,
      graphite/plots, graphite/molecules, graphite/gp, graphite/pretrained, graphite/models,
      graphite/evaluation, graphite/datasets, graphite/files, graphite/analysis,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]

  14_your_own_trial:
    cmd: python scripts/execute.py notebooks/14_your_own_trial.ipynb
    deps: [notebooks/14_your_own_trial.ipynb, notebooks/examples/trial.csv,
      graphite/core, graphite/plots, graphite/molecules, graphite/gp, graphite/inference,
      graphite/forests, graphite/causalgp, graphite/evaluation, graphite/datasets, graphite/files,
      graphite/analysis, graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py,
      constraints.txt]

  15_scorecard:
    cmd: python scripts/execute.py notebooks/15_scorecard.ipynb
    deps: [notebooks/15_scorecard.ipynb, results/table2.csv, results/sprint_accord.csv,
      results/sprint_accord_follow_up.csv, results/rate_power.csv, results/claims/01.csv,
      results/claims/03.csv, results/claims/04.csv, results/claims/05.csv, results/claims/06.csv,
      results/claims/07.csv, results/claims/08.csv, results/claims/16.csv, graphite/core,
      graphite/plots, graphite/evaluation, graphite/pipeline, graphite/report, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [stand_in]
    outs:
      - figures/scorecard.png: *in_git
      - figures/scorecard.pdf: *in_git
      - results/scorecard.csv: *in_git
      - results/scorecard.md: *in_git
    metrics:
      - results/metrics.json: *in_git

  16_why_results_differ:
    cmd: python scripts/execute.py notebooks/16_why_results_differ.ipynb
    deps: [notebooks/16_why_results_differ.ipynb, results/table1.csv, results/paper_tuning.csv,
      results/bartpy.csv, results/table2.csv, results/table2_tuned.csv, results/departures.csv,
      results/widths.csv, graphite/core, graphite/plots, graphite/molecules, graphite/models,
      graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/study, graphite/report,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [departures, widths, table2, stand_in]
    outs:
      - figures/departures.png: *in_git
      - figures/departures.pdf: *in_git
      - figures/departures_by_step.png: *in_git
      - figures/departures_by_step.pdf: *in_git
      - figures/lambda_scales.png: *in_git
      - figures/lambda_scales.pdf: *in_git
      - results/claims/16.csv: *in_git

  17_well_measured_screens:
    cmd: python scripts/execute.py notebooks/17_well_measured_screens.ipynb
    deps: [notebooks/17_well_measured_screens.ipynb, notebooks/stages/well_measured.ipynb,
      results/well_measured.csv, results/well_measured_curves.csv, graphite/core, graphite/plots,
      graphite/molecules, graphite/gp, graphite/pretrained, graphite/models, graphite/evaluation,
      graphite/datasets, graphite/pipeline, graphite/study, graphite/report, graphite/__init__.py,
      graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [well_measured, stand_in, lesson_changes]
    outs:
      - figures/well_measured.png: *in_git
      - figures/well_measured.pdf: *in_git
      - figures/drugs_measured.png: *in_git
      - figures/drugs_measured.pdf: *in_git

  18_sharper_effects:
    cmd: python scripts/execute.py notebooks/18_sharper_effects.ipynb
    deps: [notebooks/18_sharper_effects.ipynb, notebooks/stages/sharper_effects.ipynb,
      results/sharper_effects.csv, results/calibration_gp.csv, results/trial_size.csv,
      graphite/core, graphite/plots, graphite/gp, graphite/inference, graphite/forests,
      graphite/causalgp, graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/report,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [sharper_effects, calibration_gp]
    outs:
      - figures/sharper_effects.png: *in_git
      - figures/sharper_effects.pdf: *in_git
      - figures/sharper_effects_simulated.png: *in_git
      - figures/sharper_effects_simulated.pdf: *in_git

  19_many_arms:
    cmd: python scripts/execute.py notebooks/19_many_arms.ipynb
    deps: [notebooks/19_many_arms.ipynb, notebooks/stages/social_pressure.ipynb,
      notebooks/stages/drug_trial.ipynb, results/social_pressure_turnout.csv,
      results/social_pressure_gains.csv, results/social_pressure_curves.csv,
      results/social_pressure_values.csv, results/social_pressure_trees.csv, results/drug_trial.csv,
      results/drug_trial_curves.csv, results/many_arms_coverage.csv, graphite/core, graphite/plots,
      graphite/molecules, graphite/gp, graphite/inference, graphite/pretrained, graphite/models,
      graphite/forests, graphite/evaluation, graphite/datasets, graphite/pipeline, graphite/study,
      graphite/__init__.py, graphite/__init__.pyi, scripts/execute.py, constraints.txt]
    params: [social_pressure, drug_trial, many_arms_coverage]
    outs:
      - figures/social_pressure.png: *in_git
      - figures/social_pressure.pdf: *in_git
      - figures/drug_trial.png: *in_git
      - figures/drug_trial.pdf: *in_git
      - figures/drug_trial_truth.png: *in_git
      - figures/drug_trial_truth.pdf: *in_git
